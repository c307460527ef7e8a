//! Every tool, in the order that clients list them.

mod ask;
mod bindings;
mod exchanges;
mod host;
mod packs;
mod read;
mod worker;

pub use self::packs::deliver::prune_prepared;
use self::packs::{deliver, import, lock, make, messages};
use crate::tool::{Effect, Tool};

/// The arguments that are of use only with the group `host`.
const HOST_ARGUMENTS: [&str; 2] = ["host_tools", "await_bind"];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum ToolGroup {
    /// List, ask, wait for and read conversations
    Ask,
    /// Inspect, adopt and cancel exchanges, and free a queue
    Recover,
    /// Lend the Codex desktop app's own tools
    Host,
    /// Steer a running turn, and ask it for progress
    Worker,
    /// Import conversations, and make and send packs
    Packs,
}

/// The tools of the `chosen` groups, in brief. With none chosen, all of them in full.
pub(crate) fn of(chosen: &[ToolGroup]) -> Vec<Tool> {
    let is_wanted = |group: &ToolGroup| chosen.is_empty() || chosen.contains(group);
    let groups = <ToolGroup as clap::ValueEnum>::value_variants().iter().copied().filter(is_wanted);
    let mut tools: Vec<_> = groups.flat_map(ToolGroup::tools).collect();
    for Tool { listing, .. } in tools.iter_mut().filter(|_| !chosen.is_empty()) {
        listing.output_schema = None;
        let properties = std::sync::Arc::make_mut(&mut listing.input_schema).get_mut("properties");
        if let Some(arguments) = properties.and_then(|it| it.as_object_mut()) {
            arguments.retain(|name, _| {
                is_wanted(&ToolGroup::Host) || !HOST_ARGUMENTS.contains(&&**name)
            });
        }
    }
    tools
}

impl ToolGroup {
    fn tools(self) -> Vec<Tool> {
        match self {
            Self::Ask => vec![
                Tool::new("relay_bindings", Effect::Looks, bindings::bindings),
                Tool::new("relay_ask", Effect::Sends, ask::ask),
                Tool::new("relay_wait", Effect::Reads, exchanges::wait_for_all),
                Tool::new("relay_receipts", Effect::Looks, exchanges::receipts),
                Tool::new("relay_read", Effect::Reads, read::read),
            ],
            Self::Recover => vec![
                Tool::new("relay_inspect", Effect::Reads, exchanges::inspect),
                Tool::new("relay_adopt", Effect::Records, ask::adopt),
                Tool::new("relay_cancel", Effect::Ends, exchanges::cancel),
                Tool::new("relay_lock_diagnose", Effect::Looks, lock::diagnose),
                Tool::new("relay_lock_recover", Effect::Ends, lock::recover),
            ],
            Self::Host => vec![Tool::new("relay_host_report", Effect::Records, host::report)],
            Self::Worker => vec![
                Tool::new("worker.steer", Effect::Sends, worker::steer),
                Tool::new("worker.checkpoints", Effect::Sends, worker::checkpoints),
                Tool::new("worker.reports", Effect::Looks, worker::reports),
            ],
            Self::Packs => vec![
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
            ],
        }
    }
}
