//! A Codex rollout of any generation.
//!
//! Most generations log a message twice: as an item sent to the model, and as an event shown to
//! the user. Items also hold injected context under the user's role, so events say what was typed.
//! Context Relay reads and numbers only the items, so a message takes its item's ids.

use super::injected::not_typed;
use super::transcript::{
    INJECTED, NO_TEXT, REASONING, ROLLED_BACK, STATE, TOOL_TRAFFIC, Transcript, agrees, role,
    spoken_parts, text_parts,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role, SourceKind};

/// The tags of what Codex cuts out of a reply before it shows the rest.
const PLAN: (&str, &str) = ("<proposed_plan>", "</proposed_plan>");
const CITATION: (&str, &str) = ("<oai-mem-citation>", "</oai-mem-citation>");
/// How many messages back a message's other copy may be.
const NEIGHBOURS: usize = 8;
const SECOND_COPY: &str = "second copy of a message";

#[derive(Default)]
pub struct Rollout {
    transcript: Transcript,
    begun: bool,
    thread_id: Option<String>,
    turn_id: Option<String>,
    /// For each message, the one stream in which it has been seen so far.
    only_in: Vec<Option<Stream>>,
    events: usize,
    has_typed_prompts: bool,
    /// After how many messages, how many turns were taken back.
    rollbacks: Vec<(usize, i64)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Items,
    Events,
}

impl Rollout {
    pub fn claims(&self, row: &Json) -> bool {
        let kind = row.get("type").keyword();
        let says_something = !row.any(&["role", "from", "text", "content", "message"]).is_null();
        let old_header =
            kind.is_empty() && !row.get("id").is_null() && !row.get("timestamp").is_null();
        (row.get("payload").is_object() && !kind.is_empty())
            || !row.get("record_type").is_null()
            || (old_header && !says_something)
            || (self.begun && !kind.is_empty() && row.get("sessionId").is_null())
    }

    pub fn add(&mut self, row: &Json, uri: &Option<String>, report: &mut Report) -> Result<()> {
        self.begun = true;
        let item = if row.get("payload").is_object() { row.get("payload") } else { row };
        let (row_kind, kind) = (row.get("type").keyword(), item.get("type").keyword());
        if row_kind == "turn_context" || kind == "task_started" {
            self.turn_id = item.get("turn_id").name();
            return skip("", report);
        }
        let said = item.get("message");
        let (stream, speaker, item, content) = match (row_kind.as_str(), kind.as_str()) {
            ("session_meta", _) | ("", _) if !item.get("id").is_null() => {
                self.begin_session(item, report);
                return Ok(());
            }
            ("response_item" | "message", "message") => {
                (Stream::Items, role(item.get("role")), item, item.get("content"))
            }
            ("event_msg", "user_message") => (Stream::Events, Role::User, item, said),
            ("event_msg", "agent_message") => (Stream::Events, Role::Assistant, item, said),
            ("event_msg", "item_completed") => {
                self.turn_id = item.get("turn_id").name().or(self.turn_id.take());
                let item = item.get("item");
                let content = item.any(&["content", "text"]);
                match item.get("type").keyword().as_str() {
                    "usermessage" => (Stream::Events, Role::User, item, content),
                    "agentmessage" => (Stream::Events, Role::Assistant, item, content),
                    // The item that was sent to the model has it, with the words around it.
                    "plan" => {
                        report.skip(SECOND_COPY);
                        return Ok(());
                    }
                    kind => return skip(kind, report),
                }
            }
            ("event_msg", "thread_rolled_back") => {
                if let Some(turns) = item.get("num_turns").as_i64() {
                    self.rollbacks.push((self.only_in.len(), turns));
                }
                return skip("", report);
            }
            (kind, "") | (_, kind) => return skip(kind, report),
        };
        let message = Message {
            thread_id: self.thread_id.clone(),
            turn_id: self.turn_id.clone(),
            message_id: item.get("id").name(),
            role: speaker,
            timestamp: row.get("timestamp").time(),
            source_kind: SourceKind::CodexRollout,
            ..Message::default()
        };
        agrees(item, &message, uri, report)?;
        // An event's images are counted with its item.
        let is_item = stream == Stream::Items;
        let parts = if is_item { spoken_parts(content, report) } else { text_parts(content) };
        self.message(message, &parts, stream, report)
    }

    fn begin_session(&mut self, meta: &Json, report: &mut Report) {
        // A fork, or a later file of a long thread, only points at the history that it begins with.
        let base = meta.get("history_base");
        if !base.is_null() {
            let file =
                base.get("thread_id").name().map(|id| format!(", which has the id {id:.64}"));
            report.warn(format!(
                "the messages before this rollout's first are left out: they are in another rollout{}",
                file.unwrap_or_default().escape_debug()
            ));
        }
        (self.thread_id, self.turn_id) = (meta.get("id").name(), None);
        let history = &mut self.transcript.history;
        history.id = history.id.take().or_else(|| meta.get("id").name());
        history.title = history.title.take().or_else(|| meta.get("title").name());
    }

    fn message(
        &mut self,
        mut message: Message,
        parts: &[&str],
        stream: Stream,
        report: &mut Report,
    ) -> Result<()> {
        let from_user = message.role == Role::User;
        let (injected, said): (Vec<&str>, Vec<_>) =
            parts.iter().partition(|part| from_user && not_typed(part).is_some());
        message.hidden = said.is_empty() || !(from_user || message.role == Role::Assistant);
        if !message.hidden && !injected.is_empty() {
            injected.iter().filter_map(|part| not_typed(part)).for_each(|it| report.skip(it));
            message.unabridged = Some(parts.join("\n"));
        }
        // An event's parts may split a word.
        let joint = if stream == Stream::Items { "\n" } else { "" };
        message.text = if message.hidden { parts } else { &said }.join(joint);
        if message.text.is_empty() {
            report.skip(NO_TEXT);
            return Ok(());
        }
        message.local_id = match stream {
            Stream::Items => self.transcript.next_local_id(),
            Stream::Events => {
                self.events += 1;
                format!("import-e{:06}", self.events)
            }
        };
        if from_user && stream == Stream::Events && !message.hidden && !self.has_typed_prompts {
            self.has_typed_prompts = true;
            let earlier = self.transcript.history.messages.iter_mut().rev();
            earlier.take_while(|m| m.role != Role::Assistant).for_each(|m| m.hidden = true);
        }
        if let Some(at) = self.other_copy(&message, stream) {
            report.skip(SECOND_COPY);
            self.only_in[at] = None;
            let kept = &mut self.transcript.history.messages[at];
            if stream == Stream::Items {
                std::mem::swap(kept, &mut message);
            }
            // `kept` is now the item and `message` the event.
            let has_plan = kept.role == Role::Assistant && kept.text.contains(PLAN.0);
            if !has_plan && kept.text != message.text {
                let items_text = std::mem::replace(&mut kept.text, message.text);
                kept.unabridged.get_or_insert(items_text);
            }
            kept.hidden = false;
            kept.turn_id = message.turn_id.or(kept.turn_id.take());
            return Ok(());
        }
        self.only_in.push((!message.hidden).then_some(stream));
        message.hidden |= from_user && stream == Stream::Items && self.has_typed_prompts;
        self.transcript.push(message, report).map(drop)
    }

    /// Only neighbours from different streams are copies: a second "yes" is a message of its own.
    fn other_copy(&self, message: &Message, stream: Stream) -> Option<usize> {
        let messages = &self.transcript.history.messages;
        let words = |text: &str| -> String {
            without(&without(text, PLAN), CITATION).split_whitespace().collect()
        };
        (0..messages.len())
            .rev()
            .take(if message.hidden { 0 } else { NEIGHBOURS })
            .take_while(|at| messages[*at].hidden || messages[*at].role == message.role)
            .filter(|at| self.only_in[*at].is_some_and(|seen_in| seen_in != stream))
            .filter(|at| messages[*at].role == message.role)
            .find(|at| words(&messages[*at].text) == words(&message.text))
    }

    pub fn finish(self, report: &mut Report) -> History {
        let mut history = self.transcript.history;
        let messages = &mut history.messages;
        for message in messages.iter().filter(|message| message.hidden) {
            report.skip(not_typed(&message.text).unwrap_or(INJECTED));
        }
        let (mut standing, mut seen) = (Vec::new(), 0);
        for (after, mut turns) in self.rollbacks {
            standing.extend((seen..after).filter(|at| !messages[*at].hidden));
            seen = after;
            while turns > 0
                && let Some(at) = standing.pop()
            {
                messages[at].hidden = true;
                turns -= i64::from(messages[at].role == Role::User);
                report.skip(ROLLED_BACK);
            }
        }
        history
    }
}

fn skip(kind: &str, report: &mut Report) -> Result<()> {
    match kind {
        _ if kind.contains("reasoning") => report.skip(REASONING),
        _ if kind.contains("_call") => report.skip(TOOL_TRAFFIC),
        "" => report.skip(STATE),
        _ => report.skip_type(kind),
    }
    Ok(())
}

/// `text` less its spans in these tags. One that is never closed runs to the end.
fn without(text: &str, (opening, closing): (&str, &str)) -> String {
    let mut pieces = text.split(opening);
    let first = pieces.next().into_iter();
    first.chain(pieces.filter_map(|piece| Some(piece.split_once(closing)?.1))).collect()
}
