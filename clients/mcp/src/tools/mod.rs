//! Every tool, in the order that clients list them.

mod ask;
mod bindings;
mod exchanges;
mod host;
mod packs;
mod worker;

pub use self::packs::deliver::prune_prepared;
use self::packs::{deliver, import, lock, make, messages};
use crate::tool::Entry;

pub(crate) fn all() -> Vec<Entry> {
    vec![
        Entry::of::<bindings::Bindings>(),
        Entry::of::<ask::Ask>(),
        Entry::of::<exchanges::Wait>(),
        Entry::of::<exchanges::Receipts>(),
        Entry::of::<exchanges::Inspect>(),
        Entry::of::<ask::Adopt>(),
        Entry::of::<exchanges::Cancel>(),
        Entry::of::<host::Report>(),
        Entry::of::<worker::Steer>(),
        Entry::of::<worker::Checkpoints>(),
        Entry::of::<worker::Reports>(),
        Entry::of::<import::ImportFile>(),
        Entry::of::<import::OpenFile>(),
        Entry::of::<import::ReadThread>(),
        Entry::of::<import::OpenThread>(),
        Entry::of::<messages::Browse>(),
        Entry::of::<import::OpenSelector>(),
        Entry::of::<make::Make>(),
        Entry::of::<make::Preview>(),
        Entry::of::<make::Export>(),
        Entry::of::<make::CheckSources>(),
        Entry::of::<deliver::Prepare>(),
        Entry::of::<deliver::Deliver>(),
        Entry::of::<deliver::Reconcile>(),
        Entry::of::<lock::Diagnose>(),
        Entry::of::<lock::Recover>(),
    ]
}
