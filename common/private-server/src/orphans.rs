//! Ending the private servers of a home that has been deleted. Their records go with the home, so
//! what it takes to end them is kept in memory beforehand.

use std::{collections::HashMap, fs::File, path::Path, time::Duration};

use relay_base::is_gone;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::time::{Instant, sleep};

use crate::{ALIVE, PrivateServer, is_locked};

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Deleting a large home takes a while, and the servers' files may be the last to go.
const TIME_TO_DELETE: Duration = Duration::from_secs(3);

/// Waits until `is_deleted`, and then kills each server whose own files are gone too.
///
/// The caller must exit at once. A carrier would take the deaths for crashes, and send again.
pub async fn end_with_home(home: &Path, is_deleted: impl Fn() -> bool) {
    let mut known = HashMap::new();
    while !is_deleted() {
        for server in PrivateServer::all(home) {
            let path = server.dir.join(ALIVE);
            if let Ok(alive) = File::open(&path)
                && let Some(group) = server.live_record().ok().flatten().and_then(|it| it.group())
                // By now these may be the files of the next home at this path.
                && !is_deleted()
            {
                known.insert(path, (alive, group));
            }
        }
        sleep(LOOK_EVERY).await;
    }
    known.retain(|_, (alive, _): &mut (File, Pid)| is_locked(alive).unwrap_or(false));
    let deadline = Instant::now() + TIME_TO_DELETE;
    while Instant::now() < deadline && !known.iter().all(|(path, (alive, _))| is_gone(alive, path))
    {
        sleep(LOOK_EVERY / 10).await;
    }
    for (path, (alive, group)) in known {
        // Given time to tidy up, Codex would remove the socket of the next home's server.
        if is_gone(&alive, &path) {
            kill_with_commands(group);
        }
    }
}

/// A host may run a turn's command in a process group of its own, so the server's children are
/// looked up first, while it is stopped and can start no more.
fn kill_with_commands(server: Pid) {
    kill_process_group(server, Signal::STOP).ok();
    let mut family = vec![server];
    if let Ok(mut system) = System::new() {
        let names = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, names);
        let id = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().try_into().ok()?);
        let mut next = 0;
        while let Some(&parent) = family.get(next) {
            let children =
                system.processes().values().filter(|it| it.parent().and_then(id) == Some(parent));
            family.extend(children.filter_map(|child| id(child.pid())));
            next += 1;
        }
    }
    for process in family {
        kill_process_group(process, Signal::KILL)
            .or_else(|_| kill_process(process, Signal::KILL))
            .ok();
    }
}
