//! Checkpoint schedules on a virtual clock.

use std::time::Duration;

use fastrand::Rng;
use relay_rules::{
    Activity, Boundary, Delivery, Exchange, Observation, Reason, Schedule, SteerReason, Target,
    Time, TurnEnd, Window,
    schedule::{self, Flight, Phase, Settings, Step},
};

use crate::world::{
    Action::{self, *},
    Mishap, Move, NATIVE, Order, TARGET, World,
};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(86_400);

/// A schedule whose intents go through the real lane to the modelled host.
struct Supervisor {
    world: World,
    schedule: Schedule,
    /// What the host took, and when.
    delivered: Vec<(Time, Flight)>,
    /// For the next attempt.
    mishap: Option<Mishap>,
    /// What a read without the lock shows, whatever the host does.
    activity: Option<Activity>,
}

impl Supervisor {
    fn new(adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            text: schedule::DEFAULT_TEXT.into(),
            interval_min: MINUTE * 20,
            interval_max: MINUTE * 21,
            floor: MINUTE * 15,
            keep_prodding: false,
            end: Time(0) + DAY,
        };
        adjust(&mut settings);
        let target = Target::parse(TARGET, None).unwrap();
        let schedule = Schedule::new("b".into(), target, "ann".into(), settings, Time(0));
        let mut world = World::new([]);
        world.thinking_until = Time(u64::MAX);
        Self { world, schedule, delivered: Vec::new(), mishap: None, activity: None }
    }

    fn working(adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut supervisor = Self::new(adjust);
        supervisor.world.apply(Stranger("work"));
        supervisor
    }

    fn read(&self, window: Window) -> Result<Observation, Reason> {
        match self.world.wall {
            Some((_, reason)) => Err(reason),
            None => {
                let seen = self.world.carriers[NATIVE].show(&self.world.host.turns, &window);
                Ok(Observation { activity: self.activity.unwrap_or(seen.activity), ..seen })
            }
        }
    }

    fn run(&mut self, span: Duration) -> &mut Self {
        let end = self.world.now + span;
        loop {
            // Only what is stored survives from one step to the next.
            let stored = serde_json::to_string(&self.schedule).unwrap();
            self.schedule = serde_json::from_str(&stored).unwrap();
            let now = self.world.now;
            match self.schedule.next(now) {
                Step::Look => {
                    let seen = self.read(Window::LastTurns(1));
                    self.schedule.looked(seen.as_ref().map_err(|reason| *reason), now);
                }
                Step::Report { after } => {
                    let seen = self.read(Window::From(Boundary::After(after.clone())));
                    self.schedule.reported(&after, seen.as_ref().map_err(|reason| *reason), now);
                }
                Step::Send(flight) => {
                    assert_eq!(self.schedule.clone().next(now), Step::Send(flight.clone()));
                    let exchange = self.send(flight);
                    self.schedule.landed(Ok(&exchange), self.world.now);
                }
                Step::Sleep(until) if until <= end => {
                    assert!(now < until);
                    self.world.wait(until.since(now));
                }
                Step::Sleep(_) | Step::Done => break,
            }
        }
        self.world.wait(end.since(self.world.now));
        self
    }

    fn send(&mut self, flight: Flight) -> Exchange {
        assert!(self.delivered.iter().all(|(_, it)| it.exchange_id != flight.exchange_id));
        let kind = if flight.pin.is_some() { Order::message() } else { Order::steer() };
        let order = Order { pin: flight.pin.clone(), send_within: MINUTE, ..kind };
        let (index, world) = (self.world.store.len(), &mut self.world);
        world.orders = [&world.orders[..], &[order]].concat().into();
        world.apply(Start);
        if let Some(mishap) = self.mishap.take() {
            world.mishap(mishap);
            // An acknowledged steer is waited for as long as its turn runs.
            if mishap == Mishap::Lost && world.host.running().is_some() {
                world.wait(MINUTE * 5).then(Model(Move::Answer));
            }
        }
        world.until(|world| schedule::has_left(&world.store[index]));
        let exchange = world.store[index].clone();
        if world.outcome(index).3 > 0 {
            self.delivered.push((exchange.attempts[0].at, flight));
        }
        if exchange.doubt {
            world.apply(Cancel(index));
        }
        exchange
    }

    fn then(&mut self, action: Action) -> &mut Self {
        self.world.apply(action);
        self
    }

    fn outage(&mut self, span: Duration) -> &mut Self {
        self.world.wait(span);
        self
    }

    fn correct(&mut self, key: &str) -> &mut Self {
        self.schedule.correct(key, key.into()).unwrap();
        self
    }

    /// `s` for a routine steer, `m` for a routine message, and a correction's own text.
    fn log(&self) -> String {
        let words = self.delivered.iter().map(|(_, flight)| match (flight.reason, &flight.pin) {
            (SteerReason::Corrective, _) => flight.text.as_str(),
            (SteerReason::Checkpoint, None) => "s",
            (SteerReason::Checkpoint, Some(_)) => "m",
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_working_target_is_steered_every_twenty_to_twenty_one_minutes_until_the_end() {
    let mut supervisor = Supervisor::working(|settings| settings.end = Time(0) + DAY / 4);
    supervisor.run(DAY / 3);
    let times: Vec<_> = supervisor.delivered.iter().map(|(at, _)| *at).collect();
    let gaps: Vec<_> = times.windows(2).map(|pair| pair[1].since(pair[0])).collect();
    assert!(gaps.iter().all(|gap| (MINUTE * 20..=MINUTE * 21).contains(gap)), "{gaps:?}");
    assert!(gaps.iter().any(|gap| *gap != gaps[0]), "they are jittered");
    assert_eq!((times.len(), &supervisor.schedule.phase), (17, &Phase::Ended));
    assert!(!supervisor.schedule.is_done(), "the last report is still being written");
    assert!(supervisor.then(Model(Move::Answer)).run(MINUTE).schedule.is_done());
}

#[test]
fn a_day_of_outages_refusals_and_corrections_keeps_every_timing_rule() {
    for seed in 0..3 {
        let (mut rng, mut corrections) = (Rng::with_seed(seed), Vec::new());
        let mut supervisor = Supervisor::working(|_| ());
        while supervisor.world.now < Time(0) + DAY {
            match (rng.u8(..8), supervisor.world.host.running().is_some()) {
                (0, _) => drop(supervisor.then(Crash).outage(MINUTE * rng.u32(..90))),
                (1, _) => supervisor.mishap = Some(Mishap::Refused(Reason::SteerRefused)),
                (2, _) => supervisor.mishap = Some(Mishap::Lost),
                (3, _) if supervisor.schedule.phase != Phase::Ended => {
                    corrections.push(format!("c{}", corrections.len()));
                    supervisor.correct(corrections.last().unwrap());
                }
                (4, true) => drop(supervisor.then(Model(Move::Answer))),
                (5, false) => drop(supervisor.then(Stranger("more work"))),
                _ => {}
            }
            supervisor.run(MINUTE * rng.u32(1..40));
            // A message of ours that was left running would hold the lane all day.
            if supervisor.world.host.running().is_some() && !supervisor.world.lane.is_empty() {
                supervisor.then(Model(Move::Answer)).outage(MINUTE);
            }
        }

        let log = supervisor.log();
        let sent: Vec<_> = log.split(' ').filter(|word| word.starts_with('c')).collect();
        assert_eq!(sent, corrections, "each correction once, in order");
        let routine =
            supervisor.delivered.iter().filter(|it| it.1.reason == SteerReason::Checkpoint);
        let routine: Vec<_> = routine.collect();
        for pair in routine.windows(2).filter(|pair| pair[1].1.pin.is_none()) {
            assert!(pair[1].0.since(pair[0].0) >= MINUTE * 15, "seed {seed}: {pair:?}");
        }
        assert!(routine.len() >= 10 && routine.last().unwrap().0 < Time(0) + DAY, "{log}");
    }
}

#[test]
fn intents_merge_after_an_outage_and_a_correction_goes_first_without_the_floor() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.outage(MINUTE * 200).correct("a").run(MINUTE).correct("b").correct("b").run(MINUTE);
    assert_eq!(supervisor.log(), "a s b");
    let conflict = supervisor.schedule.correct("b", "other".into()).unwrap_err();
    assert_eq!(conflict.reason, Reason::IdConflict);

    supervisor.correct("c").schedule.stop();
    assert_eq!(
        supervisor.schedule.correct("d", "d".into()).unwrap_err().reason,
        Reason::ScheduleNotFound
    );
    assert_eq!(supervisor.run(MINUTE * 60).log(), "a s b c", "stopping drops no correction");
}

#[test]
fn the_floor_holds_a_steer_back_but_not_a_message_to_an_idle_target() {
    let every_minute = |it: &mut Settings| (it.interval_min, it.interval_max) = (MINUTE, MINUTE);
    let mut supervisor = Supervisor::working(every_minute);
    assert_eq!(supervisor.run(MINUTE * 16 - MINUTE / 60).log(), "s");
    assert_eq!(supervisor.run(MINUTE / 60).log(), "s s");
    assert_eq!(supervisor.then(Model(Move::Answer)).run(MINUTE * 2).log(), "s s m");
}

#[test]
fn a_finished_worker_is_prodded_once_until_new_work_appears() {
    for (keep_prodding, log) in [(false, "m"), (true, "m m m")] {
        let mut supervisor = Supervisor::new(|settings| settings.keep_prodding = keep_prodding);
        supervisor.world.thinking_until = Time(0);
        assert_eq!(supervisor.run(MINUTE * 70).log(), log);
        assert_eq!(supervisor.then(Stranger("more")).run(MINUTE * 15).log(), format!("{log} m"));
    }
    let mut supervisor = Supervisor::new(|_| ());
    assert_eq!(supervisor.run(MINUTE * 45).log(), "m s", "the checkpoint set it working again");

    let mut supervisor = Supervisor::new(|_| ());
    supervisor.world.thinking_until = Time(0);
    let settings =
        Settings { keep_prodding: true, ..supervisor.run(MINUTE * 30).schedule.settings.clone() };
    supervisor.schedule.restart(settings, supervisor.world.now);
    assert_eq!(supervisor.run(MINUTE * 12).log(), "m m", "it wakes, and keeps its times");
}

#[test]
fn an_undelivered_intent_is_kept_and_an_uncertain_one_is_not_repeated() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.mishap = Some(Mishap::Refused(Reason::SteerRefused));
    assert_eq!(supervisor.run(MINUTE * 22).log(), "s");
    assert_eq!(supervisor.world.store[0].delivery(), Delivery::NotSent);

    supervisor.mishap = Some(Mishap::DiesBefore);
    assert_eq!(supervisor.correct("a").run(MINUTE * 10).log(), "s");
    assert_eq!(supervisor.schedule.checkpoints[1].delivery, Delivery::Unknown);

    supervisor.world.wall = Some((supervisor.world.now + MINUTE * 3, Reason::LoginRequired));
    assert_eq!(supervisor.correct("b").run(MINUTE).schedule.reason, Some(Reason::LoginRequired));
    assert_eq!(supervisor.run(MINUTE * 4).log(), "s b");
}

#[test]
fn a_report_grows_as_it_arrives_and_ends_at_the_next_request() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.then(Model(Move::Comment)).correct("a").run(MINUTE);
    let report = |supervisor: &Supervisor| {
        let checkpoint = &supervisor.schedule.checkpoints[0];
        (checkpoint.report.iter().map(|line| line.commentary).collect(), checkpoint.report_complete)
    };
    assert_eq!(report(supervisor.then(Model(Move::Comment)).run(MINUTE)), (vec![true], false));
    supervisor.then(Model(Move::Draft)).then(Stranger("hi")).then(Model(Move::Answer));
    assert_eq!(report(supervisor.run(MINUTE)), (vec![true, false], true));
}

#[test]
fn a_worker_that_died_in_mid_turn_is_still_reached_and_its_report_is_closed() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.correct("a").run(MINUTE).then(Model(Move::End(TurnEnd::Crashed)));
    supervisor.activity = Some(Activity::Unknown);
    assert_eq!(supervisor.correct("b").run(MINUTE).log(), "a b");
    supervisor.schedule.stop();
    assert!(!supervisor.run(MINUTE * 19).schedule.is_done());
    assert!(supervisor.run(MINUTE * 3).schedule.is_done());
}

#[test]
fn a_host_that_is_away_does_not_cut_a_report_short() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.correct("a").run(MINUTE).schedule.stop();
    supervisor.outage(MINUTE * 30).then(Model(Move::Answer));
    supervisor.world.wall = Some((supervisor.world.now + MINUTE, Reason::CarrierUnavailable));
    assert!(supervisor.run(MINUTE * 2).schedule.is_done());
    assert_eq!(supervisor.schedule.checkpoints[0].report.len(), 1);
}
