//! Feeds one lane its events, commits what it decides, and only then lets anything be sent.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use relay_rules::{
    Answer, Call, CallId, Cause, Context, Effects, Event, Exchange, Finished, Key, Lane, Operation,
    State, Target,
};
use relay_storage::{Claim, Commit, Epoch};
use tokio::{
    sync::{oneshot, watch},
    task::{AbortHandle, JoinError, JoinSet},
    time::{Instant, sleep_until},
};
use tracing::Instrument;

use super::{Action, Command, Inbox, perform, unloaded::Unloaded};
use crate::{Core, StoreError, cluster::Hint, now};

type Answered = (CallId, Result<Answer, Cause>);

/// How long a change that nothing depends on may wait for a commit to share. Callers are shown only
/// what is stored, and losing it in a crash is the same as crashing a little earlier.
const LINGER: Duration = Duration::from_millis(100);

struct Runner {
    core: Arc<Core>,
    target: Target,
    epoch: Epoch,
    /// The term of the lease in which the lane was claimed.
    term: u64,
    lane: Lane,
    /// The coordinator's time asleep that the lane has been told of.
    slept: Duration,
    routes: watch::Receiver<()>,
    effects: Effects,
    /// When the changes that linger in `effects` are to be stored.
    store_by: Option<Instant>,
    /// The newest exchange taken from the store.
    loaded: u64,
    depth: Depth,
    calls: JoinSet<Answered>,
    /// Each call that is out, and whether it is a submit.
    out: HashMap<CallId, (AbortHandle, bool)>,
    waiters: Vec<(Key, oneshot::Sender<()>)>,
    uncertain: HashSet<u64>,
}

/// Why a runner has stopped, short of a failure.
enum Stop {
    Done,
    Unloaded(Unloaded, Depth),
}

/// How many exchanges a lane adds to the queue depth, until this is dropped.
struct Depth(Arc<Core>, i64);

/// After a store failure the lane is loaded anew, and so recovers just as from a crash.
pub async fn run(core: Arc<Core>, target: Target, inbox: Arc<Inbox>) {
    loop {
        let asked = inbox.len();
        // Boxed, so that the task of an unloaded lane stays small.
        let outcome = match Box::pin(Runner::claim(&core, &target)).await {
            Ok(mut runner) => Box::pin(runner.run(&inbox, asked)).await,
            // Another coordinator owns it, and is told of whatever was added here.
            Err(StoreError::Superseded) => {
                core.hint(|| Hint::Forwarded);
                inbox.discard(asked);
                if core.lanes.retire(&target, &inbox) { return } else { continue }
            }
            Err(error) => Err(error),
        };
        let goes_on = match outcome {
            Ok(Stop::Done) => false,
            Ok(Stop::Unloaded(lane, _depth)) => {
                core.stopping.run_until_cancelled(lane.wait(&inbox)).await.is_some()
            }
            Err(error) => {
                inbox.discard(usize::MAX);
                Box::pin(core.pause_after(&error)).await
            }
        };
        if !goes_on {
            return;
        }
    }
}

impl Runner {
    async fn claim(core: &Arc<Core>, target: &Target) -> Result<Box<Self>, StoreError> {
        let term = core.store.term()?;
        let Claim { epoch, memory, exchanges, has_forwarded } = core.store.claim(target).await?;
        // Forwarded actions come first, or the lane could send what has been cancelled.
        if has_forwarded {
            core.collect_forwarded().await?;
        }
        let mut runner = Self {
            core: core.clone(),
            target: target.clone(),
            epoch,
            term,
            lane: Lane::new(memory),
            slept: core.sleep.total(now()),
            routes: core.carriers.subscribe(),
            effects: Effects::default(),
            store_by: None,
            loaded: 0,
            depth: Depth(core.clone(), 0),
            calls: JoinSet::new(),
            out: HashMap::new(),
            waiters: Vec::new(),
            uncertain: HashSet::new(),
        };
        runner.load(exchanges);
        Ok(Box::new(runner))
    }

    /// The first `covered` commands came before the store was last read.
    async fn run(&mut self, inbox: &Inbox, mut covered: usize) -> Result<Stop, StoreError> {
        let core = self.core.clone();
        while !core.stopping.is_cancelled() {
            let unloaded = self.unload(inbox);
            self.apply().await?;
            if let Some(unloaded) = unloaded {
                let depth = mem::replace(&mut self.depth, Depth(core, 0));
                return Ok(Stop::Unloaded(unloaded, depth));
            }
            if self.lane.is_empty() && core.lanes.retire(&self.target, inbox) {
                return Ok(Stop::Done);
            }
            let alarm = self.lane.alarm().map(|alarm| alarm.since(now()));
            tokio::select! {
                biased;
                () = core.stopping.cancelled() => {}
                command = inbox.next() => {
                    // What is asked about may have been frozen a moment ago.
                    if covered == 0 {
                        covered = inbox.len() + 1;
                        self.load(core.store.unfinished(&self.target, self.loaded).await?);
                    }
                    covered -= 1;
                    self.carry_out(command);
                }
                Some(joined) = self.calls.join_next() => self.hear(joined)?,
                Ok(()) = self.routes.changed() => self.step(Event::RoutesChanged),
                () = tokio::time::sleep(alarm.unwrap_or_default()), if alarm.is_some() => {
                    self.step(Event::Alarm);
                }
                () = sleep_until(self.store_by.unwrap_or_else(Instant::now)),
                    if self.store_by.is_some() => {}
            }
        }
        self.drain().await.map(|()| Stop::Done)
    }

    /// If the lane can wait outside memory, takes its one call and has the rest stored at once.
    fn unload(&mut self, inbox: &Inbox) -> Option<Unloaded> {
        let [call] = self.effects.calls.as_slice() else { return None };
        if inbox.len() > 0 || !self.waiters.is_empty() {
            return None;
        }
        let unloaded = Unloaded::begin(&self.core, &self.lane, call)?;
        self.effects.calls.clear();
        self.store_by = Some(Instant::now());
        Some(unloaded)
    }

    /// Begins nothing new, but hears out each attempt that is in flight.
    async fn drain(&mut self) -> Result<(), StoreError> {
        self.apply().await?;
        while self.out.values().any(|(_, submit)| *submit) {
            let Some(joined) = self.calls.join_next().await else { break };
            self.out.retain(|_, (_, submit)| *submit);
            self.hear(joined)?;
            self.effects.calls.clear();
            self.apply().await?;
        }
        Ok(())
    }

    fn load(&mut self, mut exchanges: Vec<Exchange>) {
        exchanges.iter_mut().for_each(|exchange| exchange.attempts.shrink_to_fit());
        self.loaded = exchanges.last().map_or(self.loaded, |last| last.sequence);
        self.depth.add(exchanges.len() as i64);
        self.with_context(|lane, context, effects| lane.load(exchanges, context, effects));
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::Load => {}
            Command::Reroute => self.step(Event::RoutesChanged),
            Command::Act(order, done) => {
                let (key, action) = *order;
                self.waiters.push((key.clone(), done));
                match action {
                    Action::Inspect => self.step(Event::Inspect(key)),
                    Action::Cancel { abandon } => self.step(Event::Cancel { key, abandon }),
                    Action::Recover { token } => self.step(Event::Recover { token }),
                }
            }
        }
    }

    fn hear(&mut self, joined: Result<Answered, JoinError>) -> Result<(), StoreError> {
        match joined {
            Ok((id, answer)) if self.out.remove(&id).is_some() => {
                self.step(Event::Answered(id, answer));
            }
            Err(error) if error.is_panic() => return Err(StoreError::Failed(error.to_string())),
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, event: Event) {
        self.with_context(|lane, context, effects| lane.step(event, context, effects));
    }

    fn with_context(&mut self, act: impl FnOnce(&mut Lane, &Context, &mut Effects)) {
        let (core, now) = (&self.core, now());
        let slept = core.sleep.total(now);
        if slept > self.slept {
            self.lane.skip(slept.saturating_sub(mem::replace(&mut self.slept, slept)), now);
        }
        let routes = &core.carriers.routes(&self.target);
        let (grace, store, restored) = (core.grace, core.store.id(), core.store.restored());
        let ledger_capacity = relay_rules::limits::LEDGER_ENTRIES;
        let context = Context { now, grace, store, restored, routes, ledger_capacity };
        act(&mut self.lane, &context, &mut self.effects);
    }

    async fn apply(&mut self) -> Result<(), StoreError> {
        // The epoch guards the sends. This keeps a former owner from disturbing the new one's hold.
        if self.core.store.term()? != self.term {
            return Err(StoreError::Superseded);
        }
        for id in mem::take(&mut self.effects.dropped) {
            self.out.remove(&id).inspect(|(call, _)| call.abort());
        }
        let (submits, harmless): (Vec<_>, _) = mem::take(&mut self.effects.calls)
            .into_iter()
            .partition(|call| matches!(call.operation, Operation::Submit(_)));
        harmless.into_iter().for_each(|call| self.spawn(call));
        if submits.is_empty() && self.may_linger() {
            return Ok(());
        }

        self.store_by = None;
        let effects = mem::take(&mut self.effects);
        // Boxed, as a lane's task is as large as its largest step for all the time that it waits.
        Box::pin(self.commit(effects)).await?;

        submits.into_iter().for_each(|call| self.spawn(call));
        let served = |(key, _): &mut (Key, _)| !self.lane.is_working_on(key);
        for (_, done) in self.waiters.extract_if(.., served) {
            let _ = done.send(());
        }
        Ok(())
    }

    fn may_linger(&mut self) -> bool {
        let Effects { changed, finished, .. } = &self.effects;
        let now = Instant::now();
        // A stop, or a request to cancel, must hold even if the crash comes the next moment.
        let routine = |it: &Exchange| it.stop.is_none() && !it.cancelling;
        !changed.is_empty()
            && changed.iter().all(routine)
            && finished.is_empty()
            && self.waiters.is_empty()
            && !self.core.stopping.is_cancelled()
            && now < *self.store_by.get_or_insert(now + LINGER)
    }

    async fn commit(&mut self, effects: Effects) -> Result<(), StoreError> {
        let Effects { changed, finished, memory_changed, .. } = effects;
        if changed.is_empty() && finished.is_empty() && !memory_changed {
            return Ok(());
        }
        for exchange in &changed {
            if exchange.state() != State::Uncertain {
                self.uncertain.remove(&exchange.sequence);
            } else if self.uncertain.insert(exchange.sequence) {
                self.core.report(exchange);
            }
        }
        for Finished { exchange, .. } in &finished {
            self.uncertain.remove(&exchange.sequence);
        }
        self.depth.add(-(finished.len() as i64));
        let memory = memory_changed.then(|| self.lane.memory().clone());
        let (target, epoch) = (self.target.clone(), self.epoch);
        let commit = Commit { target, epoch, memory, exchanges: changed, texts: Vec::new() };
        self.core.store_step(commit, finished).await
    }

    fn spawn(&mut self, call: Call) {
        let Some(exchange) = self.lane.exchange(&call.key) else { return };
        let (id, submit) = (call.id, matches!(call.operation, Operation::Submit(_)));
        let span = perform::span_of(exchange, &call);
        let performing = perform::perform(self.core.clone(), exchange, call);
        let handle = self.calls.spawn(async move { (id, performing.await) }.instrument(span));
        self.out.insert(id, (handle, submit));
    }
}

impl Depth {
    fn add(&mut self, change: i64) {
        self.1 += change;
        self.0.metrics.queue_depth.add(change, &[]);
    }
}

impl Drop for Depth {
    fn drop(&mut self) {
        self.add(-self.1);
    }
}
