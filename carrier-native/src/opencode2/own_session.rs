//! The session in which a person has typed this process's command, after `!`.
//!
//! OpenCode sets `OPENCODE_SESSION_ID` only for the model's commands. Its server does list every
//! running command with its process and its session, so ours is found there by process id.

use std::{env, error::Error, iter::successors, process};

use relay_opencode::{Connected, Server};
use relay_service::Settings;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Set for every command that OpenCode runs.
const INSIDE_OPENCODE: &str = "OPENCODE_TERMINAL";

pub async fn own_session() -> Result<Option<String>, String> {
    if env::var_os(INSIDE_OPENCODE).is_none() {
        return Ok(None);
    }
    ask_servers().await.map_err(|error| error.to_string())
}

async fn ask_servers() -> Result<Option<String>, Box<dyn Error>> {
    let (server, processes) = (Server::new(&Settings::load()?)?, with_ancestors(process::id())?);
    for connected in [server.persons().await?, server.private().await?] {
        if let Some(Connected::Two(api)) = connected
            && let Some(session) = api.session_of_command(&processes).await?
        {
            return Ok(Some(session));
        }
    }
    Ok(None)
}

fn with_ancestors(pid: u32) -> Result<Vec<u32>, sysinfo::Error> {
    let (mut system, parents) = (System::new()?, ProcessRefreshKind::nothing().without_tasks());
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, parents);
    let line = successors(Some(Pid::from_u32(pid)), |pid| system.process(*pid)?.parent());
    Ok(line.map(Pid::as_u32).collect())
}
