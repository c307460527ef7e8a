//! `relay restart`

use relay_carrier_native::{HOSTS, Stopping};
use relay_kit::console::Console;
use relay_kit::{Failure, Outcome, Output, Reason};
use relay_service::{Running, Settings};
use serde_json::json;

use crate::{
    detach,
    down::{self, stop},
    failure,
    instance::Instance,
    running,
    service::Flags,
};

#[derive(clap::Args)]
pub struct Restart {
    #[command(flatten)]
    flags: Flags,
}

impl Restart {
    pub async fn run(self, out: &Output) -> Outcome {
        let settings = Settings::load().map_err(failure::service)?;
        let home = settings.home();
        let mut flags: Vec<_> = self.flags.to_args().collect();
        match Instance::find(home).map(|instance| instance.background_flags) {
            Some(None) => {
                let detail = "Relay runs in the foreground, or under a service manager";
                let remedy = "Stop and start it there, which loses no turn either.";
                return Err(Failure::new(Reason::NotInBackground, detail, remedy));
            }
            Some(Some(last)) if flags.is_empty() => flags = last,
            _ => {}
        }

        let with_remedy = |remedy: &str, failure: Failure| {
            let remedy = format!("{}\n{remedy}", failure.remedy);
            Failure::new(failure.reason, failure.detail, remedy.trim_start())
        };
        check(&settings)
            .map_err(|it| with_remedy("Nothing was stopped. Correct that first.", it))?;

        let stopping = Stopping::begin(home.path()).await;
        let had_console = stop(&relay_kit::console::home(home), "console").await?;
        let stopped = stop(home, "coordinator").await?;
        // An idle server is ended, so that the next one has the new settings and environment.
        let (mut ended, mut work) = (Vec::new(), Vec::new());
        for &host in HOSTS {
            let busy = host.work(home).await;
            if busy.is_empty() && down::end(home, host).await? {
                ended.push(host.info().kind);
            }
            work.extend(busy);
        }
        drop(stopping);
        let (Running { url, pid }, _) = detach::serving(home, &flags).await.map_err(|failure| {
            let remedy = "Relay is stopped, and running turns go on. The next command starts it.";
            with_remedy(remedy, failure)
        })?;
        if had_console {
            Console::ensure(&settings, None).await?;
        }

        let (turns, version) = (running::name(home, &work).await, env!("CARGO_PKG_VERSION"));
        let result = json!({
            "url": url, "pid": pid, "version": version, "stopped": stopped, "host_servers": ended,
            "running_turns": running::json(&turns),
        });
        out.result(result, || {
            let mut text = format!("Relay {version} is serving at {url} (pid {pid}).");
            if !turns.is_empty() {
                text += &format!(
                    "\nThese turns go on: {}.\nTheir server keeps its program and its environment \
                     until a restart finds it idle.",
                    running::list(&turns)
                );
            }
            text
        })
    }
}

/// Reads the settings of the services, so that a wrong one does not cost the stack that is running.
fn check(settings: &Settings) -> Outcome {
    settings.read::<relay_coordinator::CoordinatorSettings>()?;
    settings.read::<relay_storage::location::DatabaseSettings>()?;
    settings.read::<relay_service::ListenerSettings>()?;
    settings.read::<relay_service::LogSettings>()?;
    settings.read::<relay_carrier::CarrierSettings>()?;
    settings.read::<relay_carrier_native::agent::AgentSettings>()?;
    relay_carrier_native::NativeHost::new(settings)?;
    relay_carrier_browser::check_settings(settings)?;
    crate::carriers::configured(settings).map(drop)
}
