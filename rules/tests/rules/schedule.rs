//! Checkpoint schedules on a virtual clock.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use relay_rules::{
    Activity, Boundary, Delivery, Exchange, Message, Observation, Reason, Role, Schedule,
    SteerReason, Target, Time, Turn, TurnEnd, Window, limits,
    schedule::{self, Checkpoint, Flight, Phase, Settings, Step},
};

use crate::world::{
    Action::{self, *},
    Mishap, Move, NATIVE, Order, TARGET, Tamper, World,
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
        let target = Target::parse(TARGET).unwrap();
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
        let mut steps_awake = 0;
        loop {
            steps_awake += 1;
            assert!(steps_awake < 100, "it never sleeps: {:?}", self.schedule);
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
                    steps_awake = 0;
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

    /// Makes the look that is due, and no more.
    fn look(&mut self) -> Step {
        let (now, seen) = (self.world.now, self.read(Window::LastTurns(1)).unwrap());
        assert_eq!(self.schedule.next(now), Step::Look);
        self.schedule.looked(Ok(&seen), now);
        self.schedule.next(now)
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

#[test]
fn starting_again_moves_the_next_checkpoint_only_for_new_times_or_after_the_end() {
    for (stopped, interval, due) in [(false, 20, 20), (false, 30, 35), (true, 20, 25)] {
        let every = |minutes: u32| {
            move |it: &mut Settings| {
                (it.interval_min, it.interval_max) = (MINUTE * minutes, MINUTE * minutes);
            }
        };
        let mut schedule = Supervisor::new(every(20)).schedule;
        if stopped {
            schedule.stop();
        }
        schedule.restart(Supervisor::new(every(interval)).schedule.settings, Time(0) + MINUTE * 5);
        assert_eq!((schedule.phase, schedule.next_due), (Phase::Running, Time(0) + MINUTE * due));
    }
}

#[test]
fn only_so_many_corrections_may_wait() {
    let mut supervisor = Supervisor::new(|_| ());
    for key in 0..100 {
        supervisor.correct(&key.to_string());
    }
    let refusal = supervisor.correct("0").schedule.correct("more", "more".into()).unwrap_err();
    assert_eq!(refusal.reason, Reason::LaneFull);
}

#[test]
fn a_schedule_is_done_once_it_has_ended_with_nothing_to_send() {
    let mut supervisor = Supervisor::working(|_| ());
    assert!(!supervisor.schedule.is_done());
    supervisor.correct("a").schedule.stop();
    assert!(!supervisor.schedule.is_done());

    // A routine message that is on its way at the end neither is lost nor revives the schedule.
    let mut supervisor = Supervisor::new(|_| ());
    supervisor.world.thinking_until = Time(0);
    assert!(matches!(supervisor.outage(MINUTE * 21).look(), Step::Send(_)));
    supervisor.schedule.stop();
    assert!(!supervisor.schedule.is_done());
    assert_eq!(supervisor.run(MINUTE * 60).log(), "m");
    assert!(supervisor.schedule.is_done());
}

#[test]
fn aborting_drops_all_that_waits_or_is_on_its_way() {
    let mut supervisor = Supervisor::working(|_| ());
    assert!(matches!(supervisor.correct("a").run(MINUTE).correct("b").look(), Step::Send(_)));
    supervisor.correct("c").schedule.abort(Reason::Restored);
    assert_eq!(supervisor.schedule.next(Time(0) + MINUTE * 60), Step::Done);
    assert_eq!(supervisor.schedule.reason, Some(Reason::Restored));
}

#[test]
fn a_look_that_returns_at_the_end_sends_no_routine_checkpoint() {
    let mut supervisor = Supervisor::working(|_| ());
    let (seen, end) = (supervisor.read(Window::LastTurns(1)).unwrap(), Time(0) + DAY);
    assert_eq!(supervisor.schedule.next(Time(end.0 - 1)), Step::Look);
    supervisor.schedule.looked(Ok(&seen), end);
    assert_eq!(supervisor.schedule.next(end), Step::Done);
}

#[test]
fn a_target_that_waits_for_a_person_holds_an_intent_up() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.activity = Some(Activity::Paused);
    assert_eq!(supervisor.correct("a").look(), Step::Sleep(Time(1_000)));
    assert_eq!(supervisor.schedule.reason, Some(Reason::Paused));
}

#[test]
fn a_worker_that_is_only_writing_its_report_is_left_to_rest() {
    let often = |it: &mut Settings| {
        (it.interval_min, it.interval_max, it.floor) = (MINUTE / 3, MINUTE / 3, Duration::ZERO);
    };
    let mut supervisor = Supervisor::new(often);
    assert_eq!(supervisor.run(MINUTE).log(), "m");
    assert_eq!(supervisor.run(MINUTE / 3).log(), "m s");
    assert_eq!(supervisor.schedule.phase, Phase::Running);
}

#[test]
fn the_newest_fifty_checkpoints_are_kept_under_their_numbers() {
    let mut supervisor = Supervisor::working(|_| ());
    let exchange = supervisor.correct("first").run(Duration::ZERO).world.store[0].clone();
    for key in 0..51 {
        supervisor.correct(&key.to_string()).look();
        supervisor.schedule.landed(Ok(&exchange), Time(0));
    }
    assert!(supervisor.schedule.checkpoints.iter().map(|it| it.number).eq(3..=52));
}

#[test]
fn a_checkpoint_that_is_seen_late_still_gets_its_report() {
    let mut supervisor = Supervisor::working(|_| ());
    supervisor.correct("a").run(MINUTE).mishap = Some(Mishap::DiesBefore);
    let schedule = &mut supervisor.correct("b").run(MINUTE).schedule;
    let (first, id) =
        (schedule.checkpoints[0].clone(), schedule.checkpoints[1].exchange_id.clone());
    let mut exchange = supervisor.world.store[0].clone();
    Arc::make_mut(&mut exchange.frozen).key.id = id;
    exchange.attempts[0].seen.as_mut().unwrap().message_id = "late".into();

    let (schedule, now) = (&mut supervisor.schedule, supervisor.world.now + MINUTE);
    schedule.refresh(&exchange);
    assert_eq!(schedule.checkpoints[0], first);
    assert_eq!(schedule.checkpoints[1].delivery, Delivery::Delivered);
    schedule.checkpoints[0].report_complete = true;
    assert_eq!(schedule.next(now), Step::Report { after: "late".into() });
}

/// A schedule with one checkpoint, made at time 0, and a way to show it what followed that.
fn reporting() -> impl FnMut(&Observation, Time) -> Checkpoint {
    let mut supervisor = Supervisor::working(|_| ());
    let after = supervisor.correct("a").run(MINUTE).schedule.checkpoints[0].message_id.clone();
    move |seen, now| {
        supervisor.schedule.reported(after.as_ref().unwrap(), Ok(seen), now);
        supervisor.schedule.checkpoints[0].clone()
    }
}

fn assistant(bytes: usize) -> Message {
    Message { role: Role::Assistant, text: "x".repeat(bytes), ..Message::default() }
}

fn writing(messages: Vec<Message>) -> Observation {
    let (turns, activity) = (vec![Turn { messages, ..Turn::default() }], Activity::Generating);
    Observation { turns, activity, boundary_seen: true, ..Observation::default() }
}

#[test]
fn a_report_is_cut_at_its_limit_and_says_where() {
    let limit = limits::CHECKPOINT_BYTES;
    let notice = Message { synthetic: true, ..Message::default() };
    for (messages, lines) in [
        (vec![notice, Message { cut_off: true, ..assistant(1) }], &[(1, true)][..]),
        (vec![assistant(limit), assistant(1)], &[(limit, false)]),
        (vec![assistant(1), assistant(limit)], &[(1, false), (limit - 1, true)]),
    ] {
        let report = reporting()(&writing(messages), Time(0)).report;
        assert_eq!(report.iter().map(|it| (it.text.len(), it.cut_off)).collect::<Vec<_>>(), lines);
    }
}

#[test]
fn a_partial_read_leaves_a_report_as_it_is_and_closes_it_only_once_the_next_is_due() {
    let table: [Tamper; 2] = [|seen| seen.boundary_seen = false, |seen| seen.cut_off = true];
    for tamper in table {
        let (mut show, due) = (reporting(), Time(0) + MINUTE * 21);
        let whole = show(&writing(vec![assistant(1)]), Time(0) + DAY);
        assert_eq!((whole.report.len(), whole.report_complete), (1, false));
        let mut partial = writing(Vec::new());
        tamper(&mut partial);
        assert_eq!(show(&partial, due), whole);
        assert_eq!(show(&partial, Time(due.0 + 1)), Checkpoint { report_complete: true, ..whole });
    }
}

#[test]
fn a_pruned_report_stays_away_and_the_text_goes_with_the_last_of_an_ended_schedule() {
    for (is_stopped, until, pruned, keeps_text) in
        [(true, 5, 2, false), (false, 5, 2, true), (true, 4, 2, true), (true, 5, 1, true)]
    {
        let mut supervisor = Supervisor::working(|_| ());
        supervisor.correct("a").run(MINUTE).then(Model(Move::Comment));
        supervisor.correct("b").run(MINUTE).then(Model(Move::Answer)).run(MINUTE);
        let mut schedule = Schedule { created: Time(5), ..supervisor.schedule };
        if is_stopped {
            schedule.stop();
        }
        let ids = Vec::from_iter(schedule.checkpoints.iter().map(|it| it.exchange_id.clone()));
        schedule.prune(&ids[..pruned], Time(until));
        let after = schedule.checkpoints[0].message_id.clone().unwrap();
        schedule.reported(&after, Ok(&writing(vec![assistant(1)])), Time(0));
        let lines = Vec::from_iter(schedule.checkpoints.iter().map(|it| it.report.len()));
        assert_eq!((lines, !schedule.settings.text.is_empty()), (vec![0, 2 - pruned], keeps_text));
    }
}
