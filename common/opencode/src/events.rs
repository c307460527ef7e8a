//! OpenCode's event stream. It replays nothing, so an event is only ever a hint to read again.

use std::time::Duration;

use reqwest::Response;

use crate::{Api, Error, wire::Session};

/// An event's type and session come first. The rest may be megabytes of a tool's output.
const HEAD_BYTES: usize = 1024;

/// A subscription to what happens in one session.
pub struct Events {
    stream: Response,
    session: String,
    /// The start of the line being received.
    head: Vec<u8>,
}

impl Api {
    /// Returns once nothing that happens to `session` can be missed, for `lasting` at most.
    pub async fn events(&self, session: &Session, lasting: Duration) -> Result<Events, Error> {
        let mut stream = self.send(self.get_beside(session, &["event"]).timeout(lasting)).await?;
        // The greeting. A stream that breaks here shows as a change at once.
        stream.chunk().await.ok();
        Ok(Events { stream, session: session.id.clone(), head: Vec::new() })
    }
}

impl Events {
    /// Waits until the session may have changed. Returns false once the stream has ended.
    pub async fn changed(&mut self) -> bool {
        while let Ok(Some(chunk)) = self.stream.chunk().await {
            let mut changed = false;
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                let room = HEAD_BYTES - self.head.len();
                self.head.extend(piece.iter().take(room));
                if piece.ends_with(b"\n") {
                    changed |= matters(&String::from_utf8_lossy(&self.head), &self.session);
                    self.head.clear();
                }
            }
            if changed {
                return true;
            }
        }
        false
    }
}

fn matters(head: &str, session: &str) -> bool {
    let Some((_, kind)) = head.split_once(r#""type":""#) else { return false };
    // A subagent asks under its own session's id.
    if kind.starts_with("permission.") || kind.starts_with("question.") {
        return true;
    }
    // Streamed text is not stored until it ends, and a tool's progress is no message.
    let is_progress = kind.starts_with("message.part.") && !kind.contains(r#""type":"text""#);
    head.contains(session) && !is_progress
}
