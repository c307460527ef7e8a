//! Compares a pack's quotes with their source as it is now.

use serde::Serialize;

use super::{Excerpt, Pack};
use crate::text::{sha256, utf16_slice};
use crate::{History, Message};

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
    let mut candidates = history.messages.iter().filter(|message| is_at(excerpt, message));
    match (candidates.next(), candidates.next()) {
        (Some(message), None) if is_same(excerpt, message) => {
            (Unchanged, "the message is the same")
        }
        (Some(_), None) if has_id => (Changed, "the message's text or role is different now"),
        _ if has_id => (Missing, "the source has no single message with this id"),
        _ => (Missing, "the message has no id, and is not in its old place with its old text"),
    }
}

/// A source without a URI of its own is taken to be the one that the caller says it is.
fn is_at(excerpt: &Excerpt, message: &Message) -> bool {
    (message.source_uri.is_none() || message.source_uri == excerpt.source_uri)
        && message.source_kind == excerpt.source_kind
        && message.thread_id == excerpt.source_thread_id
        && message.turn_id == excerpt.source_turn_id
        && message.message_id == excerpt.source_item_id
        && (message.message_id.is_some() || message.local_id == excerpt.source_local_id)
}

fn is_same(excerpt: &Excerpt, message: &Message) -> bool {
    let words = utf16_slice(&message.text, excerpt.range.start, excerpt.range.end);
    message.role == excerpt.role
        && sha256(&message.text) == excerpt.source_hash
        && words == Some(&excerpt.exact_text)
}
