//! Telling a person who has opened a session during a headless turn.
//!
//! A message to their inbox would begin a turn, and so make the very fork that it warns of. The
//! notice goes straight to their terminal instead, as one from `write` does.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use rustix::fs::{Mode, OFlags};

use super::registry::Process;

const NOTICE: &str = "Relay: this window opened during a relayed turn, and will not get its answer. Quit and resume.";

/// Writes over the top of the screen and puts the cursor back, so that nothing else moves.
pub fn tell(process: &Process) -> io::Result<()> {
    if process.is_local()
        && process.entrypoint == "cli"
        && let Some(terminal) = terminal_of(process.pid)?
    {
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut terminal = File::from(rustix::fs::open(terminal, flags, Mode::empty())?);
        terminal.write_all(format!("\x07\x1b7\x1b[H\x1b[7m{NOTICE}\x1b[0m\x1b8").as_bytes())?;
    }
    Ok(())
}

fn terminal_of(pid: i32) -> io::Result<Option<PathBuf>> {
    if cfg!(target_os = "linux") {
        let output = fs::read_link(format!("/proc/{pid}/fd/1"))?;
        return Ok(output.starts_with("/dev/pts").then_some(output));
    }
    let listed = Command::new("/bin/ps").args(["-o", "tty=", "-p", &pid.to_string()]).output()?;
    let name = String::from_utf8_lossy(&listed.stdout);
    Ok(name.starts_with("ttys").then(|| Path::new("/dev").join(name.trim())))
}
