//! What the desktop app's tools return, as an observation.
//!
//! The shapes come from third parties' reports, and pass through a model. So whatever is missing
//! or doubtful is read as "not known", never as "finished".

use relay_proto::carrier::{
    Activity, ItemClass, Message, Observation, Obstacle, ObstacleCode, Role, TextForm, Turn,
    TurnEnd, Witness,
};
use serde_json::Value;

use crate::{
    boundary::drop_through,
    codex::item::{self, Body, Item, Phase},
    conversation_id, unavailable,
};

/// The largest `turnLimit` and `maxOutputCharsPerItem` that `read_thread` takes.
pub(super) const MAX_TURNS: u32 = 10;
pub(super) const MAX_ITEM_CHARS: usize = 20_000;

/// A cut is not always flagged, and may leave room for an ellipsis or a note.
const MAYBE_CUT: usize = MAX_ITEM_CHARS - 200;

/// One answer of `read_thread`.
#[derive(Clone, Debug)]
pub(super) struct ThreadRead {
    target: String,
    activity: Activity,
    /// Oldest first.
    turns: Vec<Turn>,
    /// Older turns exist, or may.
    has_more: bool,
    /// The tool, or Codex after it, left something out.
    truncated: bool,
}

impl ThreadRead {
    pub(super) fn parse(raw: &str, target: &str) -> Result<Self, Obstacle> {
        let unreadable = || unavailable("what the agent reported is not a result of read_thread");
        let json = payload(raw).ok_or_else(unreadable)?;
        let (thread, page) = (&json["thread"], &json["page"]);
        let id = thread["id"].as_str().ok_or_else(unreadable)?;
        if !id.eq_ignore_ascii_case(conversation_id(target)) || thread["kind"] != "chatgpt" {
            let detail = "the agent's read_thread returned another conversation";
            return Err(Obstacle::new(ObstacleCode::IdentityChanged, detail));
        }
        let turns = json["turns"].as_array().filter(|_| page["order"] == "newest_first");
        let turns: Option<Vec<_>> = turns.ok_or_else(unreadable)?.iter().rev().map(turn).collect();
        let turns = turns.ok_or_else(unreadable)?;

        let waits = thread["status"]["activeFlags"].as_array().is_some_and(|f| !f.is_empty());
        let over = turns.last().is_some_and(|turn| turn.end() != TurnEnd::Unspecified);
        let activity = match thread["status"]["type"].as_str() {
            Some("active") if waits => Activity::Paused,
            Some("active") => Activity::Generating,
            _ if json["turns"][0]["status"] == "inProgress" => Activity::Generating,
            Some("idle" | "notLoaded" | "systemError") if over => Activity::Idle,
            _ => Activity::Unspecified,
        };
        let mut read = Self {
            target: target.to_owned(),
            activity,
            turns,
            has_more: page["hasMore"] != false,
            truncated: json["truncated"] == true || page["truncated"] == true || is_shortened(raw),
        };
        // A busy thread's newest turn is not over, whatever its own status says.
        if let Some(newest) = read.turns.last_mut().filter(|_| activity != Activity::Idle) {
            newest.set_end(TurnEnd::Unspecified);
        }
        Ok(read)
    }

    pub(super) fn last(mut self, wanted: u32) -> Observation {
        let wanted = wanted.max(1) as usize;
        let short = self.turns.len() < wanted && self.has_more;
        self.turns.drain(..self.turns.len().saturating_sub(wanted));
        self.observation(false, short)
    }

    pub(super) fn after(mut self, boundary: &str) -> Observation {
        if drop_through(&mut self.turns, boundary) {
            return self.observation(true, false);
        }
        let from_start = boundary.is_empty() && !self.has_more && !self.turns.is_empty();
        let paged = self.has_more;
        self.observation(from_start, paged)
    }

    fn observation(self, boundary_seen: bool, paged: bool) -> Observation {
        // A ChatGPT conversation is never empty and each turn opens with a message, yet the tool
        // is known to return finished turns without their items.
        let hollow = |turn: &Turn| turn.messages.is_empty() && !turn.holds_boundary;
        let empty = self.turns.is_empty() || self.turns.iter().any(hollow);
        Observation {
            identity: self.target,
            mode_evidence: "read_thread shows a ChatGPT conversation, but not its mode".into(),
            activity: self.activity.into(),
            boundary_seen,
            turns: self.turns,
            cut_off: paged || empty || self.truncated,
            ..Observation::default()
        }
    }
}

/// Codex shortens a long result before its model sees it, and may leave valid JSON behind.
fn is_shortened(raw: &str) -> bool {
    let marks = [" tokens truncated", " chars truncated"];
    let mut after = marks.iter().flat_map(|mark| raw.split(mark).skip(1));
    after.any(|rest| {
        ["…", "...", "u2026"].iter().any(|it| rest.trim_start_matches('\\').starts_with(it))
    })
}

/// Whether `send_message_to_thread` returned success for this conversation.
pub(super) fn acknowledges(raw: &str, target: &str) -> bool {
    payload(raw).is_some_and(|json| {
        json["threadId"].as_str().is_some_and(|id| id.eq_ignore_ascii_case(conversation_id(target)))
    })
}

/// The tool's own JSON, whether bare or still inside its MCP result or text blocks.
fn payload(raw: &str) -> Option<Value> {
    let mut json: Value = serde_json::from_str(raw).ok()?;
    if json["isError"] == true {
        return None;
    }
    if json["structuredContent"].is_object() {
        return Some(json["structuredContent"].take());
    }
    match json.as_array().or_else(|| json["content"].as_array()) {
        Some(blocks) => blocks.iter().find_map(|b| serde_json::from_str(b["text"].as_str()?).ok()),
        None => Some(json),
    }
}

fn turn(json: &Value) -> Option<Turn> {
    let (mut messages, mut other_items, mut answered) = (Vec::new(), Vec::new(), false);
    for item in json["items"].as_array()? {
        let kind = item["type"].as_str()?;
        match kind {
            "userMessage" => {
                messages.push(message(item, Role::User)?);
                answered = false;
            }
            "agentMessage" | "plan" => {
                let (phase, doubt) = item::phase(item);
                let (commentary, concludes) = (phase == Phase::Commentary, phase == Phase::Final);
                let said = Message { commentary, concludes, ..message(item, Role::Assistant)? };
                // The status cannot be trusted, so a part that more may follow does not end a turn.
                answered = (concludes || phase == Phase::Unmarked) && !said.text.trim().is_empty();
                messages.push(said);
                other_items.extend(doubt);
            }
            _ => other_items.extend(match Item::from(item.clone()) {
                Item { body: Body::Input { .. }, .. } => Some(item::report(kind, ItemClass::Input)),
                Item { body: Body::Output { .. }, .. } => {
                    Some(item::report(kind, ItemClass::Unspecified))
                }
                Item { report, .. } => report,
            }),
        }
    }
    let end = match json["status"].as_str()? {
        // A turn reads as completed before it has its answer, and as interrupted while it runs.
        "completed" if answered && json["error"].is_null() => TurnEnd::Completed,
        "interrupted" if !json["completedAt"].is_null() => TurnEnd::Interrupted,
        "failed" => TurnEnd::Failed,
        _ => TurnEnd::Unspecified,
    };
    Some(Turn {
        id: json["id"].as_str()?.to_owned(),
        messages,
        other_items,
        end: end.into(),
        witness: Witness::Agent.into(),
        ..Turn::default()
    })
}

fn message(item: &Value, role: Role) -> Option<Message> {
    let body = if role == Role::User { &item["content"] } else { &item["text"] };
    let parts = body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
    let texts: Vec<_> = parts.iter().filter_map(|p| p.as_str().or(p["text"].as_str())).collect();
    let text = texts.join("\n");
    let flagged = parts.iter().chain([item]).any(|part| part["truncated"] == true);
    Some(Message {
        id: item["id"].as_str().filter(|id| !id.is_empty())?.to_owned(),
        role: role.into(),
        form: TextForm::Source.into(),
        cut_off: flagged || text.encode_utf16().count() >= MAYBE_CUT,
        text,
        ..Message::default()
    })
}
