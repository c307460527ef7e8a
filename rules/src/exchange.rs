//! The durable record of one request and its reply.
//!
//! State, delivery and missing proof are not stored but derived from the attempts, so that they
//! cannot disagree with them.

use std::{collections::BTreeMap, sync::Arc};

use strum::{IntoStaticStr, VariantArray};

use crate::{
    Activity, Attachment, Attempt, Binding, Boundary, Cause, Digest, Fate, Fingerprint, Key,
    Observation, Outcome, Reason, Severity, Sighting, Target, TextForm, Time,
    pace::Estimate,
    wake_up::{Links, WakeUp},
};

/// How many observations an exchange lists at most.
const NOTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exchange {
    /// Its place in the store, and so in its lane.
    pub sequence: u64,
    pub revision: u64,
    pub frozen: Arc<Frozen>,
    /// Why it stands where it does.
    pub standing: Cause,
    pub blocked_by: Option<String>,
    pub attempts: Vec<Attempt>,
    pub notes: Vec<Note>,
    pub steers: Vec<SteerRecord>,
    /// The kinds of item in the request's turn that its carrier does not recognise.
    pub unrecognised: Vec<String>,
    /// What that carrier could not establish about the turn.
    pub unproven: Vec<String>,
    /// What any read of that turn said that the caller must be told.
    pub turn_notes: Vec<String>,
    pub waiting: Option<Waiting>,
    /// The outcome cannot be proved.
    pub doubt: bool,
    /// What ended its sending for good.
    pub stop: Option<Cause>,
    /// An unseen steer whose turn is over. It no longer holds the lane.
    pub lapsed: bool,
    /// The store comes from a backup, and more may have happened to it than is recorded here.
    pub restored: bool,
    pub cancelling: bool,
    /// For a steer: the turn that it is meant for, once it has seen one or waited for a steer of one.
    pub turn: Option<String>,
    /// The carrier and the id of a reply of which only a part could be read.
    pub partial_reply: Option<(String, String)>,
    /// The carriers that may hold the target for it.
    pub holders: Vec<String>,
    pub cleanups: Vec<Cleanup>,
    pub ending: Option<Ending>,
    pub receipt: Option<Digest>,
    pub pruned: bool,
    /// Set exactly if it has a conversation to reply to.
    pub wake_up: Option<WakeUp>,
}

/// Everything that is fixed before the first attempt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frozen {
    pub key: Key,
    pub binding: Binding,
    pub kind: Kind,
    pub request: Fingerprint,
    pub attachments: Vec<Attachment>,
    /// The carriers that may read for it; empty for all.
    pub readers: Vec<String>,
    /// The carriers that may send it; empty for all.
    pub senders: Vec<String>,
    pub via: Vec<String>,
    pub pin: Option<Boundary>,
    pub send_by: Time,
    pub resend: Resend,
    /// It gives way to an earlier unfinished exchange of its caller with the same bytes.
    pub unless_already_asked: bool,
    pub adoption: Option<Adoption>,
    pub annotations: BTreeMap<String, String>,
    pub links: Links,
    pub traceparent: String,
    pub created: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Message,
    Steer(SteerReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
pub enum SteerReason {
    Corrective,
    Checkpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
pub enum Resend {
    Auto,
    Once,
    Never,
}

/// Another owner's evidence.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Adoption {
    pub boundary: Option<Boundary>,
    pub acknowledged: bool,
    pub resends_used: u32,
    pub client_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Queued,
    Sending,
    Awaiting,
    Uncertain,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Delivery {
    Pending,
    NotSent,
    Unknown,
    Acknowledged,
    Delivered,
}

/// An observation that decided something.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub carrier: String,
    pub at: Time,
    pub outcome: String,
    pub agent_reported: bool,
}

/// One of our own steers, seen in the request's turn.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SteerRecord {
    pub key: Key,
    pub message_id: String,
    pub request: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Waiting {
    pub observed: Option<(Time, Activity)>,
    pub next_check: Time,
    pub why: String,
    /// Only where the reply has to be polled for.
    pub estimate: Option<Estimate>,
    /// While paused: what the person is being asked.
    pub prompt: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cleanup {
    pub carrier: String,
    pub at: Time,
    pub released: bool,
    pub proof: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ending {
    pub state: State,
    pub at: Time,
    pub reply: Option<Reply>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reply {
    /// The id of its last part.
    pub message_id: String,
    /// The ids of the parts before that one, in order.
    pub earlier_ids: Vec<String>,
    pub digest: Digest,
    pub form: TextForm,
}

impl Frozen {
    /// The digests of all that is sent: the text, and then each attachment.
    pub fn content(&self) -> Vec<Digest> {
        let attached = self.attachments.iter().map(|attachment| attachment.digest);
        [self.request.exact].into_iter().chain(attached).collect()
    }
}

impl State {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

impl Exchange {
    pub fn new(frozen: Frozen) -> Self {
        Self {
            sequence: 0,
            revision: 1,
            wake_up: frozen.links.reply_to.as_ref().map(|_| WakeUp::Owed),
            frozen: Arc::new(frozen),
            standing: Reason::Queued.into(),
            blocked_by: None,
            attempts: Vec::new(),
            notes: Vec::new(),
            steers: Vec::new(),
            unrecognised: Vec::new(),
            unproven: Vec::new(),
            turn_notes: Vec::new(),
            waiting: None,
            doubt: false,
            stop: None,
            lapsed: false,
            restored: false,
            cancelling: false,
            turn: None,
            partial_reply: None,
            holders: Vec::new(),
            cleanups: Vec::new(),
            ending: None,
            receipt: None,
            pruned: false,
        }
    }

    pub fn key(&self) -> &Key {
        &self.frozen.key
    }

    pub fn target(&self) -> &Target {
        &self.frozen.binding.target
    }

    pub fn is_steer(&self) -> bool {
        self.frozen.kind != Kind::Message
    }

    /// Whether starting such a request under this exchange's id is a repeat, and not a conflict.
    pub fn is_repeat(&self, target: &Target, content: &[Digest], steer: bool) -> bool {
        self.target() == target && self.frozen.content() == content && self.is_steer() == steer
    }

    /// The newest attempt that may have reached the host.
    pub fn current(&self) -> Option<&Attempt> {
        self.attempts.iter().rfind(|attempt| !attempt.is_refused())
    }

    pub(crate) fn current_mut(&mut self) -> Option<&mut Attempt> {
        self.attempts.iter_mut().rfind(|attempt| !attempt.is_refused())
    }

    /// The newest message that is known to be the request.
    pub fn sighting(&self) -> Option<&Sighting> {
        self.attempts.iter().rev().find_map(|attempt| attempt.seen.as_ref())
    }

    /// Someone else may have sent it, so it is only looked for.
    pub(crate) fn is_inherited(&self) -> bool {
        self.restored || self.frozen.adoption.is_some()
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        !self.lapsed && self.current().is_some_and(|attempt| attempt.seen.is_none())
    }

    /// When it gives up unsent. One that is only looked for never does.
    pub(crate) fn send_by(&self) -> Time {
        if self.is_inherited() { Time(u64::MAX) } else { self.frozen.send_by }
    }

    /// An exchange that will never send has no business with the host's lock. Nor has a steer
    /// until it has found a running turn, as taking the lock can set one off.
    pub(crate) fn needs_hold(&self) -> bool {
        let is_looking = self.is_steer() && self.turn.is_none();
        let may_send = self.frozen.adoption.is_none() || self.frozen.resend == Resend::Once;
        may_send && !is_looking && !self.lapsed
    }

    pub fn state(&self) -> State {
        match (&self.ending, self.current()) {
            (Some(ending), _) => ending.state,
            (None, None) => State::Queued,
            _ if self.doubt => State::Uncertain,
            (None, Some(Attempt { seen: None, .. })) => State::Sending,
            (None, Some(_)) => State::Awaiting,
        }
    }

    pub fn delivery(&self) -> Delivery {
        match self.current() {
            _ if self.sighting().is_some() => Delivery::Delivered,
            _ if self.is_inherited() => Delivery::Unknown,
            Some(attempt) if attempt.outcome() == Some(Outcome::Acknowledged) => {
                Delivery::Acknowledged
            }
            Some(_) => Delivery::Unknown,
            None if self.ending.is_some() => Delivery::NotSent,
            None => Delivery::Pending,
        }
    }

    pub fn missing_proof(&self) -> Vec<String> {
        let state = self.state();
        let mut missing = Vec::new();
        if state == State::Uncertain || state.is_final() {
            let attempt = self.current();
            if let Some(Attempt { id, carrier: Some(carrier), fate: None, .. }) = attempt {
                missing.push(format!("what carrier {carrier} did with attempt {id}"));
            }
            match attempt.map(|attempt| attempt.seen.is_some()) {
                None if !self.is_inherited() => {}
                None | Some(false) => missing.push("that the request arrived".into()),
                Some(true) if self.standing.reason == Reason::Interleaved => {
                    missing.push("that the answer seen is to this request alone".into());
                }
                Some(true) if self.standing.reason == Reason::UnrecognisedItem => {
                    missing.push("that the answer seen is whole, and to this request alone".into());
                }
                Some(true) if self.standing.reason == Reason::AttachmentNotSeen => {
                    missing.push("that the model was given every attachment".into());
                }
                Some(true) if matches!(state, State::Uncertain | State::Cancelled) => {
                    missing.push("how the request's turn ended, and its whole reply".into());
                }
                Some(true) => {}
            }
            missing.extend_from_slice(&self.unproven);
        }
        let kept = self.cleanups.iter().filter(|cleanup| !cleanup.released);
        missing.extend(kept.map(|it| format!("cleanup by carrier {}: {}", it.carrier, it.proof)));
        missing
    }

    /// The one place where doubt ends: the exchange stands for a reason that is proven.
    pub(crate) fn stand_firm(&mut self, cause: Cause) {
        (self.standing, self.doubt) = (cause, false);
    }

    pub(crate) fn add_attempt(&mut self, attempt: Attempt) {
        // Most exchanges make one, and then wait long.
        self.attempts.reserve_exact(1);
        self.attempts.push(attempt);
        (self.waiting, self.partial_reply, self.blocked_by) = (None, None, None);
        self.stand_firm(Reason::Sending.into());
    }

    /// Writes the fate into the open attempt, and returns that attempt's carrier.
    pub(crate) fn record_fate(&mut self, fate: Fate) -> Option<String> {
        let attempt = self.current_mut().filter(|attempt| attempt.fate.is_none())?;
        let stop = fate.obstacle.clone().filter(|cause| cause.reason.severity() == Severity::Stop);
        attempt.fate = Some(fate);
        let carrier = attempt.carrier.clone();
        if attempt.is_refused() {
            // Whatever had its text was someone else's.
            (attempt.seen, self.lapsed) = (None, false);
            self.stand_firm(self.standing.clone());
        }
        self.stop = self.stop.take().or(stop);
        carrier
    }

    pub(crate) fn record_sighting(&mut self, sighting: Sighting) {
        if let Some(attempt) = self.current_mut() {
            attempt.seen = Some(sighting);
        }
        self.stand_firm(Reason::Generating.into());
    }

    pub(crate) fn add_holder(&mut self, carrier: &str) {
        if !self.holders.iter().any(|holder| holder == carrier) {
            self.holders.push(carrier.to_owned());
        }
    }

    /// Adds to the evidence. A finding that only repeats the one before it adds nothing.
    pub(crate) fn note(&mut self, carrier: &str, seen: &Observation, outcome: &str, at: Time) {
        let last = self.notes.iter().rfind(|note| note.carrier == carrier);
        if last.is_some_and(|note| note.outcome == outcome) {
            return;
        }
        if self.notes.len() == NOTES {
            self.notes.remove(NOTES / 2);
        }
        let (carrier, outcome) = (carrier.to_owned(), outcome.to_owned());
        self.notes.push(Note { carrier, at, outcome, agent_reported: seen.is_agent_reported() });
    }

    /// Readies an unfinished exchange from a backup to be looked for and never sent.
    pub fn restore(&mut self) {
        self.never_send();
        self.revision += 1;
    }

    pub(crate) fn never_send(&mut self) {
        self.restored = true;
        self.stop.get_or_insert(Reason::Restored.into());
    }

    /// Why it is looked for, if nobody vouches that it was ever sent.
    pub(crate) fn unvouched(&self) -> Option<Cause> {
        let attempt = self.current().filter(|it| it.carrier.is_none() && !it.stores_id)?;
        let fate = attempt.fate.as_ref().filter(|_| self.frozen.adoption.is_none())?;
        Some(Reason::Restored.because(&fate.proof))
    }

    /// Drops what the caller wrote. The id and the digests stay.
    pub fn prune(&mut self) {
        let frozen = Arc::make_mut(&mut self.frozen);
        frozen.annotations.clear();
        frozen.attachments.iter_mut().for_each(|attachment| attachment.name.clear());
        frozen.binding.readiness.stated.clear();
        self.pruned = true;
        self.revision += 1;
    }
}
