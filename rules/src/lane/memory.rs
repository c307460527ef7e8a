//! What a lane must remember of exchanges that have left it.

use serde::{Deserialize, Serialize};

use crate::{Attempt, Boundary, Exchange, Fingerprint, Time, reply::SteerClaim};

const REPLY_TIMES: usize = 32;
const STEERS: usize = 256;
const NEWEST: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    /// No attempt begins before this, as one that was given up on may still land.
    pub(super) quiet_until: Time,
    rivals: Vec<Rival>,
    /// Our steers since the last request of ours opened a turn.
    pub(super) steers: Vec<SteerClaim>,
    /// How long the newest replies took.
    pub(super) reply_millis: Vec<u64>,
    /// The newest request that the lane sent and saw, then those seen since that may be older.
    pub(super) newest: Vec<String>,
}

/// An attempt that was given up on unseen. It counts until a later one of ours is seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Rival {
    request: Fingerprint,
    boundary: Boundary,
}

impl Memory {
    pub(super) fn add_rival(&mut self, exchange: &Exchange) {
        if let Some(Attempt { boundary: Some(boundary), seen: None, .. }) = exchange.current() {
            let request = exchange.frozen.request.clone();
            let rival = Rival { request, boundary: boundary.clone() };
            if !self.rivals.contains(&rival) {
                self.rivals.push(rival);
            }
        }
    }

    /// Where the attempts were made whose message could pass for `request`.
    pub(super) fn rivals_of(&self, request: &Fingerprint) -> Vec<Boundary> {
        let alike = self.rivals.iter().filter(|rival| rival.request.resembles(request));
        alike.map(|rival| rival.boundary.clone()).collect()
    }

    /// Hosts take messages in order, so all that was sent before this one has landed or is lost.
    pub(super) fn add_newest(&mut self, message_id: String) {
        self.newest = vec![message_id];
        self.rivals.clear();
    }

    /// For a message that may stand anywhere: an adopted one, or a lapsed steer.
    pub(super) fn add_seen(&mut self, message_id: String) {
        if self.newest.len() == NEWEST {
            self.newest.remove(1);
        }
        self.newest.push(message_id);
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
