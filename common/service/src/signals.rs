//! The signals that a serving process handles.

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// A token that is cancelled on SIGTERM or Ctrl-C.
///
/// From here on, a write beyond the file size limit fails as on a full disk, instead of killing
/// the process.
pub fn shutdown_on_signal() -> Result<CancellationToken, Error> {
    let listen = |kind| {
        signal(kind)
            .map_err(|error| Error::System { action: "handle signals", cause: error.to_string() })
    };
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    drop(listen(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        trigger.cancel();
    });
    Ok(shutdown)
}
