//! `relay down`

use std::time::Duration;

use relay_carrier_native::end_private_servers;
use relay_cli::{Failure, Outcome, Output};
use relay_service::Home;
use rustix::{
    io::Errno,
    process::{Pid, Signal, kill_process},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::failure;

/// Room for a send in flight to reach its host's deadline.
const PATIENCE: Duration = Duration::from_secs(180);

pub async fn run(out: &Output) -> Outcome {
    let home = Home::locate().map_err(failure::service)?;
    let console = stop(&relay_console::home(&home), "console").await?;
    let stopped = stop(&home, "coordinator").await?;
    let servers = end_private_servers(home.path())
        .await
        .map_err(|error| Failure::new("stop_failed", error.to_string(), "End it by hand."))?;
    out.result(json!({ "stopped": stopped, "console": console, "host_servers": servers }), || {
        let first = if stopped { "Relay has stopped." } else { "Relay was not running." };
        let ended = servers.iter().map(|name| format!("\nEnded the private {name} server."));
        let ended = ended.chain(console.then(|| "\nThe console has stopped.".to_owned()));
        ended.fold(first.to_owned(), |all, line| all + &line)
    })
}

/// Returns once the process has let go of the home, and says whether there was one.
async fn stop(home: &Home, name: &str) -> Outcome<bool> {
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
            return Err(Failure::new(
                "stop_failed",
                format!("the {name} has not stopped within {PATIENCE:?}"),
                "End it with `kill -9`; `relay status` shows its pid, and nothing will be lost.",
            ));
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
            "stop_failed",
            format!("cannot signal the {name} (pid {pid}): {cause}"),
            "Run `relay down` as the user who started it.",
        )),
    }
}
