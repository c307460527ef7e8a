//! Every tool, in the order that clients list them.

mod ask;
mod bindings;
mod exchanges;
mod host;
mod packs;
mod worker;

pub use self::packs::deliver::prune_prepared;
use self::packs::{deliver, import, lock, make, messages};
use crate::tool::{Effect, Tool};

pub(crate) fn all() -> Vec<Tool> {
    vec![
        Tool::new("relay_bindings", Effect::Looks, bindings::bindings),
        Tool::new("relay_ask", Effect::Sends, ask::ask),
        Tool::new("relay_wait", Effect::Reads, exchanges::wait),
        Tool::new("relay_receipts", Effect::Looks, exchanges::receipts),
        Tool::new("relay_inspect", Effect::Reads, exchanges::inspect),
        Tool::new("relay_adopt", Effect::Records, ask::adopt),
        Tool::new("relay_cancel", Effect::Ends, exchanges::cancel),
        Tool::new("relay_host_report", Effect::Records, host::report),
        Tool::new("worker.steer", Effect::Sends, worker::steer),
        Tool::new("worker.checkpoints", Effect::Sends, worker::checkpoints),
        Tool::new("worker.reports", Effect::Looks, worker::reports),
        Tool::new("relay_import", Effect::Creates, import::import_file),
        Tool::new("relay_import_open", Effect::Creates, import::open_file),
        Tool::new("relay_read_thread", Effect::Records, import::read_thread),
        Tool::new("relay_read_thread_open", Effect::Copies, import::open_thread),
        Tool::new("relay_history", Effect::Looks, messages::browse),
        Tool::new("relay_selector", Effect::Stores, import::open_selector),
        Tool::new("relay_pack", Effect::Creates, make::make),
        Tool::new("relay_preview", Effect::Looks, make::preview),
        Tool::new("relay_export", Effect::Stores, make::export),
        Tool::new("relay_check_sources", Effect::Looks, make::check_sources),
        Tool::new("relay_prepare", Effect::Stores, deliver::prepare),
        Tool::new("relay_send", Effect::Sends, deliver::deliver),
        Tool::new("relay_reconcile", Effect::Reads, deliver::reconcile),
        Tool::new("relay_lock_diagnose", Effect::Looks, lock::diagnose),
        Tool::new("relay_lock_recover", Effect::Ends, lock::recover),
    ]
}
