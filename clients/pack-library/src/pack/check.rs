//! Compares a pack's quotes with their source as it is now.

use serde::Serialize;

use super::{Excerpt, Pack};
use crate::text::{sha256, utf16_slice};
use crate::{History, Message, SourceKind};

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceStatus {
    Missing,
    Changed,
    Unchanged,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub excerpt_id: String,
    pub label: String,
    pub number: u64,
    pub status: SourceStatus,
    pub reason: &'static str,
}

impl Pack {
    pub fn check(&self, history: &History) -> Vec<Finding> {
        self.excerpts.iter().map(|excerpt| finding(excerpt, history)).collect()
    }
}

fn finding(excerpt: &Excerpt, history: &History) -> Finding {
    let (status, reason) = judge(excerpt, history);
    let (excerpt_id, label) = (excerpt.id.clone(), excerpt.label.clone());
    Finding { excerpt_id, label, number: excerpt.selection_order, status, reason }
}

fn judge(excerpt: &Excerpt, history: &History) -> (SourceStatus, &'static str) {
    use SourceStatus::*;
    let has_id = excerpt.source_item_id.is_some();
    if !has_id && excerpt.source_uri.is_none() && excerpt.source_thread_id.is_none() {
        return (Missing, "the quote has no source id or URI, and equal text alone proves nothing");
    }
    let mut candidates: Vec<_> = history.messages.iter().filter(|it| is_at(excerpt, it)).collect();
    // Context Relay gives a rollout's first rows of a turn to the turn before, or to none.
    if excerpt.source_kind != SourceKind::CodexRollout || candidates.len() > 1 {
        candidates.retain(|message| message.turn_id == excerpt.source_turn_id);
    }
    match candidates[..] {
        [message] if is_same(excerpt, message) && message.hidden => {
            (Unchanged, "the message is the same, though it is not part of the dialogue")
        }
        [message] if is_same(excerpt, message) => (Unchanged, "the message is the same"),
        [_] if has_id => (Changed, "the message's text or role is different now"),
        _ if has_id => (Missing, "the source has no single message with this id"),
        _ => (Missing, "the message has no id, and is not in its old place with its old text"),
    }
}

/// A source without a URI of its own is taken to be the one that the caller says it is.
fn is_at(excerpt: &Excerpt, message: &Message) -> bool {
    (message.source_uri.is_none() || message.source_uri == excerpt.source_uri)
        && message.source_kind == excerpt.source_kind
        && message.thread_id == excerpt.source_thread_id
        && message.message_id == excerpt.source_item_id
        && (message.message_id.is_some() || message.local_id == excerpt.place())
}

fn is_same(excerpt: &Excerpt, message: &Message) -> bool {
    let holds = |text: &String| {
        let words = utf16_slice(text, excerpt.range.start, excerpt.range.end);
        sha256(text) == excerpt.source_hash && words == Some(&excerpt.exact_text)
    };
    message.role == excerpt.role && message.unabridged.iter().chain([&message.text]).any(holds)
}
