//! `relay down`

use std::{collections::HashSet, time::Duration};

use relay_carrier_native::{Descriptor, HOSTS, Stopping};
use relay_kit::{Failure, Outcome, Output, Reason};
use relay_service::Home;
use rustix::{
    io::Errno,
    process::{Pid, Signal, kill_process},
};
use serde_json::{Map, json};
use tokio::time::{Instant, sleep};

use crate::{
    failure,
    running::{self, Turn},
};

/// Room for a send in flight to reach its host's deadline.
const PATIENCE: Duration = Duration::from_secs(180);

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Down {
    /// Let running turns finish first; no new one begins meanwhile
    #[arg(long)]
    wait: bool,
    /// Interrupt running turns; their exchanges fail, and are never sent again
    #[arg(long, conflicts_with = "wait")]
    force: bool,
}

impl Down {
    pub async fn run(self, out: &Output) -> Outcome {
        let home = Home::locate().map_err(failure::service)?;
        let _stopping = Stopping::begin(home.path()).await;
        let mut turns = self.deal_with_turns(&home, "Nothing was stopped.", out).await?;
        running::let_conclude(&home, &turns).await;
        let console = stop(&relay_kit::console::home(&home), "console").await?;
        let stopped = stop(&home, "coordinator").await?;
        // A send that was in flight may have begun one more.
        let late = self.deal_with_turns(&home, "Only their servers are left running.", out).await?;
        turns.extend(late);
        let mut servers = Vec::new();
        for &host in HOSTS {
            servers.extend(end(&home, host).await?.then_some(host.info().kind));
        }

        // A turn that was slow to stop has been met twice.
        let mut met = HashSet::new();
        turns.retain(|turn| self.force && met.insert(turn.place().to_owned()));
        let result = json!({
            "stopped": stopped, "console": console, "host_servers": servers,
            "interrupted": running::json(&turns),
        });
        out.result(result, || {
            let first = if stopped { "Relay has stopped." } else { "Relay was not running." };
            let lines = (turns.iter().map(|turn| format!("\nInterrupted {turn}.")))
                .chain(servers.iter().map(|name| format!("\nEnded the private {name} server.")))
                .chain(console.then(|| "\nThe console has stopped.".to_owned()));
            lines.fold(first.to_owned(), |all, line| all + &line)
        })
    }

    /// Refuses, waits or interrupts, and returns the turns that it met. `left` is for a refusal.
    async fn deal_with_turns(&self, home: &Home, left: &str, out: &Output) -> Outcome<Vec<Turn>> {
        let work = running::work(home).await;
        let turns = running::name(home, &work).await;
        if self.force {
            for work in work {
                work.interrupt().await.map_err(|cause| {
                    let detail = format!("cannot record which turns are to be ended: {cause}");
                    Failure::new(Reason::StopFailed, detail, "Free some disk space, or use --wait.")
                })?;
            }
        } else if self.wait && !turns.is_empty() {
            out.note(format_args!("waiting for running turns: {}", running::list(&turns)));
            while !running::work(home).await.is_empty() {
                sleep(LOOK_EVERY).await;
            }
        } else if !turns.is_empty() {
            let detail = format!("this would end running turns: {}", running::list(&turns));
            let remedy = format!(
                "{left} `relay down --wait` lets them finish, and `--force` interrupts them. \
                 `relay restart` keeps them running."
            );
            let result = Map::from_iter([("running_turns".to_owned(), running::json(&turns))]);
            return Err(Failure::new(Reason::TurnsRunning, detail, remedy).with_result(result));
        }
        Ok(turns)
    }
}

/// Ends a host's private servers, and says whether any was running.
pub async fn end(home: &Home, host: &'static dyn Descriptor) -> Outcome<bool> {
    let mut was_running = false;
    for server in host.servers(home.path()) {
        was_running |= server.end().await.map_err(|cause| {
            let record = server.dir().display();
            let detail = format!("cannot end the private server recorded in {record}: {cause}");
            Failure::new(Reason::StopFailed, detail, "End it by hand.")
        })?;
    }
    Ok(was_running)
}

/// Returns once the process has let go of the home, and says whether there was one.
pub async fn stop(home: &Home, name: &str) -> Outcome<bool> {
    let deadline = Instant::now() + PATIENCE;
    let mut asked = None;
    while home.is_claimed() {
        match (asked, home.running()) {
            (None, Some(running)) => {
                terminate(running.pid, name)?;
                asked = Some(running.pid);
            }
            // A client has already started the next one.
            (Some(pid), Some(running)) if running.pid != pid => break,
            _ => {}
        }
        if Instant::now() > deadline {
            let detail = format!("the {name} has not stopped within {PATIENCE:?}");
            let remedy =
                "End it with `kill -9`; `relay status` shows its pid, and nothing will be lost.";
            return Err(Failure::new(Reason::StopFailed, detail, remedy));
        }
        sleep(Duration::from_millis(10)).await;
    }
    Ok(asked.is_some())
}

fn terminate(pid: u32, name: &str) -> Outcome {
    let process = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(Errno::INVAL);
    match process.and_then(|process| kill_process(process, Signal::TERM)) {
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(cause) => Err(Failure::new(
            Reason::StopFailed,
            format!("cannot signal the {name} (pid {pid}): {cause}"),
            "Run `relay down` as the user who started it.",
        )),
    }
}
