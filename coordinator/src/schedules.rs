//! Runs the checkpoint schedules. Each is an ordinary caller, with all of its state in the store.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_rules::{
    Boundary, Key, Kind, Observation, Reason, Resend, Right, Schedule, Window, route,
    schedule::{self, Flight, Step},
};
use relay_storage::Epoch;
use tokio::sync::Notify;
use tracing::Instrument;

use crate::{
    Core, STORE_RETRY, carriers::Subject, cluster::Hint, intake::Order, lock, notifier::Notifier,
    now, refusal::Result,
};

/// An intent that has not gone out by then is taken back, and judged by a fresh look.
const SEND_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Schedules {
    pub notifier: Notifier<String>,
    running: Mutex<HashMap<String, Arc<Notify>>>,
    /// Held from reading a schedule to storing it.
    editing: tokio::sync::Mutex<()>,
}

/// One step of one schedule.
#[derive(Clone, Copy)]
struct Run<'a> {
    binding: &'a str,
    /// Whoever claims the schedule next makes it void.
    epoch: Epoch,
    /// The step before was this task's own look, so no other coordinator has had its flight.
    after_look: bool,
}

impl Core {
    /// Changes a binding's schedule, or makes one. Nothing is stored if `edit` fails.
    ///
    /// The coordinator that runs the schedule gives its `epoch`, and `edit` is
    /// repeated if another's came first.
    pub(crate) async fn edit_schedule<T>(
        &self,
        binding: &str,
        epoch: Option<Epoch>,
        edit: impl FnOnce(Option<Schedule>) -> Result<(Schedule, T)> + Clone,
    ) -> Result<(Schedule, T)> {
        let _only = self.schedules.editing.lock().await;
        loop {
            let before = self.store.schedule(binding).await?;
            let (mut schedule, output) = edit.clone()(before.clone())?;
            if before.is_none()
                && self.store.binding(binding).await?.is_none_or(|it| it.target != schedule.target)
            {
                return Err(Reason::BindingNotFound.into());
            }
            if before.as_ref() != Some(&schedule) {
                schedule.revision = before.map_or(0, |before| before.revision) + 1;
                if !self.store.advance_schedule(&schedule, epoch).await? {
                    continue;
                }
                self.schedules.notifier.post(&schedule.binding);
                self.hint(|| Hint::Schedule(schedule.binding.clone()));
            }
            return Ok((schedule, output));
        }
    }

    /// Removes a binding with its schedule, which could otherwise outlive the name's meaning.
    pub(crate) async fn unbind(&self, binding: &String) -> Result<()> {
        let _only = self.schedules.editing.lock().await;
        self.store.delete_binding(binding).await?;
        self.schedules.notifier.post(binding);
        self.hint(|| Hint::Binding(binding.clone()));
        Ok(())
    }

    pub(crate) fn wake_schedule(self: &Arc<Self>, binding: &str) {
        let mut running = lock(&self.schedules.running);
        let wake = running.entry(binding.to_owned()).or_insert_with(|| {
            let wake = Arc::new(Notify::new());
            let run = self.clone().run_schedule(binding.to_owned(), wake.clone());
            self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(run));
            wake
        });
        wake.notify_one();
    }

    async fn run_schedule(self: Arc<Self>, binding: String, wake: Arc<Notify>) {
        let mut looked = false;
        loop {
            let pause = match self.advance_schedule(&binding, &mut looked).await {
                Ok(Some(pause)) => pause,
                Err(refusal) if refusal.0.reason != Reason::ScheduleNotFound => STORE_RETRY,
                Ok(None) | Err(_) => {
                    // Under the lock, a start that came in just now is either seen or gets a new task.
                    let mut running = lock(&self.schedules.running);
                    if !std::pin::pin!(wake.notified()).enable() {
                        running.remove(&binding);
                        return;
                    }
                    Duration::ZERO
                }
            };
            if !pause.is_zero() {
                let _ = tokio::time::timeout(pause, wake.notified()).await;
            }
        }
    }

    /// Takes one step, and returns how long to pause after it, or `None` if nothing is left to do.
    async fn advance_schedule(
        self: &Arc<Self>,
        binding: &str,
        looked: &mut bool,
    ) -> Result<Option<Duration>> {
        let after_look = std::mem::take(looked);
        let Some(epoch) = self.store.claim_schedule(binding).await? else { return Ok(None) };
        let run = Run { binding, epoch, after_look };
        let (schedule, step) = self.update(run, |schedule| schedule.next(now())).await?;
        match step {
            Step::Done => return Ok(None),
            Step::Sleep(until) => return Ok(Some(until.since(now()))),
            Step::Send(flight) => {
                let span = tracing::info_span!(parent: None, "checkpoint", binding);
                self.send_checkpoint(run, &schedule, flight).instrument(span).await?;
            }
            Step::Look => {
                self.catch_up(run, &schedule).await?;
                let seen = self.look(&schedule, Window::LastTurns(1)).await?;
                self.update(run, |it| it.looked(seen.as_ref().map_err(|why| *why), now())).await?;
                *looked = true;
            }
            Step::Report { after } => {
                let seen =
                    self.look(&schedule, Window::From(Boundary::After(after.clone()))).await?;
                let seen = seen.as_ref().map_err(|why| *why);
                self.update(run, |it| it.reported(&after, seen, now())).await?;
            }
        }
        Ok(Some(Duration::ZERO))
    }

    async fn update<T>(
        &self,
        run: Run<'_>,
        change: impl FnOnce(&mut Schedule) -> T + Clone,
    ) -> Result<(Schedule, T)> {
        let edit = |schedule: Option<Schedule>| {
            let mut schedule = schedule.ok_or(Reason::ScheduleNotFound)?;
            let output = change(&mut schedule);
            Ok((schedule, output))
        };
        self.edit_schedule(run.binding, Some(run.epoch), edit).await
    }

    async fn look(
        &self,
        schedule: &Schedule,
        window: Window,
    ) -> Result<Result<Observation, Reason>> {
        let binding =
            self.store.binding(&schedule.binding).await?.ok_or(Reason::ScheduleNotFound)?;
        let subject = Subject { target: schedule.target.clone(), ..Subject::of(&binding) };
        let read = self.carriers.read(&subject, &route::readers(&binding, &[])?, &window).await;
        Ok(read.map(|(_, seen)| seen).map_err(|cause| cause.reason))
    }

    /// An uncertain checkpoint may have been seen since.
    async fn catch_up(&self, run: Run<'_>, schedule: &Schedule) -> Result<()> {
        for checkpoint in schedule.checkpoints.iter().filter(|it| it.message_id.is_none()) {
            let key = Key { caller: schedule.caller.clone(), id: checkpoint.exchange_id.clone() };
            let exchange = self.existing(&key).await?;
            self.update(run, |schedule| schedule.refresh(&exchange)).await?;
        }
        Ok(())
    }

    async fn send_checkpoint(
        self: &Arc<Self>,
        run: Run<'_>,
        schedule: &Schedule,
        flight: Flight,
    ) -> Result<()> {
        let binding = &schedule.binding;
        let caller = self.access.caller(&schedule.caller).await?;
        let Some(caller) = caller.filter(|it| it.may(Right::Send, binding)) else {
            return self.update(run, |it| it.abort(Reason::PermissionDenied)).await.map(drop);
        };
        let order = Order {
            id: flight.exchange_id,
            binding: binding.clone(),
            kind: if flight.pin.is_some() { Kind::Message } else { Kind::Steer(flight.reason) },
            request: flight.text.into(),
            attachments: Vec::new(),
            via: Vec::new(),
            pin: flight.pin,
            send_by: flight.at + SEND_WITHIN,
            resend: Resend::Never,
            unless_already_asked: false,
            adoption: None,
            annotations: BTreeMap::new(),
            origin: Default::default(),
        };
        let may_have_rival = self.store.has_other_writers() && !run.after_look;
        let exchange = match self.start(&caller, order).await {
            Ok((exchange, _)) => Ok(self.until(exchange.key(), schedule::has_left).await?),
            Err(refusal) => match refusal.0.reason {
                // It may have been frozen, so the same id must be tried again.
                Reason::StoreUnavailable | Reason::ShuttingDown => return Err(refusal),
                // An earlier owner may be about to freeze it, until that would be too late to send.
                _ if may_have_rival && now() < flight.at + SEND_WITHIN => return Err(refusal),
                reason => Err(reason),
            },
        };
        let landed = exchange.as_ref().map_err(|why| *why);
        self.update(run, |schedule| schedule.landed(landed, now())).await.map(drop)
    }
}
