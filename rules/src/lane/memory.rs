//! What a lane must remember of exchanges that have left it.

use serde::{Deserialize, Serialize};

use super::gap::Gap;
use crate::{Attempt, Binding, Boundary, Exchange, Fingerprint, Time, reply::SteerClaim};

const REPLY_TIMES: usize = 32;
const RIVALS: usize = 256;
const STEERS: usize = 256;
/// The newest id covers all before it. The others serve where a read does not show that one.
const MESSAGES: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    /// No attempt begins before this, as one that was given up on may still land.
    pub(super) quiet_until: Time,
    rivals: Vec<Rival>,
    /// Our steers since the last request of ours opened a turn.
    pub(super) steers: Vec<SteerClaim>,
    /// How long the newest replies took.
    pub(super) reply_millis: Vec<u64>,
    /// The ids of the last messages that the lane sent and saw.
    sent: Vec<String>,
    /// Likewise of adopted ones and lapsed steers, which may stand anywhere among them.
    found: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) gap: Option<Gap>,
}

/// An attempt that was given up on unseen. It counts until a later one of ours is seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Rival {
    request: Fingerprint,
    boundary: Boundary,
}

impl Memory {
    /// Fixes where the gap of this restore begins, unless that is done. Returns whether it did.
    pub(super) fn open_gap(&mut self, restored: Time, binding: &Binding) -> bool {
        if self.gap.as_ref().is_some_and(|gap| gap.restored == restored) {
            return false;
        }
        // A binding that is newer than the restore may be the second of its conversation.
        let bound_at = binding.readiness.end.clone().filter(|_| binding.readiness.at < restored);
        let known = self.last_sent().or(bound_at).unwrap_or(Boundary::Start);
        let gap = self.gap.get_or_insert_default();
        gap.restored = restored;
        gap.unread_from.get_or_insert(known);
        true
    }

    pub(super) fn add_rival(&mut self, exchange: &Exchange) {
        if let Some(Attempt { boundary: Some(boundary), seen: None, .. }) = exchange.current() {
            let request = exchange.frozen.request.clone();
            let rival = Rival { request, boundary: boundary.clone() };
            if !self.rivals.contains(&rival) {
                push_bounded(&mut self.rivals, rival, RIVALS);
            }
        }
    }

    /// Where the attempts were made whose message could pass for `request`.
    pub(super) fn rivals_of(&self, request: &Fingerprint) -> Vec<Boundary> {
        let alike = self.rivals.iter().filter(|rival| rival.request.resembles(request));
        alike.map(|rival| rival.boundary.clone()).collect()
    }

    /// Hosts take messages in order, so all that was sent before this one has landed or is lost.
    pub(super) fn add_sent(&mut self, message_id: String) {
        push_bounded(&mut self.sent, message_id, MESSAGES);
        self.rivals.clear();
    }

    pub(super) fn add_found(&mut self, message_id: String) {
        push_bounded(&mut self.found, message_id, MESSAGES);
    }

    pub(super) fn last_sent(&self) -> Option<Boundary> {
        self.sent.last().cloned().map(Boundary::After)
    }

    pub(super) fn message_ids(&self) -> Vec<String> {
        self.sent.iter().chain(&self.found).cloned().collect()
    }

    pub(super) fn add_steer(&mut self, claim: SteerClaim) {
        push_bounded(&mut self.steers, claim, STEERS);
    }

    pub(super) fn add_reply_time(&mut self, millis: u64) {
        push_bounded(&mut self.reply_millis, millis, REPLY_TIMES);
    }
}

fn push_bounded<T>(items: &mut Vec<T>, item: T, limit: usize) {
    if items.len() == limit {
        items.remove(0);
    }
    items.push(item);
}
