//! Which processes have a session open. Each writes `sessions/<pid>.json`, and a killed one leaves
//! its file behind.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use relay_service::if_found;
use rustix::{
    io::Errno,
    process::{Pid, getpgid, test_kill_process},
};
use serde::Deserialize;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

pub const CONFIG_FOLDER: &str = "CLAUDE_CONFIG_DIR";

/// How far the clock may have been set back between a process's start and its registration.
const CLOCK_STEP_SECONDS: u64 = 60;

/// On Linux, what `pidDomain` is for a process whose id means the same here.
static OWN_DOMAIN: LazyLock<Option<(String, String)>> = LazyLock::new(|| {
    let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    Some((machine.trim().to_owned(), fs::read_link("/proc/self/ns/pid").ok()?.to_str()?.to_owned()))
});

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Process {
    pub pid: i32,
    /// When it started, in the kernel's ticks. A later process with its id has another.
    proc_start: Option<String>,
    pid_domain: Option<String>,
    pub session_id: String,
    pub cwd: String,
    pub version: String,
    name: String,
    name_source: String,
    pub entrypoint: String,
    /// In Unix milliseconds.
    pub started_at: u64,
    pub status: Status,
    pub status_updated_at: u64,
    pub waiting_for: Option<String>,
    pub peer_protocol: Option<u64>,
    pub messaging_socket_path: Option<PathBuf>,
    #[serde(skip)]
    pub group: Option<Pid>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has only just registered.
    #[default]
    #[serde(skip)]
    Starting,
    /// `shell` means that the turn is over and a background command runs.
    #[serde(alias = "shell")]
    Idle,
    Busy,
    Waiting,
    #[serde(other)]
    Unknown,
}

/// Tells a process from any other that has had its id.
pub type Identity = (i32, u64);

impl Process {
    pub fn identity(&self) -> Identity {
        (self.pid, self.started_at)
    }

    /// The session's name, unless Claude Code has only derived one from its folder.
    pub fn title(&self) -> Option<&str> {
        (!matches!(self.name_source.as_str(), "" | "derived")).then_some(&self.name)
    }

    fn id(&self) -> Option<Pid> {
        Pid::from_raw(self.pid.max(0)).filter(|_| self.is_local())
    }

    /// Whether it runs on this machine and outside any other container, so that its id is ours too.
    pub fn is_local(&self) -> bool {
        self.pid_domain.as_deref().is_none_or(|its| is_same_domain(its, OWN_DOMAIN.as_ref()))
    }

    /// In doubt it is, since resuming a session that is open would fork it.
    fn is_alive(&self) -> bool {
        let Some(pid) = self.id() else { return !self.is_local() };
        if test_kill_process(pid) == Err(Errno::SRCH) {
            return false;
        }
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        // The second field is the program's name, which may hold anything.
        let Some((_, rest)) = stat.rsplit_once(") ") else { return !self.is_listed_as_ended() };
        let (state, start) = (rest.split(' ').next(), rest.split(' ').nth(19));
        state != Some("Z") && self.proc_start.as_deref().is_none_or(|it| Some(it) == start)
    }

    /// For a system without `/proc`. A process registers after it starts, so one that started well
    /// after `started_at` has only inherited the id.
    fn is_listed_as_ended(&self) -> bool {
        let Ok(mut system) = System::new() else { return false };
        let pid = sysinfo::Pid::from_u32(self.pid.unsigned_abs());
        let basics = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, basics);
        system.process(pid).is_some_and(|listed| {
            let is_later = listed.start_time() > self.started_at / 1000 + CLOCK_STEP_SECONDS;
            listed.status() == ProcessStatus::Zombie || (self.started_at > 0 && is_later)
        })
    }
}

/// A system without a domain of its own, such as macOS, may share the folder with a Linux container.
fn is_same_domain(its: &str, own: Option<&(String, String)>) -> bool {
    match own {
        Some((machine, space)) => its.contains(machine) && its.ends_with(space),
        None => !its.starts_with("linux"),
    }
}

pub fn folder(config: &Path) -> PathBuf {
    config.join("sessions")
}

/// Every living process, whatever its session, oldest first.
pub fn processes(config: &Path) -> io::Result<Vec<Process>> {
    let mut found = Vec::new();
    for entry in if_found(fs::read_dir(folder(config)))?.into_iter().flatten() {
        let path = entry?.path();
        let pid = path.file_name().and_then(|it| it.to_str()?.strip_suffix(".json")?.parse().ok());
        if let Some(pid) = pid {
            // The group is asked for first, so that a process that ends in between is not listed.
            let grouped = |it: Process| Process {
                group: it.id().and_then(|id| getpgid(Some(id)).ok()),
                ..it
            };
            found.extend(read(&path, pid)?.map(grouped).filter(Process::is_alive));
        }
    }
    found.sort_by_key(|process| process.started_at);
    Ok(found)
}

/// The session of the Claude Code that started this process. An MCP server outlives `/clear`, and
/// its variables then name the session before.
pub fn own_session() -> Option<String> {
    let socket = Some(PathBuf::from(env::var_os("CLAUDE_CODE_MESSAGING_SOCKET")?));
    let usual = || Some(env::home_dir()?.join(".claude"));
    let config = env::var_os(CONFIG_FOLDER).map(PathBuf::from).or_else(usual)?;
    let mut processes = processes(&config).ok()?.into_iter();
    processes.find(|it| it.messaging_socket_path == socket).map(|it| it.session_id)
}

/// A file may be met while it is being written. One that stays unreadable could name any session.
fn read(path: &Path, pid: i32) -> io::Result<Option<Process>> {
    for pause in [1, 4, 20, 100, 0] {
        let Some(bytes) = if_found(fs::read(path))? else { return Ok(None) };
        match serde_json::from_slice::<Process>(&bytes) {
            Ok(process) if !process.session_id.is_empty() => {
                return Ok(Some(Process { pid, ..process }));
            }
            _ if !(Process { pid, ..Process::default() }).is_alive() => return Ok(None),
            _ => std::thread::sleep(std::time::Duration::from_millis(pause)),
        }
    }
    let file = path.display();
    Err(io::Error::other(format!("{file} names no session; delete it if its process has ended")))
}

#[cfg(test)]
mod tests {
    use std::time::{SystemTime, UNIX_EPOCH};

    use super::*;

    #[test]
    fn without_proc_only_a_later_start_proves_that_an_id_was_reused() {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        let pid = std::process::id() as i32;
        let ended =
            |started_at| Process { pid, started_at, ..Process::default() }.is_listed_as_ended();
        assert_eq!([now, 0, now - 86_400_000].map(ended), [false, false, true]);
    }

    #[test]
    fn a_process_in_a_container_is_not_local_to_a_mac() {
        let own = ("m1".to_owned(), "pid:[1]".to_owned());
        let domains = ["linux:m1:pid:[1]", "linux:m1:pid:[2]", "darwin"];
        assert_eq!(domains.map(|its| is_same_domain(its, Some(&own))), [true, false, false]);
        assert_eq!(domains.map(|its| is_same_domain(its, None)), [false, false, true]);
    }
}
