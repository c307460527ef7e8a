//! Input that is piped in beside a question.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// An agent's shell may leave a pipe open and never write to it, so the wait has an end.
pub(super) const FIRST_BYTE: Duration = Duration::from_secs(3);

/// Whether standard input has a byte or its end within [`FIRST_BYTE`]. It takes nothing from it.
///
/// `None` for a terminal, where nobody has piped anything.
pub(super) fn arrives() -> io::Result<Option<bool>> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(None);
    }
    let limit = Timespec::try_from(FIRST_BYTE).map_err(io::Error::other)?;
    let ready = || poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&limit));
    Ok(Some(rustix::io::retry_on_intr(ready)? > 0))
}

/// Whether piped bytes are already waiting.
pub(super) fn is_waiting() -> bool {
    !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|n| n > 0)
}
