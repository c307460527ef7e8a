//! From an attempt to a verdict, by reading alone, and the one case in which to send again.

use std::collections::BTreeSet;

use super::{
    finish::Verdict,
    machine::{Decision, Machine, Read},
    prepare::Plan,
    wait::Wait,
};
use crate::{
    Activity, Attempt, Cause, Digest, ItemClass, Outcome, Reason, Resend, Severity, Sighting,
    State, Time, Turn, TurnEnd, Witness,
    ledger::{Assignment, Found, Ledger, Match},
    limits,
    reply::{self, Joined, Reading},
};

/// How many kinds of unrecognised item, missing proofs and notes of a turn an exchange lists at most.
const FINDINGS: usize = 20;

impl Machine<'_> {
    /// `last_read` is the time of the read before this one. `unanswered` is the turn that that read
    /// showed to have ended without a reply, and is left as this read shows it.
    pub fn follow(
        &mut self,
        read: &Read,
        last_read: Option<Time>,
        unanswered: &mut Option<(String, TurnEnd)>,
    ) -> Decision {
        let (observation, unanswered_before) = (read.observation, unanswered.take());
        let mode = self.exchange.frozen.binding.readiness.check(&read.reader.carrier, observation);
        let stop = mode.err().filter(|cause| cause.reason.severity() == Severity::Stop);
        self.exchange.stop = self.exchange.stop.take().or(observation.stop().cloned()).or(stop);
        self.exchange.blocked_by = None;

        self.learn_stored_id(read);
        let ledger = self.ledger();
        let assignment = ledger.assign(observation, read.reader);
        let (turn, index) = match self.find_request(read, &assignment) {
            Ok(place) => place,
            Err(wait) => return wait.into(),
        };
        self.keep_notes(&observation.turns[turn]);
        if self.exchange.is_steer() {
            return Decision::Finish(Verdict::new(State::Completed, Reason::SteerSeen.into()));
        }

        let (first, later) = (&observation.turns[turn], &observation.turns[turn + 1..]);
        let steer_of = |message: &_| assignment.steer_of(message);
        let reading = reply::read((first, index), later, &self.exchange.steers, steer_of);
        self.keep_findings(&reading);
        let end = match self.proven_end(read, &reading) {
            Ok(end) => end,
            Err(wait) => return wait.into(),
        };
        match reading.flaw() {
            flaw if end == TurnEnd::Completed && !reading.parts.is_empty() => {
                let flaw = flaw.or_else(|| self.exchange.missing_attachments());
                self.answered(read, reading, flaw, last_read)
            }
            Some(cause) => {
                self.note(Some(read), cause.reason.code());
                Decision::fail(cause)
            }
            None => {
                *unanswered = Some((reading.turn.id.clone(), end));
                self.unanswered(read, &reading, &ledger, end, *unanswered == unanswered_before)
            }
        }
    }

    /// Where the request stands: the indexes of its turn, and of the message within it.
    fn find_request(
        &mut self,
        read: &Read,
        assignment: &Assignment,
    ) -> Result<(usize, usize), Wait> {
        let (key, observation) = (self.exchange.key().clone(), read.observation);
        let Some(attempt) = self.exchange.current_mut() else { return Err(Wait::FreshRead) };
        // Once ids have shown a message with our text to be another's, text proves nothing.
        for twin in assignment.twins_of(&key) {
            attempt.rivalled = true;
            attempt.seen.take_if(|seen| seen.message_id == twin.id);
        }
        let attempt = attempt.clone();
        if attempt.boundary.is_some() && !observation.boundary_seen {
            return Err(self.lacks(read, Reason::BoundaryNotSeen.into()));
        }
        let cause = match (assignment.match_of(&key), &attempt.seen) {
            (Match::Found(found), seen) => {
                if seen.is_none() {
                    self.sighted(read, &found);
                }
                self.exchange.record_attachments(&found.message.attachments);
                return Ok(found.place);
            }
            (Match::Provisional, _) if observation.activity == Activity::Generating => {
                return Err(Wait::Turn(Reason::Sending.into()));
            }
            (Match::Provisional, _) => return Err(self.lacks(read, Reason::RequestNotSeen.into())),
            (Match::Gone, Some(seen)) if seen.carrier != read.reader.carrier => {
                Reason::ObservationsDisagree.because(format!(
                    "carrier {} does not show the request as carrier {} did",
                    read.reader.carrier, seen.carrier
                ))
            }
            (Match::Gone, _) => Reason::RequestVanished.into(),
            (Match::Missing(cause), _) => cause,
        };
        Err(self.unseen(read, &attempt, cause))
    }

    fn sighted(&mut self, read: &Read, found: &Found) {
        self.note(Some(read), "request_seen");
        let (request, message) = (&self.exchange.frozen.request, found.message);
        let is_trimmed = request.has_edge_space() && Digest::of(&message.text) != request.exact;
        self.exchange.record_sighting(Sighting {
            message_id: message.id.clone(),
            carrier: read.reader.carrier.clone(),
            grade: found.grade,
            host_trimmed: found.host_trims && is_trimmed,
            frame: message.frame.clone(),
            generation: message.generation,
            attachments: Vec::new(),
        });
        self.progress.watch.proven();
    }

    /// A host may keep a steer back for as long as its turn runs, but no longer. It may keep any
    /// message back for a person to let in, and is then paused although no turn is running.
    fn unseen(&self, read: &Read, attempt: &Attempt, cause: Cause) -> Wait {
        if cause.reason == Reason::RequestNotSeen
            && read.observation.activity == Activity::Paused
            && read.observation.turns.iter().all(|turn| turn.ended().is_some())
        {
            return Wait::Turn(Reason::Paused.into());
        }
        if !self.exchange.is_steer() {
            return self.lacks(read, cause);
        }
        let turn_runs = read.observation.activity != Activity::Idle
            && read.observation.turns.last().is_none_or(|turn| {
                turn.ended().is_none() && attempt.turn.as_ref().is_none_or(|id| *id == turn.id)
            });
        let may_be_kept_back = attempt.outcome() == Some(Outcome::Acknowledged)
            && cause.reason == Reason::RequestNotSeen
            && !self.exchange.lapsed;
        match self.lacks(read, cause) {
            Wait::Proof(cause) if !turn_runs => Wait::LateSteer(cause),
            _ if may_be_kept_back => Wait::Turn(Reason::Sending.into()),
            wait => wait,
        }
    }

    /// The read lacks a proof. Whatever stood in its way is the better explanation.
    fn lacks(&self, read: &Read, cause: Cause) -> Wait {
        let met = self.exchange.current().and_then(|it| it.fate.as_ref()?.obstacle.clone());
        let met = met.filter(|it| it.reason.severity() == Severity::Stop);
        let met = met.filter(|_| cause.reason == Reason::RequestNotSeen);
        Wait::Proof(read.observation.stop().cloned().or(met).unwrap_or(cause))
    }

    /// Records our steers in the turn, what it holds that is not recognised, and what its reader
    /// could not prove.
    fn keep_findings(&mut self, reading: &Reading) {
        self.exchange.steers.extend_from_slice(&reading.steers);
        let unrecognised = reading.items.iter().filter(|item| item.class != ItemClass::Input);
        let kinds: BTreeSet<_> = unrecognised.map(|item| &item.kind).collect();
        self.exchange.unrecognised = kinds.into_iter().take(FINDINGS).cloned().collect();
        self.exchange.unproven =
            reading.turn.missing_proof.iter().take(FINDINGS).cloned().collect();
        self.keep_notes(reading.turn);
    }

    /// A note stays although a later read lacks it, as after a restart of the carrier.
    fn keep_notes(&mut self, turn: &Turn) {
        let kept = &mut self.exchange.turn_notes;
        for note in &turn.notes {
            if kept.len() < FINDINGS && !kept.contains(note) {
                kept.push(note.clone());
            }
        }
    }

    /// How the turn ended, once nothing that is still to come can change what it holds.
    fn proven_end(&self, read: &Read, reading: &Reading) -> Result<TurnEnd, Wait> {
        let end = reading.turn.ended().ok_or_else(|| match read.observation.activity {
            Activity::Generating => Wait::Turn(Reason::Generating.into()),
            Activity::Paused => Wait::Turn(Reason::Paused.into()),
            Activity::Idle | Activity::Unknown => {
                // The carrier may know why, such as a host whose disk is full.
                let obstacle = read.observation.obstacle.as_ref();
                let why = obstacle.filter(|it| it.reason.severity() == Severity::Passing);
                let unproven = Reason::EndUnproven;
                self.lacks(read, why.map_or(unproven.into(), |it| unproven.because(&it.detail)))
            }
        })?;
        match reading.flaw() {
            _ if read.observation.cut_off => Err(self.lacks(read, Reason::ReadCutOff.into())),
            _ if reading.turn.is_provably_over() => Ok(end),
            // On a page, a steer of ours that is about to show may be why the reply stopped.
            _ if self.others.in_flight().is_some() => Err(Wait::Steer),
            // A page may yet replace what it shows, such as a label under a reply being finished.
            Some(cause) if cause.reason == Reason::UnrecognisedItem => Err(self.lacks(read, cause)),
            _ => Ok(end),
        }
    }

    /// The turn completed with answer text. With a `flaw`, that text is kept but not vouched for.
    fn answered(
        &mut self,
        read: &Read,
        reading: Reading,
        flaw: Option<Cause>,
        last_read: Option<Time>,
    ) -> Decision {
        let (now, carrier, parts) = (self.context.now, &read.reader.carrier, &reading.parts);
        let last_id = parts.last().map(|part| part.id.clone()).unwrap_or_default();
        if let Some((other, id)) = &self.exchange.partial_reply
            && other != carrier
            && *id != last_id
        {
            let detail = format!("carriers {other} and {carrier} show different replies");
            return self.lacks(read, Reason::ObservationsDisagree.because(detail)).into();
        }
        if parts.iter().any(|part| part.provisional) {
            return self.lacks(read, Reason::EndUnproven.into()).into();
        }
        if parts.iter().any(|part| part.cut_off) {
            self.exchange.partial_reply = Some((carrier.clone(), last_id));
            return self.lacks(read, Reason::ReadCutOff.into()).into();
        }
        let reply = Joined::of(parts);
        if reply.text.len() > limits::REPLY_BYTES {
            self.note(Some(read), Reason::ReplyTooLarge.code());
            return Decision::fail(Reason::ReplyTooLarge.into());
        }

        let (state, cause) = match flaw {
            Some(cause) => (State::Failed, cause),
            None => (State::Completed, Reason::ReplyBound.into()),
        };
        self.note(Some(read), cause.reason.code());
        Decision::Finish(Verdict {
            state,
            cause,
            reply: Some(reply),
            steers: reading.unsealed_steers,
            unnoticed_since: Some(if read.pushed { now } else { last_read.unwrap_or(now) }),
        })
    }

    /// The turn ended without a reply. `confirmed` says that the read before this one agreed.
    fn unanswered(
        &mut self,
        read: &Read,
        reading: &Reading,
        ledger: &Ledger,
        end: TurnEnd,
        confirmed: bool,
    ) -> Decision {
        let (turn, observation) = (reading.turn, read.observation);
        let reason = match end {
            TurnEnd::Completed => Reason::ReplyMissing,
            TurnEnd::Failed => Reason::TurnFailed,
            TurnEnd::Interrupted => Reason::Interrupted,
            TurnEnd::Crashed => Reason::TurnCrashed,
            TurnEnd::Truncated => Reason::Truncated,
        };
        let cause = match turn.failure.clone().or(observation.stop().cloned()) {
            Some(stop) if stop.reason.severity() == Severity::Stop => {
                self.exchange.stop.get_or_insert(stop.clone());
                stop
            }
            Some(failure) => reason.because(failure.detail),
            None => reason.into(),
        };
        // An agent's tools show a reply late, so its absence there means little.
        if turn.witness == Some(Witness::Agent) {
            return self.lacks(read, cause).into();
        }
        self.note(Some(read), cause.reason.code());
        if !confirmed {
            return Wait::Confirmation.into();
        }
        // A person may yet press Retry on a page, and the reply would then be ours.
        if !turn.is_provably_over() && cause.reason != Reason::ReplyMissing {
            return Wait::Person(cause).into();
        }

        match self.settled(observation, observation.end()) {
            // This read did not move the journal on, so its position is not one to cite.
            Ok(end) if !ledger.has_steered() && self.may_resend(read, reading) => {
                self.send(Plan { resend: true, ..Plan::message(end, read) }, None)
            }
            _ => Decision::fail(cause),
        }
    }

    fn may_resend(&self, read: &Read, reading: &Reading) -> bool {
        let (exchange, frozen) = (&*self.exchange, &*self.exchange.frozen);
        let allowed = match frozen.resend {
            Resend::Never => false,
            Resend::Once => true,
            Resend::Auto => {
                frozen.adoption.is_none()
                    && reading.turn.ran_tools == Some(false)
                    && reading.parts.is_empty()
                    && reading.turn.ended_by_passing_fault()
            }
        };
        let used = exchange.attempts.iter().any(|attempt| attempt.resend && !attempt.is_refused())
            || frozen.adoption.as_ref().is_some_and(|adoption| adoption.resends_used > 0);
        allowed
            && !used
            && exchange.steers.is_empty()
            && reading.items.is_empty()
            && !self.progress.recovering
            && exchange.stop.is_none()
            && self.context.now < frozen.send_by
            && reading.turn.is_provably_over()
            && reading.is_last_turn
            && read.observation.activity == Activity::Idle
    }
}
