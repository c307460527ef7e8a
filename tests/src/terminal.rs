//! A real terminal, for what a command does only when a person is there.

use std::{fs::File, io::Read};

use anyhow::Result;
use rustix::{
    fs::{Mode, OFlags},
    pty,
};

/// The person's end, which is both keyboard and screen, and the end to give to a program.
pub fn open() -> Result<(File, File)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let person = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&person)?;
    pty::unlockpt(&person)?;
    let program = rustix::fs::open(pty::ptsname(&person, [])?, flags, Mode::empty())?;
    Ok((person.into(), program.into()))
}

/// All that is shown until nothing has the program's end open.
pub async fn shown(mut screen: File) -> Result<Vec<u8>> {
    let reading = tokio::task::spawn_blocking(move || {
        let mut shown = Vec::new();
        // A terminal ends with an error.
        let _ = screen.read_to_end(&mut shown);
        shown
    });
    Ok(reading.await?)
}
