//! Reading the request's turn: whose messages it holds, and what its answer is.

use serde::{Deserialize, Serialize};

use crate::{Fingerprint, Key, Message, SteerRecord, Turn, TurnEnd};

/// A steer of ours that may be in the conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SteerClaim {
    pub key: Key,
    pub attempt_id: String,
    pub request: Fingerprint,
    pub stores_id: bool,
    pub message_id: Option<String>,
}

/// The request's turn, followed through any restart that our own steers caused.
pub(crate) struct Reading<'a> {
    /// The turn in which the reply stands, or will.
    pub turn: &'a Turn,
    pub is_last_turn: bool,
    pub answer: Option<&'a Message>,
    pub interleaved: bool,
    pub steers: Vec<SteerRecord>,
}

/// Tells our steers from strangers' messages. Each claim accounts for one message.
struct Claims<'a> {
    known: &'a [SteerRecord],
    open: Vec<&'a SteerClaim>,
    shows_ids: bool,
    found: Vec<SteerRecord>,
}

impl Claims<'_> {
    fn take(&mut self, message: &Message) -> bool {
        if self.known.iter().any(|steer| steer.message_id == message.id) {
            return true;
        }
        let Some(index) = self.open.iter().position(|claim| match &claim.message_id {
            Some(id) => *id == message.id,
            None if claim.stores_id && self.shows_ids => {
                message.client_id.as_ref() == Some(&claim.attempt_id)
            }
            None => claim.request.fits(message, true),
        }) else {
            return false;
        };
        let SteerClaim { key, request, .. } = self.open.remove(index);
        if !message.provisional {
            let message_id = message.id.clone();
            self.found.push(SteerRecord { key: key.clone(), message_id, request: request.exact });
        }
        true
    }
}

/// `first` holds the request at `index`, and `later` are the turns after it.
pub(crate) fn read<'a>(
    (first, index): (&'a Turn, usize),
    mut later: &'a [Turn],
    known: &[SteerRecord],
    claims: &[SteerClaim],
    shows_ids: bool,
) -> Reading<'a> {
    let open = claims.iter().filter(|claim| known.iter().all(|steer| steer.key != claim.key));
    let mut claims = Claims { known, open: open.collect(), shows_ids, found: Vec::new() };

    // The boundary was taken in an idle conversation, so a turn that holds it is not ours.
    let mut interleaved =
        first.holds_boundary || first.messages.iter().take(index).any(Message::is_request);
    let (mut turn, mut start) = (first, index + 1);
    loop {
        let rest = turn.messages.get(start..).unwrap_or_default();
        for message in rest.iter().filter(|message| message.is_request()) {
            interleaved |= !claims.take(message);
        }
        let answer = rest.iter().rfind(|message| message.is_answer());
        let answer = answer.filter(|message| message.cut_off || !message.text.trim().is_empty());
        let answered = turn.ended() == Some(TurnEnd::Completed) && answer.is_some();

        // Some hosts show a steer as the opening of a new turn, which then carries ours on.
        match later.split_first() {
            Some((next, beyond))
                if !turn.is_provably_over()
                    && next.messages.first().is_some_and(|opening| {
                        opening.is_request()
                            && (opening.generation.is_some() || !answered)
                            && claims.take(opening)
                    }) =>
            {
                (turn, start, later) = (next, 1, beyond);
            }
            _ => {
                let (is_last_turn, steers) = (later.is_empty(), claims.found);
                return Reading { turn, is_last_turn, answer, interleaved, steers };
            }
        }
    }
}
