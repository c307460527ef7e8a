//! What a lane must remember of exchanges that have left it.

use serde::{Deserialize, Serialize};

use crate::{Attempt, Boundary, Exchange, Fingerprint, Observation, Time, reply::SteerClaim};

const REPLY_TIMES: usize = 32;
const STEERS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    /// No attempt begins before this, as one that was given up on may still land.
    pub(super) quiet_until: Time,
    rivals: Vec<Rival>,
    /// Our steers since the last request of ours opened a turn.
    pub(super) steers: Vec<SteerClaim>,
    /// How long the newest replies took.
    pub(super) reply_millis: Vec<u64>,
    /// The newest message that a finished exchange accounts for.
    pub(super) tail: Option<String>,
}

/// An attempt that was given up on unseen.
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

    /// Once the conversation has gone on, a rival has either landed or lost its place.
    pub(super) fn settle_rivals(&mut self, observation: &Observation) {
        let Some(end) = observation.end() else { return };
        let last_request = observation.last_request().map(|message| message.id.as_str());
        self.rivals.retain(|it| it.boundary == end || Some(it.boundary.id()) == last_request);
    }

    pub(super) fn has_rival(&self, request: &Fingerprint) -> bool {
        self.rivals.iter().any(|rival| rival.request.resembles(request))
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
