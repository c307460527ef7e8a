//! The memory that the longest reply takes.

use anyhow::{Result, ensure};
use relay_sdk::v1::ExchangeState;

use super::{Rig, host};
use crate::report::{Report, peak_mib};

pub async fn run(report: &mut Report) -> Result<()> {
    let mut rig = Rig::start().await?;
    rig.bind(host::LONGEST).await?;
    // More than once, since an allocator may keep what the first one freed.
    for id in ["1", "2", "3"] {
        let exchange = rig.client.ask(host::LONGEST, id, "Say all that you can.").await?;
        ensure!(exchange.state() == ExchangeState::Completed, "{}", exchange.detail);
        let stored = rig.client.exchange(id).await?;
        let is_whole = |text: &str| text == host::longest_answer();
        ensure!(is_whole(exchange.remote_assistant_text()), "the reply is not whole");
        ensure!(is_whole(stored.remote_assistant_text()), "the stored reply is not whole");
    }
    for (name, pid) in [("coordinator", rig.coordinator()?), ("carrier", rig.carrier.id())] {
        let (measure, peak) = (format!("a 32 MiB reply: the {name}'s peak memory"), peak_mib(pid)?);
        report.target(&measure, format_args!("{peak:.0} MiB"), "at most 200 MiB", peak <= 200.0);
    }
    Ok(())
}
