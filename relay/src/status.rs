//! `relay status` and `relay health`

use std::time::Duration;

use relay_kit::{Failure, Outcome, Output, Reason};
use relay_proto::{json::object, v1::Carrier};
use relay_sdk::Connector;
use relay_service::{Channel, Settings, Trust};
use serde_json::json;

use crate::{failure, instance::Version};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn run(out: &Output) -> Outcome {
    let settings = Settings::load().map_err(failure::service)?;
    let client = Connector::new(settings.clone()).connect().await?;
    let carriers = client.carriers().await?;
    // Carriers are listed from memory, so this is what finds a store that is away.
    client.exchanges(Default::default(), 1).await?;
    let url = client.url();
    let local = settings.home().running().filter(|running| running.url == url);
    let home = local.as_ref().map(|_| settings.home().path().display().to_string());
    let pid = local.map(|running| running.pid);
    let described: Vec<_> = carriers.iter().map(object).collect();
    let version = Version::of(&client, settings.home()).await?;
    let result = json!({
        "url": url, "pid": pid, "home": home, "version": version.running,
        "version_differs": version.difference.is_some(), "carriers": described,
    });
    out.result(result, || {
        let place = pid.zip(home).map(|(pid, home)| format!(" (pid {pid}, home {home})"));
        let lines: String = carriers.iter().map(describe).collect();
        let runs =
            format!("It runs {}. {}", version.name(), version.difference.unwrap_or_default());
        let (place, runs) = (place.unwrap_or_default(), runs.trim_end());
        format!("Relay is serving at {url}{place}.\n{runs}{lines}")
    })
}

fn describe(carrier: &Carrier) -> String {
    let Carrier { name, healthy, detail, routes } = carrier;
    if !healthy {
        return format!("\n  {name}: not answering: {detail}");
    }
    let kinds: Vec<_> = routes.iter().map(|route| route.target_kind.as_str()).collect();
    format!("\n  {name}: running, for {}", kinds.join(", "))
}

#[derive(clap::Args)]
pub struct Health {
    /// The coordinator's or a carrier's address [default: RELAY_URL, or this home's coordinator]
    url: Option<String>,
}

impl Health {
    pub async fn run(self, out: &Output) -> Outcome {
        let settings = Settings::load().map_err(failure::service)?;
        let url = (self.url.or_else(|| settings.text("url")))
            .or_else(|| settings.home().running().map(|running| running.url))
            .ok_or(relay_sdk::Error::NotRunning)?;
        let trust = settings.read::<Trust>().map_err(failure::service)?;
        let channel = Channel::new(&url, None, &trust).map_err(failure::service)?;
        channel.check_health(HEALTH_TIMEOUT).await.map_err(|cause| {
            let remedy = "Check the address and the service's log.";
            Failure::new(Reason::NotServing, format!("{url} is not serving: {cause}"), remedy)
        })?;
        out.result(json!({ "url": url }), || format!("{url} is serving."))
    }
}
