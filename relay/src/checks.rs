//! The checks of `relay doctor` on the stack that is running, and on this machine's hosts.

use futures_util::future::join_all;
use relay_carrier_native::HOSTS;
use relay_kit::Check;
use relay_sdk::Connector;
use relay_service::Settings;

use crate::instance::Version;

pub async fn all(settings: &Settings, browser: &relay_carrier_browser::Doctor) -> Vec<Check> {
    let mut checks = Vec::from_iter(version(settings).await);
    // The hosts of a coordinator elsewhere are not this machine's.
    if !settings.is_remote() {
        checks.extend(HOSTS.iter().filter_map(|host| host.check_environment(settings)));
        checks.extend(join_all(HOSTS.iter().map(|host| host.check(settings))).await);
    }
    checks.extend(browser.examine(settings).await);
    checks
}

/// A coordinator that does not answer has a check of its own.
async fn version(settings: &Settings) -> Option<Check> {
    let client = Connector::new(settings.clone()).connect().await.ok()?;
    let version = Version::of(&client, settings.home()).await.ok()?;
    let difference = version.difference.as_deref().unwrap_or("So does this command.");
    Some(Check::ok("version", format!("the coordinator runs {}. {difference}", version.name())))
}
