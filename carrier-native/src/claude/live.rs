//! Live text. A headless run logs each piece of it as it comes. Of an open session there is only the
//! transcript, which has each message once it is whole.

use std::{fs::File, sync::Arc, time::Duration};

use relay_carrier::Live;
use relay_claude::{Json, Tail, items, name};
use relay_proto::carrier::Role;

use super::{session::Session, shared::Shared};
use crate::tool_line;

/// How far a headless run's log has been read.
#[derive(Default)]
pub struct Log {
    tail: Tail,
    /// The model's answer that is being streamed. Its pieces do not name it.
    answer: String,
}

/// `request` is the uuid of the message whose reply is wanted.
pub async fn follow(session: &Shared, request: &str, live: Arc<Live>) {
    let (mut changes, mut log) = (session.changes.listen(), Log::default());
    loop {
        live.watched().await;
        let (request, live) = (request.to_owned(), live.clone());
        let read = move |session: &mut Session| {
            if session.run.as_ref().is_some_and(|run| run.attempt == request) {
                // The log is erased when the run ends, and the reply is bound then.
                File::open(session.server.log()).map(|file| log.read(&file, &live)).ok();
            } else if session.peek().is_ok() {
                from_transcript(session, &request, &live);
            }
            Ok(log)
        };
        let Ok(read) = session.with(read).await else { return };
        log = read;
        changes.wait(Duration::MAX).await;
    }
}

fn from_transcript(session: &Session, request: &str, live: &Live) {
    let Some(turn) = session.transcript.tree.turn_of(request) else { return };
    let turn = &session.transcript.turns[turn];
    let later = turn.messages.iter().skip_while(|message| message.id != request);
    for message in later.filter(|message| message.role() == Role::Assistant) {
        live.set(&message.id, &message.text);
        if message.commentary {
            live.mark_commentary(&message.id);
        }
    }
    turn.calls.iter().for_each(|call| live.tool(&call.id, &call.summary));
}

impl Log {
    pub fn read(&mut self, file: &File, live: &Live) {
        let Self { tail, answer } = self;
        tail.read(file, |line| line.into_iter().for_each(|event| write(event, answer, live))).ok();
    }
}

fn write(event: &Json, answer: &mut String, live: &Live) {
    // That is a sub-agent's.
    if !event.get("parent_tool_use_id").is_null() {
        return;
    }
    let streamed = event.get("event");
    if let Some(id) = name(streamed.get("message").get("id")) {
        id.clone_into(answer);
    }
    if let Some(more) = streamed.get("delta").get("text").as_str() {
        live.append(answer, more);
    }
    let blocks = items(event.get("message").get("content")).iter();
    for call in blocks.filter(|block| name(block.get("type")) == Some("tool_use")) {
        let [id, tool] = ["id", "name"].map(|key| name(call.get(key)).unwrap_or_default());
        live.tool(id, &tool_line::of(tool, |key| name(call.get("input").get(key))));
    }
}
