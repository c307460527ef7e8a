//! The messages of a conversation that a restored store may have sent and forgotten: those between
//! the backup and the first read after the restore.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{Boundary, Digest, Fingerprint, Observation, Time, limits};

/// It is kept for good, since a forgotten id can be started again at any time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gap {
    /// When the store was restored.
    pub restored: Time,
    /// The order of the lane's first attempt after that.
    pub next_order: u64,
    /// Where the gap begins, until it has been read whole.
    pub unread_from: Option<Boundary>,
    /// The attempt ids that the host stores with its messages, each with a boundary before it.
    pub attempts: Arc<BTreeMap<String, Boundary>>,
    /// The likenesses of the messages that could be ours although they carry no id.
    pub texts: Arc<BTreeSet<Digest>>,
}

/// What the gap says of an exchange that the store knows no attempt for.
pub(super) enum Finding {
    /// This attempt of its own stands after this boundary.
    Sent(String, Boundary),
    SameText,
    Unread,
    Absent,
}

impl Gap {
    /// Takes in a read from `from` on, and returns whether that was the whole of it.
    /// With `by_text`, a message of ours need not carry its id.
    pub(super) fn record(
        &mut self,
        from: &Boundary,
        observation: &Observation,
        by_text: bool,
    ) -> bool {
        let mut whole = observation.boundary_seen && !observation.cut_off;
        let mut boundary = from.clone();
        for message in observation.messages().filter(|message| message.is_request()) {
            if self.attempts.len() + self.texts.len() >= limits::GAP_MESSAGES {
                return false;
            }
            match message.client_id.as_ref().filter(|id| Digest::could_be_short(id)) {
                Some(id) => {
                    let attempts = Arc::make_mut(&mut self.attempts);
                    attempts.entry(id.clone()).or_insert(boundary.clone());
                }
                None if !by_text => {}
                None if message.cut_off => whole = false,
                None => {
                    let likeness = Fingerprint::of(&message.text).likeness();
                    Arc::make_mut(&mut self.texts).insert(likeness);
                }
            }
            if !message.provisional {
                boundary = Boundary::After(message.id.clone());
            }
        }
        whole
    }

    /// `attempt_ids` are all that the exchange can have used, newest first.
    pub(super) fn find(
        &self,
        mut attempt_ids: impl Iterator<Item = String>,
        request: &Fingerprint,
    ) -> Finding {
        let sent = match self.attempts.is_empty() {
            true => None,
            false => attempt_ids.find_map(|id| Some((self.attempts.get(&id)?.clone(), id))),
        };
        match sent {
            Some((boundary, id)) => Finding::Sent(id, boundary),
            None if self.texts.contains(&request.likeness()) => Finding::SameText,
            None if self.unread_from.is_some() => Finding::Unread,
            None => Finding::Absent,
        }
    }

    /// An operator has given up on what kept `request` from being sent.
    pub(super) fn waive(&mut self, request: &Fingerprint) {
        if !Arc::make_mut(&mut self.texts).remove(&request.likeness()) {
            self.unread_from = None;
        }
    }
}
