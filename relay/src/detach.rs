//! `relay up --detach`

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::Stdio,
    time::Duration,
};

use relay_kit::{Failure, Outcome, Output, Reason};
use relay_service::{Error, Home, Running, program};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::{sleep, timeout},
};

use crate::{failure, service::Flags};

/// Room for the repair of a large store after a crash.
const PATIENCE: Duration = Duration::from_secs(120);
/// A longer log is set aside at the next start, in place of the one before.
const MAX_LOG_BYTES: u64 = 8 << 20;

/// Returns once a coordinator serves the home, whoever started it.
pub async fn start(flags: &Flags, out: &Output) -> Outcome {
    let home = Home::locate().map_err(failure::service)?;
    let (Running { url, pid }, started) =
        serving(&home, &flags.to_args().collect::<Vec<_>>()).await?;
    let path = home.path().display().to_string();
    out.result(json!({ "url": url, "pid": pid, "home": path, "started": started }), || {
        let already = if started { "" } else { "already " };
        format!("Relay is {already}serving at {url} (pid {pid}). `relay down` stops it.")
    })
}

/// The home's coordinator, and whether it had to be started, with these flags.
pub async fn serving(home: &Home, flags: &[String]) -> Outcome<(Running, bool)> {
    let late = || start_failed(home, format!("Relay is not serving after {PATIENCE:?}"));
    timeout(PATIENCE, ensure_running(home, flags)).await.map_err(|_| late())?
}

/// Puts the background process beyond the reach of the terminal's Ctrl-C and hang-up.
pub fn leave_terminal() {
    // This fails only for a process that a shell started directly, which is not detached anyway.
    let _ = rustix::process::setsid();
}

async fn ensure_running(home: &Home, flags: &[String]) -> Outcome<(Running, bool)> {
    let mut started = false;
    loop {
        if let Some(running) = home.running() {
            return Ok((running, started));
        } else if started {
            return Err(start_failed(home, "Relay ended as soon as it had started".into()));
        } else if home.is_claimed() {
            sleep(Duration::from_millis(10)).await;
        } else {
            started = launch(home, flags).await?;
        }
    }
}

/// False if another process claimed the home first.
async fn launch(home: &Home, flags: &[String]) -> Outcome<bool> {
    home.create().map_err(failure::service)?;
    let path = home.log_file();
    let log = open_log(&path).map_err(Error::file("open", &path)).map_err(failure::service)?;
    let told = first_line(flags, log).await;
    let told = told.map_err(|cause| start_failed(home, format!("cannot start Relay: {cause}")))?;
    let told: Value = serde_json::from_str(&told)
        .map_err(|_| start_failed(home, "Relay ended before it was serving".into()))?;
    match Failure::from_json(&told) {
        None => Ok(true),
        Some(failure) if failure.reason == Reason::HomeInUse => Ok(false),
        Some(failure) => Err(failure),
    }
}

/// The one JSON object in which the new process says that it is serving, or why not.
async fn first_line(flags: &[String], log: File) -> io::Result<String> {
    let mut child = Command::new(program::own())
        .args(["up", "--detached", "--json"])
        .args(flags)
        .env_remove("TRACEPARENT")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()?;
    let mut line = String::new();
    if let Some(stdout) = child.stdout.take() {
        BufReader::new(stdout).read_line(&mut line).await?;
    }
    Ok(line)
}

fn open_log(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        // A racing start may have moved it already.
        let _ = fs::rename(path, path.with_extension("log.1"));
    }
    File::options().create(true).append(true).mode(0o600).open(path)
}

fn start_failed(home: &Home, detail: String) -> Failure {
    Failure::new(Reason::StartFailed, detail, format!("See {}.", home.log_file().display()))
}
