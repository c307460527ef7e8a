//! The promises, checked against what the host really has and never against the lane's own view.

use relay_rules::{
    Activity, Answer, Attempt, Boundary, Call, Cause, Delivery, Exchange, Grade, Operation, Reason,
    Resend, State, TurnEnd,
};

use super::{
    Author, Other, World,
    carrier::NAMES,
    host::{Said, Turn},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Promise {
    /// No delivery that the guarantees do not allow.
    Once,
    /// An attempt is stored before its carrier is called.
    Recorded,
    /// One mutation in flight, in the lane's order, to a target seen idle and still at the pin.
    InTurn,
    NoSendAfterStop,
    AllowedCarrier,
    RightBinding,
    NotSentIsTrue,
    OneReceipt,
    /// Once faults end, each exchange is final, says what it cannot prove, or waits behind such.
    Settles,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Judge {
    /// The host's log: the order behind each send that it took.
    pub sends: Vec<usize>,
    /// The orders that were told of a stop.
    stopped: Vec<usize>,
    /// The orders whose newest read showed an idle target.
    saw_idle: Vec<usize>,
    /// Something happened that may rightly cost an exchange its reply.
    pub harmed: bool,
    /// The sends that a restore made the store forget.
    forgotten: Vec<usize>,
    /// The host's version at that restore.
    restored_at: u32,
    /// An operator recovered a lane since, and so took the risk of a second send.
    pub waived: bool,
    pub broken: Option<(Promise, &'static str)>,
}

impl Judge {
    fn require(&mut self, kept: bool, promise: Promise, otherwise: &'static str) {
        if !kept {
            self.broken.get_or_insert((promise, otherwise));
        }
    }

    pub fn sends_of(&self, order: usize) -> usize {
        self.forgotten.iter().chain(&self.sends).filter(|it| **it == order).count()
    }

    /// Those that the store has no excuse to forget.
    fn known_sends_of(&self, order: usize) -> usize {
        self.sends.iter().filter(|it| **it == order).count()
    }

    /// The backup holds the first `known` orders.
    pub(super) fn note_restore(&mut self, known: usize, version: u32) {
        self.forgotten.extend(self.sends.extract_if(.., |order| *order >= known));
        self.stopped.clear();
        self.restored_at = version;
    }
}

impl World {
    pub(super) fn judge_heard(&mut self, call: &Call, answer: &Result<Answer, Cause>) {
        let order = self.index_of(&call.key);
        let obstacle = match answer {
            Ok(Answer::Observed(observation, _)) => {
                self.judge.saw_idle.retain(|it| *it != order);
                self.judge
                    .saw_idle
                    .extend((observation.activity == Activity::Idle).then_some(order));
                &observation.obstacle
            }
            Ok(Answer::Fate(fate)) => &fate.obstacle,
            _ => &None,
        };
        let stops = |cause: &Cause| matches!(cause.reason, Reason::LoginRequired | Reason::Denied);
        self.judge.stopped.extend(obstacle.as_ref().is_some_and(stops).then_some(order));
    }

    pub(super) fn judge_call(&mut self, call: &Call) {
        let index = self.index_of(&call.key);
        let (order, stored, judge) = (&self.orders[index], &self.store[index], &mut self.judge);
        let allowed = match call.operation {
            Operation::Observe { .. } => order.reader,
            Operation::Submit(_) | Operation::Describe => order.sender,
            Operation::Seal { .. } | Operation::Release { .. } => None,
        };
        let allowed = allowed.is_none_or(|at| NAMES[at] == call.carrier);
        judge.require(allowed, Promise::AllowedCarrier, "a carrier that the order rules out");

        let Operation::Submit(attempt) = &call.operation else { return };
        let recorded = stored.attempts.last() == Some(attempt);
        judge.require(recorded, Promise::Recorded, "an attempt that the store lacks");
        let stopped = judge.stopped.contains(&index) || stored.cancelling;
        judge.require(!stopped, Promise::NoSendAfterStop, "an attempt after a stop");
        let in_time = self.now < stored.frozen.send_by;
        judge.require(in_time, Promise::NoSendAfterStop, "an attempt after the send-by time");
        let idle = order.is_steer() || judge.saw_idle.contains(&index);
        judge.require(idle, Promise::InTurn, "a message for a target that was not seen idle");
        let earlier = self.store[..index].iter().filter(|it| !it.is_steer() && !order.is_steer());
        let first = earlier.into_iter().all(|it| it.ending.is_some());
        judge.require(first, Promise::InTurn, "a message that jumped the queue");
    }

    /// The host is about to take a send.
    pub(super) fn judge_send(&mut self, index: usize, attempt: &Attempt) {
        let (order, stored) = (&self.orders[index], &self.store[index]);
        let inherited = order.adoption.as_ref().map_or(0, |it| 1 + it.resends_used as usize);
        let allowed = match self.judge.known_sends_of(index) + inherited {
            _ if stored.restored || self.shows_forgotten_send(index) => false,
            0 => true,
            1 => self.may_resend(index),
            _ => false,
        };
        let pinned = attempt.resend || order.pin.as_ref().is_none_or(|it| *it == self.host.end());
        let open = |order: usize| self.store[order].ending.is_none();
        let mut unseen = self.host.pending.iter().filter(|pending| {
            let running = self.host.running().map(|turn| &turn.id);
            pending.turn.is_none() || pending.turn.as_ref() == running
        });
        // A call that outlived its abandoned exchange is beyond the lane's reach.
        let alone = !open(index) || !unseen.any(|it| it.author.order().is_some_and(open));
        let promised = stored.delivery() == Delivery::NotSent;

        self.judge.require(allowed, Promise::Once, "a send that the guarantees do not allow");
        self.judge.require(pinned, Promise::InTurn, "a send though the pinned boundary had moved");
        self.judge.require(alone, Promise::InTurn, "a send while another was in flight");
        self.judge.require(!promised, Promise::NotSentIsTrue, "a send after not_sent");
        self.judge.sends.push(index);
    }

    /// One that was lost or reverted cannot be found, and so may be made again.
    fn shows_forgotten_send(&self, index: usize) -> bool {
        let mut said = self.host.turns.iter().flat_map(|turn| &turn.said);
        let older = |it: &Said| it.number() <= self.judge.restored_at;
        !self.judge.waived && said.any(|it| it.author.order() == Some(index) && older(it))
    }

    fn may_resend(&self, index: usize) -> bool {
        let order = &self.orders[index];
        let Some(turn) = self.host.turns.last().filter(|_| !order.is_steer()) else { return false };
        let by_policy = match order.resend {
            Resend::Never => false,
            Resend::Once => true,
            Resend::Auto => {
                order.adoption.is_none()
                    && !turn.ran_tools
                    && turn.answer().is_empty()
                    && matches!(turn.end, Some(TurnEnd::Crashed | TurnEnd::Failed))
                    && !turn.fails_for_good
            }
        };
        let ours = turn.said.iter().any(|said| self.passes_for(said, &self.store[index]));
        let understood =
            ![Other::Command, Other::NewText, Other::NewMark].iter().any(|it| turn.holds(*it));
        by_policy && ours && understood && turn.end.is_some() && turn.reply().is_none()
    }

    /// Without an id to go by, a stranger's message with the very same text cannot be told apart.
    fn passes_for(&self, said: &Said, exchange: &Exchange) -> bool {
        let index = exchange.sequence as usize - 1;
        let by_text = exchange.sighting().is_some_and(|seen| seen.grade != Grade::ClientId);
        // The opening message is before the boundary, unless a revert has emptied the conversation.
        let emptied = exchange.current().is_some_and(|it| it.boundary == Some(Boundary::Start));
        let older = said.id == "m1" && exchange.frozen.adoption.is_none() && !emptied;
        let twin = said.author == Author::Stranger && said.text == self.orders[index].text;
        said.author.order() == Some(index) || (by_text && twin && !older)
    }

    pub(super) fn judge_stored(&mut self, exchange: &Exchange, reply: Option<&str>) {
        let index = exchange.sequence as usize - 1;
        let before = &self.store[index];
        let (open, newer) = (before.ending.is_none(), before.revision < exchange.revision);
        self.judge.require(open, Promise::OneReceipt, "a final exchange that changed");
        self.judge.require(newer, Promise::OneReceipt, "a change with no new revision");
        let sent = self.judge.known_sends_of(index) > 0 || self.shows_forgotten_send(index);
        let unsent = exchange.delivery() != Delivery::NotSent || !sent;
        self.judge.require(unsent, Promise::NotSentIsTrue, "not_sent after a send");

        let request = exchange.sighting().and_then(|seen| {
            let turn = self.host.turn_of(&seen.message_id)?;
            Some((turn, turn.find(&seen.message_id)?))
        });
        let ours = request.filter(|(_, said)| self.passes_for(said, exchange));
        let right = ours.is_some() == exchange.sighting().is_some();
        let is_its_reply = || ours.is_some_and(|(turn, said)| self.answers(turn, said, reply));
        let answered = match exchange.state() {
            State::Completed if exchange.is_steer() => ours.is_some(),
            State::Completed => is_its_reply(),
            State::Failed if exchange.standing.reason == Reason::AttachmentNotSeen => {
                is_its_reply()
            }
            _ => {
                reply.is_none()
                    || matches!(
                        exchange.standing.reason,
                        Reason::Interleaved | Reason::UnrecognisedItem
                    )
            }
        };
        self.judge.require(right, Promise::RightBinding, "another's message taken for the request");
        self.judge.require(answered, Promise::RightBinding, "a reply that is not the request's");
    }

    fn answers(&self, turn: &Turn, request: &Said, reply: Option<&str>) -> bool {
        // A stranger's twin also passes for a lost steer, if it comes after that one's boundary.
        let number = |id: &str| id.get(1..).map_or(0, |digits| digits.parse().unwrap());
        let turns = || self.host.turns.iter().chain(&self.host.reverted);
        let lost = self.store.iter().enumerate().filter_map(|(index, steer)| {
            let boundary: u32 = number(steer.current()?.boundary.as_ref()?.id());
            let landed = turns().flat_map(|it| &it.said).any(|it| it.author.order() == Some(index));
            let in_turn = steer.is_steer() && number(&request.id) <= boundary;
            (in_turn && !landed).then_some((self.orders[index].text, boundary))
        });
        let mut lost: Vec<_> = lost.collect();
        let twin_of = |lost: &[(&str, u32)], said: &Said| {
            let passes = |it: &(&str, u32)| it.0 == said.text && it.1 < number(&said.id);
            lost.iter().rposition(passes).filter(|_| said.author == Author::Stranger)
        };
        // On a page, a steer that cut the turn short opens the next one.
        let next = self.host.turns.iter().skip_while(|it| it.id != turn.id).nth(1);
        let restart =
            next.filter(|next| turn.reply().is_none() && twin_of(&lost, &next.said[0]).is_some());
        let mut said = turn.said.iter().chain(restart.iter().flat_map(|next| &next.said));
        let foreign = |said: &Said| match said.author {
            _ if said.id == request.id => false,
            Author::Order { index, .. } => !self.orders[index].is_steer(),
            Author::Stranger => twin_of(&lost, said).map(|at| lost.remove(at)).is_none(),
            Author::Other(Other::Command) => true,
            // The model's answer to it, if it gave one, is not ours.
            Author::Other(Other::Unseen) => {
                let answer = restart.unwrap_or(turn).answer();
                let is_before = |part: &&Said| part.number() < said.number();
                answer.iter().any(is_before) && !answer.iter().all(is_before)
            }
            Author::Commentary | Author::Answer | Author::LastWord | Author::Other(_) => false,
        };
        reply.is_some() && restart.unwrap_or(turn).reply().as_deref() == reply && !said.any(foreign)
    }

    /// Why this is not yet a state to rest in.
    pub(super) fn unsettled(&self) -> Option<&'static str> {
        let is_uncertain = |id: &String| {
            self.store.iter().any(|it| it.key().id == *id && it.state() == State::Uncertain)
        };
        self.store.iter().find_map(|exchange| match exchange.state() {
            State::Completed => None,
            State::Failed if exchange.frozen.send_by <= self.now => None,
            State::Failed if exchange.is_steer() || exchange.frozen.pin.is_some() => None,
            _ if !self.judge.harmed && !exchange.is_steer() && !exchange.restored => {
                let inherited = self.orders.iter().any(|order| order.adoption.is_some());
                (!inherited).then_some("an exchange that lost its reply to a harmless fault")
            }
            State::Failed | State::Cancelled => None,
            State::Uncertain if !exchange.missing_proof().is_empty() => None,
            State::Queued | State::Awaiting
                if exchange.blocked_by.as_ref().is_some_and(is_uncertain) =>
            {
                None
            }
            _ => Some("an exchange that neither ends nor says why"),
        })
    }

    /// Lets the usual things happen until all has come to rest.
    pub fn settle(&mut self) {
        for _ in 0..2_000 {
            let Some(action) = self.usual() else {
                let why = self.unsettled();
                return self.judge.require(
                    why.is_none(),
                    Promise::Settles,
                    why.unwrap_or_default(),
                );
            };
            self.apply(action);
        }
        self.judge.require(false, Promise::Settles, self.unsettled().unwrap_or("no rest"));
    }
}
