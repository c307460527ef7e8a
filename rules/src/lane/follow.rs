//! From an attempt to a verdict, by reading alone, and the one case in which to send again.

use std::collections::BTreeSet;

use super::{
    driver::{Driver, Read},
    finish::Verdict,
    prepare::Plan,
};
use crate::{
    Activity, Attempt, Cause, Grade, ItemClass, Outcome, Reason, Resend, Severity, Sighting, State,
    Time, TurnEnd, Witness, limits,
    matching::{Search, find_request},
    reply::{self, Joined, Reading},
};

/// How many kinds of unrecognised item, and how many missing proofs, an exchange lists at most.
const FINDINGS: usize = 20;

impl Driver<'_> {
    /// `last_read` is the time of the read before this one.
    pub fn follow(&mut self, read: &Read, last_read: Option<Time>) {
        self.learn_stored_id(read);
        self.unmask_twins(read);
        let Some(attempt) = self.exchange.current().cloned() else { return };
        let observation = read.observation;
        self.exchange.blocked_by = None;
        let dead_before = self.run.dead_turn.take();
        let mode = self.exchange.frozen.binding.readiness.check(&read.reader.carrier, observation);
        let stop = mode.err().filter(|cause| cause.reason.severity() == Severity::Stop);
        self.exchange.stop = self.exchange.stop.take().or(observation.stop().cloned()).or(stop);

        if attempt.boundary.is_some() && !observation.boundary_seen {
            return self.lack(read, Reason::BoundaryNotSeen.into());
        }
        let (turn, index, sighting) =
            match find_request(self.exchange, &attempt, read.reader, observation) {
                Search::Found(turn, index, sighting) => (turn, index, sighting),
                Search::Provisional if observation.activity == Activity::Generating => {
                    return self.await_turn(read, Reason::Sending);
                }
                Search::Provisional => return self.lack(read, Reason::RequestNotSeen.into()),
                Search::Lacking(cause) => return self.unseen(read, &attempt, cause),
            };
        if attempt.seen.is_none() {
            self.sighted(read, &attempt, sighting);
        }
        if self.exchange.is_steer() {
            return self.decide(Verdict::new(State::Completed, Reason::SteerSeen.into()));
        }

        let mut reading = reply::read(
            (&observation.turns[turn], index),
            &observation.turns[turn + 1..],
            &self.exchange.steers,
            &self.memory.steers,
            read.reader.stores_attempt_id,
        );
        self.exchange.steers.append(&mut reading.steers);
        self.keep_findings(&reading);
        let Some(end) = reading.turn.ended() else {
            return match observation.activity {
                Activity::Generating => self.await_turn(read, Reason::Generating),
                Activity::Paused => self.await_turn(read, Reason::Paused),
                Activity::Idle | Activity::Unknown => self.lack(read, Reason::EndUnproven.into()),
            };
        };
        if observation.cut_off {
            return self.lack(read, Reason::ReadCutOff.into());
        }
        // On a page, a steer of ours that is about to show may be why the reply stopped.
        if self.neighbours.in_flight && !reading.turn.is_provably_over() {
            self.stand_behind(Reason::MutationInFlight);
            return self.pause("a steer is in flight");
        }
        // A page may yet replace what it shows, as a label does while the reply is being finished.
        let flaw = flaw(&reading);
        let unknown = flaw.as_ref().filter(|cause| cause.reason == Reason::UnrecognisedItem);
        if let (Some(cause), false) = (unknown, reading.turn.is_provably_over()) {
            return self.lack(read, cause.clone());
        }
        match flaw {
            _ if end == TurnEnd::Completed && !reading.parts.is_empty() => {
                self.answered(read, &reading, flaw, last_read);
            }
            Some(cause) => {
                self.note(read, cause.reason.code());
                self.fail(cause);
            }
            None => {
                let dead = (reading.turn.id.clone(), end);
                self.unanswered(read, &reading, end, dead_before.as_ref() == Some(&dead));
                self.run.dead_turn = Some(dead).filter(|_| self.run.call.is_none());
            }
        }
    }

    /// Records what the turn holds that is not recognised, and what its reader could not prove.
    fn keep_findings(&mut self, reading: &Reading) {
        let unrecognised = reading.items.iter().filter(|item| item.class != ItemClass::Input);
        let kinds: BTreeSet<_> = unrecognised.map(|item| &item.kind).collect();
        self.exchange.unrecognised = kinds.into_iter().take(FINDINGS).cloned().collect();
        self.exchange.unproven =
            reading.turn.missing_proof.iter().take(FINDINGS).cloned().collect();
    }

    /// A reader that shows ids can tell that a message with our text is someone else's. From then
    /// on text proves nothing, whichever carrier reads it.
    fn unmask_twins(&mut self, read: &Read) {
        let frozen = self.exchange.frozen.clone();
        let Some(attempt) = self.exchange.current_mut() else { return };
        let by_id = attempt.seen.as_ref().is_some_and(|seen| seen.grade == Grade::ClientId);
        if by_id || !attempt.stores_id || !read.reader.stores_attempt_id {
            return;
        }
        for message in read.observation.messages().filter(|message| message.is_request()) {
            if message.client_id.as_ref() != Some(&attempt.id) && frozen.request.fits(message, true)
            {
                attempt.rivalled = true;
                attempt.seen.take_if(|seen| seen.message_id == message.id);
            }
        }
    }

    fn sighted(&mut self, read: &Read, attempt: &Attempt, sighting: Sighting) {
        self.note(read, "request_seen");
        if attempt.carrier.is_some() && !self.exchange.lapsed {
            self.memory.add_sent(sighting.message_id.clone());
        } else {
            self.memory.add_found(sighting.message_id.clone());
        }
        if let Some(claim) = self.memory.steers.iter_mut().find(|it| it.attempt_id == attempt.id) {
            claim.message_id = Some(sighting.message_id.clone());
        }
        if let Some(attempt) = self.exchange.current_mut() {
            attempt.seen = Some(sighting);
        }
        self.exchange.standing = Reason::Generating.into();
        (self.exchange.doubt, self.run.lacking_since) = (false, None);
    }

    /// A host may keep a steer back for as long as its turn runs, but no longer.
    fn unseen(&mut self, read: &Read, attempt: &Attempt, cause: Cause) {
        let observation = read.observation;
        if !self.exchange.is_steer() {
            return self.lack(read, cause);
        }
        let running = observation.activity != Activity::Idle
            && observation.turns.last().is_none_or(|turn| {
                turn.ended().is_none() && attempt.turn.as_ref().is_none_or(|id| *id == turn.id)
            });
        let acknowledged = attempt.outcome() == Some(Outcome::Acknowledged);
        if running
            && acknowledged
            && cause.reason == Reason::RequestNotSeen
            && !self.exchange.lapsed
        {
            return self.await_turn(read, Reason::Sending);
        }
        self.lack(read, cause);
        if !running && self.exchange.doubt && !self.exchange.lapsed {
            self.exchange.lapsed = true;
            self.memory.add_rival(self.exchange);
        }
    }

    /// The turn completed with answer text. With a `flaw`, that text is kept but not vouched for.
    fn answered(
        &mut self,
        read: &Read,
        reading: &Reading,
        flaw: Option<Cause>,
        last_read: Option<Time>,
    ) {
        let (now, carrier, parts) = (self.context.now, &read.reader.carrier, &reading.parts);
        let Some(answer) = parts.last() else { return };
        if let Some((other, id)) = &self.exchange.glimpse
            && other != carrier
            && *id != answer.id
        {
            let detail = format!("carriers {other} and {carrier} show different replies");
            return self.lack(read, Reason::ObservationsDisagree.because(detail));
        }
        if parts.iter().any(|part| part.provisional) {
            return self.lack(read, Reason::EndUnproven.into());
        }
        if parts.iter().any(|part| part.cut_off) {
            self.exchange.glimpse = Some((carrier.clone(), answer.id.clone()));
            return self.lack(read, Reason::ReadCutOff.into());
        }
        let reply = Joined::of(parts);
        if reply.text.len() > limits::REPLY_BYTES {
            self.note(read, Reason::ReplyTooLarge.code());
            return self.fail(Reason::ReplyTooLarge.into());
        }

        let (state, cause) = match flaw {
            Some(cause) => (State::Failed, cause),
            None => (State::Completed, Reason::ReplyBound.into()),
        };
        self.note(read, cause.reason.code());
        let unnoticed_since = if read.pushed { now } else { last_read.unwrap_or(now) };
        self.decide(Verdict {
            reply: Some(reply),
            unnoticed_since: Some(unnoticed_since),
            ..Verdict::new(state, cause)
        });
    }

    /// The turn ended without a reply. `confirmed` says that the read before this one agreed.
    fn unanswered(&mut self, read: &Read, reading: &Reading, end: TurnEnd, confirmed: bool) {
        let turn = reading.turn;
        let reason = match end {
            TurnEnd::Completed => Reason::ReplyMissing,
            TurnEnd::Failed => Reason::TurnFailed,
            TurnEnd::Interrupted => Reason::Interrupted,
            TurnEnd::Crashed => Reason::TurnCrashed,
            TurnEnd::Truncated => Reason::Truncated,
        };
        let cause = match turn.failure.clone().or(read.observation.stop().cloned()) {
            Some(stop) if stop.reason.severity() == Severity::Stop => {
                self.exchange.stop.get_or_insert(stop.clone());
                stop
            }
            Some(failure) => reason.because(failure.detail),
            None => reason.into(),
        };
        // An agent's tools show a reply late, so its absence there means little.
        if turn.witness == Some(Witness::Agent) {
            return self.lack(read, cause);
        }
        self.note(read, cause.reason.code());
        if !confirmed {
            return self.confirm();
        }
        // A person may yet press Retry on a page, and the reply would then be ours.
        if !turn.is_provably_over() && cause.reason != Reason::ReplyMissing {
            return self.doubt(read, cause);
        }

        let boundary = self.checked(read, read.observation.end()).ok();
        match boundary.filter(|_| self.may_resend(read, reading)) {
            // This read did not move the journal on, so its position is not one to cite.
            Some(end) => self.send(Plan { resend: true, ..Plan::message(end, read) }, None),
            None => self.fail(cause),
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
        let steered = !exchange.steers.is_empty() || !self.memory.steers.is_empty();
        allowed
            && !used
            && !steered
            && reading.items.is_empty()
            && !self.run.recovering
            && exchange.stop.is_none()
            && self.context.now < frozen.send_by
            && reading.turn.is_provably_over()
            && reading.is_last_turn
            && read.observation.activity == Activity::Idle
    }
}

/// Why the turn's answer, if it has one, cannot be called the whole reply to our request alone.
fn flaw(reading: &Reading) -> Option<Cause> {
    if reading.interleaved {
        return Some(Reason::Interleaved.into());
    }
    reading.unknown_item().map(|item| {
        let kind = &item.kind;
        Reason::UnrecognisedItem.because(format!(
            "the turn holds something that could be answer text or someone's input: {kind}"
        ))
    })
}
