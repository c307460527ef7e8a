//! Starting a browser that outlives the command, and saying why if it does not start.

use std::{
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use relay_kit::{Failure, Outcome, Reason};
use tokio::time::{Instant, sleep};

use crate::config::write_private;

/// How many of the browser's last lines a failure quotes.
const QUOTED_LINES: usize = 8;

const REMEDY: &str = "It needs a display, and a profile that it may write to and that is not in \
                      use.\n--profile names another folder, and --browser another browser.";

pub(super) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// In a process group of its own, so that it outlives this command and its Ctrl-C.
    pub fn spawn(command: &mut Command, log: &Path) -> Outcome<Self> {
        let mut redirect = || -> io::Result<()> {
            write_private(log, b"")?;
            let file = File::options().append(true).open(log)?;
            command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
            Ok(())
        };
        redirect().map_err(|cause| Failure::unwritable(log, &cause))?;
        let program = command.get_program().display().to_string();
        let child = command.process_group(0).spawn().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => not_found(&format!("program {program}")),
            _ => not_started(format!("{program}: {cause}")),
        })?;
        Ok(Self { child, log: log.to_owned() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until `enough` holds, the process ends, or `longest` has passed, and says whether it
    /// has ended. A launcher that has handed over to the browser proper ends with success.
    pub async fn watch(&mut self, longest: Duration, enough: impl Fn() -> bool) -> Outcome<bool> {
        let deadline = Instant::now() + longest;
        loop {
            match self.child.try_wait().map_err(not_started)? {
                Some(status) if status.success() => return Ok(true),
                Some(status) => return Err(self.failure(&format!("it ended with {status}"))),
                None if enough() || Instant::now() > deadline => return Ok(false),
                None => sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Adds the browser's own last words to `cause`.
    pub fn failure(&self, cause: &str) -> Failure {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        // A crash ends in a long stack trace, under the line that gives its cause.
        let fatal = lines.iter().position(|line| line.contains("FATAL"));
        let end = fatal.map_or(lines.len(), |at| at + 1);
        let last = &lines[end.saturating_sub(QUOTED_LINES)..end];
        if last.is_empty() {
            return not_started(cause);
        }
        let (log, words) = (self.log.display(), last.join("\n  "));
        not_started(format!("{cause}, after writing to {log}:\n  {words}"))
    }
}

pub(super) fn not_found(what: &str) -> Failure {
    let remedy = "Name a browser with --browser, or use yours with `relay browser extension`.";
    Failure::new(Reason::BrowserNotFound, format!("found no {what}"), remedy)
}

fn not_started(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::BrowserNotStarted, format!("cannot start the browser: {cause}"), REMEDY)
}
