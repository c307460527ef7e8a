//! Asking with files, and watching the reply as it is written.

mod live;
mod uploads;

use anyhow::Result;
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Language, Layout},
};

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    let mut rig = Rig::new(setup).await?.impatient();
    rig.stack.serve_separately().await?;
    uploads::save_files(&rig)?;
    together![
        uploads::faults(&rig, Layout::Shell, Language::Japanese),
        uploads::faults(&rig, Layout::Classic, Language::Finnish),
        uploads::that_never_finish(&rig),
        uploads::that_stay(&rig),
        live::a_late_watcher(&rig),
    ]
    .await?;
    in_turn![uploads::the_carrier_dies(&mut rig)].await
}

#[tokio::test(flavor = "multi_thread")]
async fn chromium_with_the_extension() -> Result<()> {
    let rig = Rig::start(Setup::ChromiumExtension).await?;
    uploads::save_files(&rig)?;
    uploads::arrive(&rig).await
}
