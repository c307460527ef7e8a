//! The faults that users of other tools report.

mod composer;
mod identity;
mod languages;
mod replies;

use anyhow::Result;
use relay_tests::browser::{Rig, Setup};

use crate::scenarios;

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    let mut rig = Rig::new(setup).await?.impatient();
    rig.stack.up().await?;
    let all = [replies::all(&rig), identity::all(&rig), composer::all(&rig), languages::all(&rig)];
    scenarios::run(all.into_iter().flatten().collect()).await
}
