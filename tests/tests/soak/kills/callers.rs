//! The load: callers that do one thing after another, and repeat any call that fails.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    ops::Range,
    rc::Rc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use relay_sdk::{
    Client, Error, Progress,
    v1::{
        Adoption, AttachedFile, Delivery, Exchange, ExchangeState, ResendPolicy,
        StartExchangeRequest, SteerRequest,
    },
};
use relay_tests::{daily::png, wait_until};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    actions::{Action, Work, rounds},
    hosts::{Host, pace},
    judge::{REQUEST, Told},
    rig::Rig,
    tally::Tally,
};

/// Far longer than any work takes.
pub const STUCK: Duration = Duration::from_secs(240);
/// On a slow machine, kills can come faster than a read takes. Work that has lasted this long is
/// left in peace, so that it is [`STUCK`] only if it does not end even then.
const OVERDUE: Duration = Duration::from_secs(60);

pub struct Callers<'a, H> {
    host: &'a H,
    tally: &'a Tally,
    client: Client,
    lanes: usize,
    restores: Rc<RefCell<Vec<Range<SystemTime>>>>,
    stage: usize,
    work: RefCell<Box<dyn Iterator<Item = (usize, Work)>>>,
    random: RefCell<Rng>,
    told: RefCell<Vec<Told>>,
    /// When each caller began its present work, by that work's number.
    begun: RefCell<BTreeMap<usize, Instant>>,
    stopped: Cell<bool>,
    progress: Notify,
}

impl<'a, H: Host> Callers<'a, H> {
    pub fn new(
        host: &'a H,
        rig: &Rig,
        tally: &'a Tally,
        stage: usize,
        work: &[Work],
        mut random: Rng,
    ) -> Self {
        let work = Vec::from_iter(work.iter().copied().filter(|it| H::can(Action::Work(*it))));
        Self {
            host,
            tally,
            client: rig.client.clone(),
            lanes: rig.lanes,
            restores: rig.forgotten.clone(),
            stage,
            work: RefCell::new(Box::new(rounds(&work, random.fork()).enumerate())),
            random: random.into(),
            told: RefCell::default(),
            begun: RefCell::default(),
            stopped: Cell::default(),
            progress: Notify::new(),
        }
    }

    /// Returns when the next exchange ends.
    pub async fn progress(&self) {
        self.progress.notified().await;
    }

    /// Returns once no work is [`OVERDUE`].
    pub async fn caught_up(&self) {
        while self.begun.borrow().values().any(|at| at.elapsed() > OVERDUE) {
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Once an exchange has completed, lets each caller see its work to the end and begin no other.
    pub async fn stop(&self) -> Result<()> {
        let is_completed = |it: &Told| it.ending.state() == ExchangeState::Completed;
        wait_until("an exchange to complete", async || self.told.borrow().iter().any(is_completed))
            .await?;
        self.stopped.set(true);
        Ok(())
    }

    pub fn into_told(self) -> Vec<Told> {
        self.told.into_inner()
    }

    /// Is one caller.
    pub async fn call(&self, lane: usize) -> Result<()> {
        while !self.stopped.get() {
            let (number, work) = self.work.borrow_mut().next().context("no work")?;
            let id = format!("{work:?}-{}-{number}", self.stage);
            self.begun.borrow_mut().insert(number, Instant::now());
            let Ok(done) = timeout(STUCK, self.work(work, H::lane_for(work, lane), &id)).await
            else {
                let newest = self.client.exchanges(Default::default(), 20).await?;
                let open = Vec::from_iter(newest.iter().filter(|it| !it.is_final()));
                bail!("{id} is stuck, among {open:#?}");
            };
            self.begun.borrow_mut().remove(&number);
            if done.with_context(|| format!("in {id}"))? {
                self.tally.count(Action::Work(work));
            }
        }
        Ok(())
    }

    /// False if the host turned a person away, as it does while it is dead.
    async fn work(&self, work: Work, lane: usize, id: &str) -> Result<bool> {
        // A slow answer leaves time for a steer, a cancellation or a person to fall in its turn.
        let pace = match work {
            Work::Ask | Work::Attach | Work::WakeUp => "",
            Work::Steer => pace::UNTIL_STEERED,
            _ => pace::SLOWLY,
        };
        let text = format!("{REQUEST} {id}{pace}");
        let mut request = StartExchangeRequest {
            exchange_id: id.to_owned(),
            binding: lane.to_string(),
            request: text.clone().into(),
            // So that any second copy at the host is a fault.
            resend: ResendPolicy::Never.into(),
            ..Default::default()
        };
        match work {
            Work::Ask | Work::Steer | Work::Cancel => {}
            Work::Attach => {
                request.attachments.push(AttachedFile { name: "a.png".into(), content: png(8, 8)? })
            }
            Work::WakeUp => request.reply_to = ((lane + 1) % self.lanes).to_string(),
            Work::Adopt => {
                let boundary_message_id = self.newest_reply(lane);
                // The other owner may not know whether it has sent.
                let acknowledged = self.host.person(Work::Type, lane, &text).await.is_ok();
                request.adopt =
                    Some(Adoption { boundary_message_id, acknowledged, ..Default::default() });
            }
            Work::Type | Work::Draft | Work::Command => {
                self.a_moment().await;
                let done = self.host.person(work, lane, &format!("echo {id}")).await;
                self.a_moment().await;
                return Ok(done.is_ok());
            }
        }
        let start = async || self.client.start(request.clone()).await;
        if matches!(work, Work::Steer | Work::Cancel) {
            insist(&start).await?;
        }
        let asking = self.see_through(id, &text, start);
        let (ending, ()) = tokio::try_join!(asking, self.meanwhile(work, lane, id, &text))?;
        if work == Work::WakeUp {
            self.wake_up(&ending).await?;
        }
        Ok(true)
    }

    /// What a caller does while it waits for the exchange `id`, whose text is `prompt`.
    async fn meanwhile(&self, work: Work, lane: usize, id: &str, prompt: &str) -> Result<()> {
        match work {
            Work::Steer => self.steer(lane, id, prompt).await,
            Work::Cancel => {
                self.a_moment().await;
                let abandon = self.random.borrow_mut().bool();
                // A restore may have forgotten it.
                found(insist(async || self.client.cancel(id, abandon).await).await).map(drop)
            }
            _ => Ok(()),
        }
    }

    async fn steer(&self, lane: usize, id: &str, prompt: &str) -> Result<()> {
        let (text, steer_id) = (format!("{REQUEST} steer-of-{id}"), format!("steer:{id}"));
        let steer = SteerRequest {
            binding: lane.to_string(),
            key: id.to_owned(),
            request: text.clone().into(),
            ..Default::default()
        };
        let start = async || self.client.steer(steer.clone()).await;
        self.until_not(id, |it| {
            matches!(it.state(), ExchangeState::Queued | ExchangeState::Sending)
        })
        .await?;
        insist(&start).await?;
        // One in four races with the end of the turn.
        if self.random.borrow_mut().u8(..4) > 0 {
            let is_unsent = |it: &Exchange| {
                !it.is_settled() && matches!(it.delivery(), Delivery::Pending | Delivery::Unknown)
            };
            timeout(H::PATIENCE * 8, self.until_not(&steer_id, is_unsent))
                .await
                .unwrap_or(Ok(()))?;
        }
        pace::gate(prompt).open();
        self.see_through(&steer_id, &text, start).await.map(drop)
    }

    /// Returns once the exchange no longer `is` so, or is gone.
    async fn until_not(&self, id: &str, is: fn(&Exchange) -> bool) -> Result<()> {
        while found(insist(async || self.client.exchange(id).await).await)?.as_ref().is_some_and(is)
        {
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Starts an exchange and waits for its end. One that a restore has forgotten is started again
    /// under the same id, as a caller would. One that is gone for any other reason is a loss.
    async fn see_through(
        &self,
        id: &str,
        text: &str,
        start: impl AsyncFn() -> Result<Exchange, Error>,
    ) -> Result<Exchange> {
        loop {
            let restores = self.restores.borrow().len();
            insist(&start).await?;
            if let Some(ending) = self.ending(id, text, restores).await? {
                return Ok(ending);
            }
        }
    }

    /// `None` if there were more than that many `restores`, and one has forgotten the exchange.
    async fn ending(&self, id: &str, text: &str, restores: usize) -> Result<Option<Exchange>> {
        let ending = loop {
            match found(insist(async || self.client.wait(id, None).await).await)? {
                Some(exchange) if exchange.is_final() => break exchange,
                Some(_) => sleep(Duration::from_millis(100)).await,
                None if self.restores.borrow().len() > restores => return Ok(None),
                None => bail!("a loss: {id} was started, and is not found"),
            }
        };
        let lane = ending.binding.parse()?;
        self.host.tidy(lane, &ending).await?;
        let told = Told { lane, text: text.into(), at: SystemTime::now(), ending: ending.clone() };
        self.told.borrow_mut().push(told);
        self.progress.notify_waiters();
        Ok(Some(ending))
    }

    /// Follows the wake-up that `first` owes. A restore may forget it, or rule it out.
    async fn wake_up(&self, first: &Exchange) -> Result<()> {
        let restores = self.restores.borrow().len();
        let wake_up = loop {
            let now = found(insist(async || self.client.exchange(&first.exchange_id).await).await)?;
            match now.and_then(|it| it.wake_up) {
                Some(it) if it == Default::default() => sleep(Duration::from_millis(50)).await,
                Some(it) if it.reason.is_empty() => break it.exchange_id,
                Some(it)
                    if it.reason == "cancelled" && first.state() == ExchangeState::Cancelled =>
                {
                    return Ok(());
                }
                Some(it) if it.reason != "restored" => bail!("a wake-up was withheld: {it:?}"),
                _ if self.restores.borrow().is_empty() => bail!("a wake-up was lost: {first:?}"),
                _ => return Ok(()),
            }
        };
        let evidence = found(insist(async || self.client.evidence(&wake_up).await).await)?;
        let request = evidence.and_then(|it| it.request).unwrap_or_default().content;
        self.ending(&wake_up, &String::from_utf8(request)?, restores).await.map(drop)
    }

    /// A message to look for an adopted request after. Half of the time none is given.
    fn newest_reply(&self, lane: usize) -> Option<String> {
        let told = self.told.borrow();
        let mut earlier = told.iter().rev().filter(|it| it.lane == lane);
        let newest = earlier.find_map(|it| it.ending.remote_assistant_turn_id.clone());
        newest.filter(|_| self.random.borrow_mut().bool())
    }

    async fn a_moment(&self) {
        let moment = self.random.borrow_mut().u64(..H::PATIENCE.as_millis() as u64 / 4);
        sleep(Duration::from_millis(moment)).await;
    }
}

pub async fn insist<T>(call: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    loop {
        match call().await {
            Err(Error::Refused(refusal)) if refusal.retry_after.is_some() => {}
            Err(Error::Unreachable { .. } | Error::Unconfirmed { .. }) => {}
            answer => return answer,
        }
        sleep(Duration::from_millis(20)).await;
    }
}

/// `None` for an exchange that is not there.
pub fn found<T>(answer: Result<T, Error>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
