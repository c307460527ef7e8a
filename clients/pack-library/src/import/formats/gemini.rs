//! A Gemini CLI session: one JSON document in older versions, and in newer ones a log of changes.
//!
//! In the log, a row with a known id replaces that message, `$rewindTo` takes back a message and all
//! after it, and `$set` replaces fields of the session, of which `messages` is one.

use std::collections::HashMap;

use super::injected::{ACKNOWLEDGEMENT, not_typed};
use super::transcript::{
    INJECTED, NO_TEXT, REASONING, ROLLED_BACK, STATE, TOOL_TRAFFIC, Transcript, spoken_parts,
    text_parts,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

/// What follows this in a prompt is the text of the files that it names.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

#[derive(Default)]
pub struct Session {
    transcript: Transcript,
    /// The rows that stand, in order, and the place of each by its id.
    rows: Vec<Row>,
    places: HashMap<String, usize>,
}

/// The newest version of one message.
struct Row {
    id: String,
    message: Message,
    /// What is left out of it. That is told at the end, so that only its last version counts.
    left_out: Report,
}

pub fn is_header(value: &Json) -> bool {
    value.get("sessionId").is_string() && value.get("projectHash").is_string()
}

impl Session {
    /// Whether this header is the session's own, which a resumed one may repeat.
    pub fn is_of(&self, header: &Json) -> bool {
        self.transcript.history.id == header.get("sessionId").name()
    }

    pub fn claims(&self, row: &Json) -> bool {
        let is_message = row.get("id").is_string()
            && matches!(row.get("type").keyword().as_str(), "user" | "gemini")
            && !row.get("content").is_null()
            && row.get("role").is_null();
        let follows_header = self.transcript.history.id.is_some() && row.get("id").is_string();
        is_header(row) || is_message || follows_header || !row.any(&["$set", "$rewindTo"]).is_null()
    }

    pub fn add(&mut self, row: &Json, report: &mut Report) -> Result<()> {
        if let Some(id) = row.get("$rewindTo").as_str() {
            // Gemini CLI takes everything back if it does not know the id.
            let place = self.places.get(id).copied().unwrap_or(0);
            self.take_back(place, |_| false, ROLLED_BACK, report)
        } else if row.get("$set").is_object() {
            report.skip(STATE);
            self.set(row.get("$set"), report)
        } else if is_header(row) {
            self.set(row, report)
        } else {
            self.put(row, report)
        }
    }

    pub fn finish(mut self, report: &mut Report) -> Result<History> {
        let mut follows_context = false;
        for Row { mut message, left_out, .. } in self.rows {
            report.count_too(left_out);
            if follows_context && message.text.starts_with(ACKNOWLEDGEMENT) {
                report.skip(INJECTED);
                message.text.clear();
            }
            follows_context = message.role == Role::User && message.text.is_empty();
            if !message.text.is_empty() {
                self.transcript.push(message, report)?;
            }
        }
        Ok(self.transcript.history)
    }

    fn set(&mut self, fields: &Json, report: &mut Report) -> Result<()> {
        let history = &mut self.transcript.history;
        if let Some(id) = fields.get("sessionId").name().filter(|_| history.id.is_none()) {
            (history.source_uri, history.id) = (Some(format!("gemini-cli:{id}")), Some(id));
        }
        history.title = fields.get("summary").name().or(history.title.take());
        let Some(messages) = fields.get("messages").as_array() else { return Ok(()) };
        let ids = messages.iter().filter_map(|message| message.get("id").as_str());
        let kept: std::collections::HashSet<_> = ids.collect();
        self.take_back(0, |id| kept.contains(id), "message that a summary replaced", report)?;
        messages.iter().try_for_each(|message| self.put(message, report))
    }

    /// Takes out the rows from `place` on, and counts those that are not about to come again.
    fn take_back(
        &mut self,
        place: usize,
        comes_again: impl Fn(&str) -> bool,
        reason: &str,
        report: &mut Report,
    ) -> Result<()> {
        for row in self.rows.split_off(place) {
            self.places.remove(&row.id);
            if !comes_again(&row.id) {
                self.transcript.hide(row.message, reason, report)?;
            }
        }
        Ok(())
    }

    fn put(&mut self, stored: &Json, report: &mut Report) -> Result<()> {
        let mut left_out = Report { line: report.line, ..Report::default() };
        let message = message(stored, &mut left_out);
        self.transcript.make_room(&message)?;
        let id = message.message_id.clone().unwrap_or_else(|| format!("#{}", self.rows.len()));
        let place = *self.places.entry(id.clone()).or_insert(self.rows.len());
        let row = Row { id, message, left_out };
        match self.rows.get_mut(place) {
            Some(earlier) => {
                report.skip("earlier version of a message");
                *earlier = row;
            }
            None => self.rows.push(row),
        }
        Ok(())
    }
}

fn message(stored: &Json, left_out: &mut Report) -> Message {
    let (role, text) = match stored.get("type").keyword().as_str() {
        "user" => (Role::User, typed(stored, left_out)),
        "gemini" => (Role::Assistant, spoken_parts(stored.get("content"), left_out).concat()),
        kind => {
            left_out.skip_type(kind);
            (Role::Unknown, String::new())
        }
    };
    stored.get("thoughts").items().iter().for_each(|_| left_out.skip(REASONING));
    stored.get("toolCalls").items().iter().for_each(|_| left_out.skip(TOOL_TRAFFIC));
    if text.is_empty() && left_out.skipped.is_empty() {
        left_out.skip(NO_TEXT);
    }
    let (message_id, timestamp) = (stored.get("id").name(), stored.get("timestamp").time());
    Message { message_id, role, text, timestamp, ..Message::default() }
}

/// `displayContent` is what was typed, where the model was given something else.
fn typed(stored: &Json, left_out: &mut Report) -> String {
    let mut parts = spoken_parts(stored.get("content"), left_out);
    let shown = text_parts(stored.get("displayContent"));
    if !shown.is_empty() && shown != parts {
        left_out.skip(INJECTED);
        parts = shown;
    }
    parts.retain(|part| not_typed(part).inspect(|reason| left_out.skip(reason)).is_none());
    let text = parts.concat();
    match text.split_once(REFERENCED_FILES) {
        Some((typed, _)) => {
            left_out.skip(INJECTED);
            typed.trim_end().to_owned()
        }
        None => text,
    }
}
