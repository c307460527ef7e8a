//! The checks of `relay doctor` on the stack that is running: its version, and the environment
//! that its private servers give to turns.

use relay_carrier_native::{Origin, PrivateHost};
use relay_kit::Check;
use relay_sdk::Connector;
use relay_service::Settings;

use crate::instance::Version;

pub async fn of_stack(settings: &Settings) -> Vec<Check> {
    let mut checks = Vec::from_iter(version(settings).await);
    if settings.text("url").is_none() {
        checks.extend(PrivateHost::ALL.into_iter().filter_map(|host| environment(settings, host)));
    }
    checks
}

/// A coordinator that does not answer has a check of its own.
async fn version(settings: &Settings) -> Option<Check> {
    let client = Connector::new(settings.clone()).connect().await.ok()?;
    let version = Version::of(&client, settings.home()).await.ok()?;
    let difference = version.difference.as_deref().unwrap_or("So does this command.");
    Some(Check::ok("version", format!("the coordinator runs {}. {difference}", version.name())))
}

fn environment(settings: &Settings, host: PrivateHost) -> Option<Check> {
    let (name, server) =
        (format!("environment {}", host.name()), host.server(settings.home().path()));
    if !matches!(server.running(), Ok(Some(_))) {
        let detail = "no private server runs; one would get your login shell's environment, and \
                      from the shell that started Relay only what the host needs";
        let may_start = settings.text(&format!("{}_url", host.name())).is_none();
        return may_start.then(|| Check::ok(name, detail));
    }
    Some(match server.origin() {
        None => Check::failed(
            name,
            "an earlier release gave the private server the whole environment of one shell",
            "Run `relay restart` while no turn is running.",
        ),
        Some(Origin { shell, failure: Some(cause), .. }) => Check::failed(
            name,
            format!("the private server has no login environment from {shell}: {cause}"),
            format!(
                "Mend its start-up files until `{shell} -l -c env` works, and run `relay restart`."
            ),
        ),
        Some(Origin { shell, from_starter, .. }) => {
            let added =
                if from_starter.is_empty() { "nothing".into() } else { from_starter.join(", ") };
            let detail =
                format!("from the login shell {shell}; the shell that started it added {added}");
            Check::ok(name, detail)
        }
    })
}
