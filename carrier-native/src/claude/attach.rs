//! Claude Code's own terminal interface, opened only when that cannot fork the session.

use std::{env, path::Path, process::Command, sync::Arc, time::Duration};

use relay_kit::{Failure, Outcome, Output, Reason};
use relay_proto::carrier::Obstacle;
use tokio::time::sleep;

use super::{registry::CONFIG_FOLDER, session::Session};

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub async fn interface(
    program: &Path,
    home: &Path,
    config: &Path,
    id: &str,
    out: &Output,
) -> Outcome<Command> {
    let failed = |obstacle: Obstacle| {
        Failure::new(Reason::CannotAttach, obstacle.detail, "Run it on the carrier's machine.")
    };
    let mut session = Session::new(id, config, home, Arc::default());
    session.peek().map_err(failed)?;
    if session.is_running {
        out.note(
            "Relay is running a turn in this session. Claude Code would never learn its answer \
             if it opened now, so it opens when that run ends.",
        );
    }
    while session.is_running {
        sleep(LOOK_EVERY).await;
        session.peek().map_err(failed)?;
    }
    if let Some(process) = session.processes.first() {
        let detail = format!(
            "the session is open in process {}, and opening it twice would fork it",
            process.pid
        );
        let remedy = "Go to that terminal, where relayed turns show as they run. For a session in \
                      the background, run `claude attach` with its id.";
        return Err(Failure::new(Reason::CannotAttach, detail, remedy));
    }
    let mut command = Command::new(program);
    command.args(["--resume", id]).current_dir(session.transcript.launch.folder().map_err(failed)?);
    // Naming the usual folder would make Claude Code look elsewhere for the person's login.
    if env::home_dir().is_none_or(|home| home.join(".claude") != config) {
        command.env(CONFIG_FOLDER, config);
    } else if env::var_os(CONFIG_FOLDER).is_some_and(|named| named != config) {
        command.env_remove(CONFIG_FOLDER);
    }
    Ok(command)
}
