//! Giving each message of a read to at most one of the lane's attempts.

use std::collections::HashMap;

use super::{ByText, Ledger, LedgerEntry, Purpose};
use crate::{Boundary, Cause, Grade, Key, Message, Observation, Reason, TextForm, route::Route};

/// What a read shows of one attempt's message.
#[derive(Clone, Debug)]
pub(crate) enum Match<'a> {
    Found(Found<'a>),
    /// A message looks right, but may still vanish.
    Provisional,
    /// It was seen before, and this read does not have it.
    Gone,
    Missing(Cause),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Found<'a> {
    pub message: &'a Message,
    /// The indexes of the turn, and of the message within it.
    pub place: (usize, usize),
    pub grade: Grade,
    /// Its edges may differ from the request's.
    pub host_trims: bool,
}

/// Whose each message of a read is.
pub(crate) struct Assignment<'a> {
    ledger: &'a Ledger,
    observation: &'a Observation,
    reader: &'a Route,
    /// The messages that someone said to the model, in order.
    requests: Vec<Request<'a>>,
    /// Where each message stands among all that were read, by its id.
    positions: HashMap<&'a str, usize>,
    /// One for each entry of the ledger.
    matches: Vec<Match<'a>>,
}

struct Request<'a> {
    message: &'a Message,
    place: (usize, usize),
    position: usize,
    /// An index into the ledger.
    owner: Option<usize>,
}

impl Ledger {
    /// Ids are the better evidence, so they are matched first, and text only among what is left.
    pub fn assign<'a>(&'a self, observation: &'a Observation, reader: &'a Route) -> Assignment<'a> {
        let mut assignment = Assignment::unowned(self, observation, reader);
        let by_id: Vec<_> = (0..self.entries.len()).map(|at| assignment.by_id(at)).collect();
        for (at, found) in by_id.into_iter().enumerate() {
            let found = found.unwrap_or_else(|| assignment.by_text(at));
            assignment.matches.push(found);
        }
        assignment
    }
}

impl<'a> Assignment<'a> {
    /// Of the newest attempt of that exchange.
    pub fn match_of(&self, key: &Key) -> Match<'a> {
        let missing = Match::Missing(Reason::RequestNotSeen.into());
        self.index_of(key).map_or(missing, |at| self.matches[at].clone())
    }

    /// The steer of ours that `message` is.
    pub fn steer_of(&self, message: &Message) -> Option<&'a LedgerEntry> {
        let request = self.requests.iter().find(|request| request.message.id == message.id)?;
        let owner = &self.ledger.entries[request.owner?];
        matches!(owner.purpose, Purpose::Steer(_)).then_some(owner)
    }

    /// The messages that have the text of that attempt, and that their ids show to be another's.
    pub fn twins_of(&self, key: &Key) -> Vec<&'a Message> {
        self.index_of(key).map_or_else(Vec::new, |at| self.twins(&self.ledger.entries[at]))
    }

    fn index_of(&self, key: &Key) -> Option<usize> {
        self.ledger.entries.iter().rposition(|entry| entry.key == *key)
    }

    fn unowned(ledger: &'a Ledger, observation: &'a Observation, reader: &'a Route) -> Self {
        let (mut requests, mut positions) = (Vec::new(), HashMap::new());
        let turns = observation.turns.iter().enumerate();
        let messages = turns.flat_map(|(turn, it)| {
            it.messages.iter().enumerate().map(move |(index, message)| ((turn, index), message))
        });
        for (position, (place, message)) in messages.enumerate() {
            positions.insert(message.id.as_str(), position);
            if message.is_request() {
                requests.push(Request { message, place, position, owner: None });
            }
        }
        Self { ledger, observation, reader, requests, positions, matches: Vec::new() }
    }

    fn twins(&self, entry: &LedgerEntry) -> Vec<&'a Message> {
        let is_proven = entry.seen.as_ref().is_some_and(|seen| seen.by_id);
        if is_proven || !entry.stores_id || !self.reader.stores_attempt_id {
            return Vec::new();
        }
        let messages = self.requests.iter().map(|request| request.message);
        messages.filter(|it| !is_labelled(it, entry) && entry.request.fits(it, true)).collect()
    }

    /// Goes by the id of the message that was seen before, or else by the attempt's stored id.
    /// `None` leaves the attempt to its text.
    fn by_id(&mut self, at: usize) -> Option<Match<'a>> {
        let entry = &self.ledger.entries[at];
        let is_twin = |id: &String| self.twins(entry).iter().any(|twin| twin.id == *id);
        if let Some(seen) = entry.seen.as_ref().filter(|seen| !is_twin(&seen.message_id)) {
            let shown = self.requests.iter().position(|it| it.message.id == seen.message_id);
            let found = shown.map(|request| self.give(request, at, seen.by_id));
            return Some(match found {
                Some(found) if entry.request.fits(found.message, found.host_trims) => {
                    Match::Found(found)
                }
                Some(found) if found.message.cut_off => Match::Missing(Reason::ReadCutOff.into()),
                _ if self.observation.cut_off => Match::Missing(Reason::ReadCutOff.into()),
                _ => Match::Gone,
            });
        }
        let labelled = self.select(|request| is_labelled(request.message, entry));
        let shows_ids = entry.stores_id && self.reader.stores_attempt_id;
        (shows_ids || !labelled.is_empty()).then(|| self.only(&labelled, at, true))
    }

    fn by_text(&mut self, at: usize) -> Match<'a> {
        let entry = &self.ledger.entries[at];
        if let (ByText::Never(cause), Purpose::Adopted) = (&entry.by_text, &entry.purpose) {
            return Match::Missing(cause.clone());
        }
        // What was left out could be a second candidate.
        if self.observation.cut_off || self.requests.iter().any(|it| it.message.cut_off) {
            return Match::Missing(Reason::ReadCutOff.into());
        }
        let mut candidates = self.within_reach(at);
        let host_trims = self.host_trims(entry);
        candidates
            .retain(|request| entry.request.fits(self.requests[*request].message, host_trims));

        // A rival's boundary beyond this one's shows that this one's came from a stale read.
        let mut rivals = self.ledger.rivals_among(&self.ledger.entries[..at], &entry.request);
        let start = self.position(entry.boundary.as_ref());
        let is_rivalled = entry.is_own() && rivals.any(|it| self.position(Some(it)) > start);
        let other_reader = entry.text_reader.as_ref().filter(|it| **it != self.reader.carrier);
        match (candidates.len(), &entry.by_text, other_reader) {
            (1, ..) if is_rivalled => Match::Missing(Reason::RivalClaimant.into()),
            (1, ByText::Never(cause), _) => Match::Missing(cause.clone()),
            (1, _, Some(other)) => Match::Missing(Reason::BoundaryNotSeen.because(format!(
                "a message has the request's text, but only carrier {other} saw the conversation \
                 end before the attempt, so only it can tell that message from an older one"
            ))),
            _ => self.only(&candidates, at, false),
        }
    }

    /// The requests that stand where the message of an unseen attempt can: after its boundary and
    /// the messages of earlier attempts, and before whatever a later attempt may have sent.
    fn within_reach(&self, at: usize) -> Vec<usize> {
        let (entry, later) = (&self.ledger.entries[at], &self.ledger.entries[at + 1..]);
        let start = self.position(entry.boundary.as_ref());
        if !entry.is_own() {
            // Its sender may be another exchange of this lane, whose message it then shares.
            return self.select(|request| Some(request.position) > start);
        }
        // The attempts since this one are no longer all known, so neither are their messages.
        if later.iter().any(LedgerEntry::opened_a_turn) || !self.ledger.is_whole_after(Some(entry))
        {
            return Vec::new();
        }
        let owned = self.requests.iter().filter_map(|it| Some((it.owner?, it.position)));
        let (earlier_owned, later_owned): (Vec<_>, Vec<_>) = owned.partition(|it| it.0 < at);
        let after = earlier_owned.iter().map(|it| it.1).max().max(start);
        let before = later_owned.iter().filter(|it| self.ledger.entries[it.0].is_own());
        let before = before.map(|it| it.1).min().unwrap_or(usize::MAX);
        let alike = later.iter().filter(|it| it.is_own() && it.request.resembles(&entry.request));
        let up_to = alike.map(|it| self.position(it.boundary.as_ref())).min();

        let mut reach = self.select(|request| {
            let position = Some(request.position);
            after < position && request.position < before && up_to.is_none_or(|it| position <= it)
        });
        reach.truncate(if entry.by_text == ByText::Next { 1 } else { usize::MAX });
        reach.retain(|request| self.requests[*request].owner.is_none());
        reach
    }

    /// Two candidates are no match.
    fn only(&mut self, candidates: &[usize], at: usize, by_id: bool) -> Match<'a> {
        let found = match *candidates {
            [] => return Match::Missing(Reason::RequestNotSeen.into()),
            [request] => self.give(request, at, by_id),
            _ => return Match::Missing(Reason::RequestAmbiguous.into()),
        };
        if found.message.cut_off {
            Match::Missing(Reason::ReadCutOff.into())
        } else if !self.ledger.entries[at].request.fits(found.message, found.host_trims) {
            Match::Missing(Reason::RequestAltered.into())
        } else if found.message.provisional {
            Match::Provisional
        } else {
            Match::Found(found)
        }
    }

    fn give(&mut self, request: usize, at: usize, by_id: bool) -> Found<'a> {
        let host_trims = self.host_trims(&self.ledger.entries[at]);
        let Request { message, place, owner, .. } = &mut self.requests[request];
        owner.get_or_insert(at);
        let grade = match message.form {
            _ if by_id => Grade::ClientId,
            TextForm::Source => Grade::ExactText,
            TextForm::RenderedPlain | TextForm::RenderedMarkdown => Grade::RenderedText,
        };
        Found { message, place: *place, grade, host_trims }
    }

    /// An adopted request's sender is unknown, so the reader speaks for the host.
    fn host_trims(&self, entry: &LedgerEntry) -> bool {
        entry.host_trims || (!entry.is_own() && self.reader.trims_edges)
    }

    /// `None` for a boundary that the read does not show, which counts as before all that it does.
    fn position(&self, boundary: Option<&Boundary>) -> Option<usize> {
        self.positions.get(boundary?.id()).copied()
    }

    fn select(&self, wanted: impl Fn(&Request) -> bool) -> Vec<usize> {
        (0..self.requests.len()).filter(|at| wanted(&self.requests[*at])).collect()
    }
}

fn is_labelled(message: &Message, entry: &LedgerEntry) -> bool {
    message.client_id.as_ref() == Some(&entry.attempt_id)
}
