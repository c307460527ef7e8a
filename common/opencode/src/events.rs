//! OpenCode's event stream. It replays nothing, so an event is never evidence: only a hint to read
//! again, or live text.

use std::{future::ready, time::Duration};

use futures_util::{
    StreamExt,
    stream::{BoxStream, Fuse},
};
use relay_base::mend_surrogates;
use reqwest::Response;
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use crate::{Api, Error, wire::Session};

/// An event's type and session come first. The rest may be megabytes of a tool's output.
const HEAD_BYTES: usize = 1024;

/// A subscription to what happens in one session.
pub struct Events {
    stream: Fuse<BoxStream<'static, Sse>>,
    session: String,
    matters: Filter,
}

/// Whether an event that begins so concerns this session.
type Filter = fn(head: &str, session: &str) -> bool;

impl Api {
    /// Returns once nothing that happens to `session` can be missed, for `lasting` at most.
    pub async fn events(&self, session: &Session, lasting: Duration) -> Result<Events, Error> {
        let response = self.send(self.get_beside(session, &["event"]).timeout(lasting)).await?;
        Ok(Events::of(response, &session.id, matters).await)
    }
}

impl Events {
    pub(crate) async fn of(response: Response, session: &str, matters: Filter) -> Self {
        let events = SseByteStream::new(response.bytes_stream());
        let mut stream = events.scan((), |(), event| ready(event.ok())).boxed().fuse();
        // The greeting. A stream that breaks here shows as a change at once.
        stream.next().await;
        Self { stream, session: session.to_owned(), matters }
    }

    /// A stream of version 1 that arrives in these pieces.
    #[cfg(feature = "fuzz")]
    pub async fn of_pieces(pieces: Vec<Vec<u8>>, session: &str) -> Self {
        let pieces = futures_util::stream::iter(pieces).map(std::io::Result::Ok);
        let response = http::Response::new(reqwest::Body::wrap_stream(pieces));
        Self::of(response.into(), session, matters).await
    }

    pub fn has_ended(&self) -> bool {
        self.stream.is_done()
    }

    /// The next event that names the session. `None` once the stream has ended.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let data = self.stream.next().await?.data.unwrap_or_default();
            if data[..data.floor_char_boundary(HEAD_BYTES)].contains(&self.session)
                && let Ok(event) = serde_json::from_slice(&mend_surrogates(data.as_bytes()))
            {
                return Some(event);
            }
        }
    }

    /// Waits until the session may have changed. Returns false once the stream has ended.
    pub async fn changed(&mut self) -> bool {
        while let Some(event) = self.stream.next().await {
            let data = event.data.unwrap_or_default();
            if (self.matters)(&data[..data.floor_char_boundary(HEAD_BYTES)], &self.session) {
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
