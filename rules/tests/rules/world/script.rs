//! For tests that put one chosen trouble at one chosen point.

use std::time::Duration;

use relay_rules::{Call, Delivery, Event, Observation, Operation, Reason, State};

use super::{Action, Mishap, Order, World};

/// How an exchange stands, and how many of its sends the host took.
pub type Outcome = (State, Delivery, Reason, usize);
pub type Tamper = fn(&mut Observation);
pub type AtCall = fn(usize) -> Action;

pub const DONE: Outcome = (State::Completed, Delivery::Delivered, Reason::ReplyBound, 1);

/// A world with one ordinary message in it.
pub fn one() -> World {
    World::new([Order::message()])
}

impl World {
    /// Lets the usual things happen until `reached` holds.
    #[track_caller]
    pub fn until(&mut self, reached: impl Fn(&Self) -> bool) -> &mut Self {
        for _ in 0..2_000 {
            if reached(self) {
                return self;
            }
            self.apply(self.usual().unwrap_or(Action::Tick));
        }
        panic!("never reached: {:#?}", self.store);
    }

    /// Until a submit is about to arrive.
    #[track_caller]
    pub fn until_submit(&mut self) -> &mut Self {
        self.until(|world| world.submit_index().is_some())
    }

    /// Until the model is about to answer.
    #[track_caller]
    pub fn until_answer(&mut self) -> &mut Self {
        self.until(|world| matches!(world.usual(), Some(Action::Model(_))))
    }

    pub fn then(&mut self, action: Action) -> &mut Self {
        self.apply(action);
        self
    }

    #[track_caller]
    pub fn at_submit(&mut self, action: impl FnOnce(usize) -> Action) -> &mut Self {
        let at = self.until_submit().submit_index().expect("a submit");
        self.then(action(at))
    }

    #[track_caller]
    pub fn mishap(&mut self, mishap: Mishap) -> &mut Self {
        self.at_submit(|at| Action::Mishap(at, mishap))
    }

    /// The first call's answer and `event` come so close together that one commit serves both.
    pub fn serve_with(&mut self, event: Event) -> &mut Self {
        self.judge.harmed = true;
        let flight = self.flights.remove(0);
        let answered = Event::Answered(flight.call.id, self.perform(&flight, None));
        let effects = self.think(|lane, context, effects| {
            lane.step(answered, context, effects);
            lane.step(event, context, effects);
        });
        self.commit(effects);
        self
    }

    /// Until a call that `is_it` has been made.
    #[track_caller]
    pub fn until_call(&mut self, is_it: fn(&Operation) -> bool) -> &mut Self {
        self.until(|world| world.calls().any(|call| is_it(&call.operation)))
    }

    pub fn tamper(&mut self, carrier: usize, tamper: Tamper) -> &mut Self {
        self.judge.harmed = true;
        self.carriers[carrier].tamper = Some(tamper);
        self
    }

    /// Lets the usual things happen for exactly this long.
    pub fn wait(&mut self, span: Duration) -> &mut Self {
        let end = self.now + span;
        self.until(|world| {
            let resting = matches!(world.usual(), None | Some(Action::Tick));
            resting && world.next_time().is_none_or(|time| end < time)
        });
        self.pass_time(end);
        self
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.flights.iter().filter(|flight| flight.wanted).map(|flight| &flight.call)
    }

    #[track_caller]
    pub fn outcome(&self, order: usize) -> Outcome {
        assert_eq!(self.judge.broken, None, "{:#?}", self.store);
        let exchange = &self.store[order];
        let sends = self.judge.sends_of(order);
        (exchange.state(), exchange.delivery(), exchange.standing.reason, sends)
    }

    /// The outcome once all has come to rest.
    #[track_caller]
    pub fn end(&mut self, order: usize) -> Outcome {
        self.settle();
        self.outcome(order)
    }

    fn submit_index(&self) -> Option<usize> {
        let is_submit = |call: &Call| matches!(call.operation, Operation::Submit(_));
        self.flights.iter().position(|it| it.wanted && it.answer.is_none() && is_submit(&it.call))
    }
}
