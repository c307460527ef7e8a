//! Follows each exchange that owes a wake-up, and starts that when it is due.
//!
//! Every coordinator of a store does so for all of them, and needs no lease for it: the wake-up's
//! id lets only one of them freeze it.

mod links;
mod wording;

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_redact::Redactor;
use relay_rules::{Cause, Exchange, Key, Kind, Reason, Resend, State, wake_up::News};
use tracing::Instrument;

pub use self::{links::Origin, wording::FindSecrets};
use crate::{
    Core, STORE_RETRY,
    cluster::Hint,
    intake::Order,
    lanes::Action,
    lock, now,
    refusal::{Refusal, Result},
};

/// The asker may be in a long turn of its own, or its host away for the night.
const SEND_WITHIN: Duration = Duration::from_secs(24 * 3600);
/// How often to look for exchanges that another coordinator froze, and may not live to see end.
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
/// A cancellation that takes longer goes on by itself.
const WITHDRAWAL: Duration = Duration::from_secs(5);

pub struct WakeUps {
    find_secrets: FindSecrets,
    followed: Mutex<HashSet<Key>>,
}

impl WakeUps {
    pub fn new(find_secrets: FindSecrets) -> Self {
        Self { find_secrets, followed: Mutex::default() }
    }
}

impl Core {
    pub(crate) async fn sweep_wake_ups(self: &Arc<Self>) {
        loop {
            let owing = self.store.owing_wake_ups().await;
            let pause =
                if owing.is_ok() { SWEEP_INTERVAL.max(self.store.beat()) } else { STORE_RETRY };
            owing.into_iter().flatten().for_each(|key| self.follow_for_wake_up(key));
            tokio::time::sleep(pause).await;
        }
    }

    pub(crate) fn follow_for_wake_up(self: &Arc<Self>, key: Key) {
        if !lock(&self.wake_ups.followed).insert(key.clone()) {
            return;
        }
        let core = self.clone();
        let follow = async move {
            while core.wake_asker(&key).await.is_err() {
                tokio::time::sleep(STORE_RETRY).await;
            }
            lock(&core.wake_ups.followed).remove(&key);
        };
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(follow));
    }

    /// Fails only for a cause that passes. Each step can be repeated.
    async fn wake_asker(self: &Arc<Self>, key: &Key) -> Result<()> {
        let mut follower = match self.follow(key).await {
            Err(refusal) if refusal.0.reason == Reason::ExchangeNotFound => return Ok(()),
            follower => follower?,
        };
        if !follower.exchange().owes_wake_up() {
            return Ok(());
        }
        // A model can quote a value after it has changed or deleted the file that held it.
        let earlier = self.redactor(&follower.exchange().frozen.binding).await.ok();

        follower.until(self, |it| it.news().is_some() || it.ending.is_some()).await?;
        if follower.exchange().news() == Some(News::Doubt) {
            // If the doubt cannot be told, the end will show why.
            let _ = self.deliver(follower.exchange(), News::Doubt, &earlier).await?;
            follower.until(self, |it| it.ending.is_some()).await?;
        }

        let mut ended = follower.into_exchange();
        self.withdraw(&ended, News::Doubt).await?;
        if !ended.owes_wake_up() {
            return Ok(());
        }
        let started = match ended.news() {
            Some(news) => self.deliver(&ended, news, &earlier).await?,
            None => Err(Reason::Cancelled.because("the exchange was cancelled")),
        };
        ended.settle_wake_up(started);
        self.store.settle_wake_up(ended).await?;
        self.notifier.post(key);
        self.hint(|| Hint::Exchange(key.clone()));
        Ok(())
    }

    /// The inner error says why it will never be started.
    async fn deliver(
        self: &Arc<Self>,
        first: &Exchange,
        news: News,
        earlier: &Option<Arc<Redactor>>,
    ) -> Result<Result<(), Cause>> {
        let span = tracing::info_span!(parent: None, "wake_up", exchange_id = first.key().id);
        relay_service::trace::set_parent(&span, &first.frozen.traceparent);
        let started = self.start_wake_up(first, news, earlier.clone()).instrument(span).await;
        let Err(Refusal(cause)) = started else { return Ok(Ok(())) };

        use Reason::*;
        let is_late = first.ending.as_ref().is_some_and(|ending| ending.at + SEND_WITHIN < now());
        match cause.reason {
            _ if self.wake_up_of(first, news).await?.is_some() => Ok(Ok(())),
            StoreUnavailable | ShuttingDown => Err(cause.into()),
            LaneFull | CallerLimit if !is_late => Err(cause.into()),
            reason => {
                let (exchange_id, reason) = (&first.key().id, reason.code());
                tracing::warn!(exchange_id, reason, "a wake-up is withheld");
                Ok(Err(cause))
            }
        }
    }

    async fn start_wake_up(
        self: &Arc<Self>,
        first: &Exchange,
        news: News,
        earlier: Option<Arc<Redactor>>,
    ) -> Result<()> {
        let (caller, binding) = self.check_again(first).await?;
        let order = Order {
            id: news.id(&first.key().id),
            request: self.word_wake_up(first, &binding, earlier).await?.into(),
            binding: binding.name,
            kind: Kind::Message,
            attachments: Vec::new(),
            via: Vec::new(),
            pin: None,
            send_by: now() + SEND_WITHIN,
            resend: Resend::Never,
            unless_already_asked: false,
            adoption: None,
            annotations: BTreeMap::new(),
            origin: Origin::WakeUp(Box::new(first.clone())),
        };
        self.start(&caller, order).await.map(drop)
    }

    /// A caller may have used the id for something else.
    async fn wake_up_of(&self, first: &Exchange, news: News) -> Result<Option<Exchange>> {
        let Key { caller, id } = first.key();
        let found = self.store.exchange(&Key { caller: caller.clone(), id: news.id(id) }).await?;
        Ok(found.filter(|it| it.frozen.links.wake_up_of.as_ref() == Some(id)))
    }

    /// Cancels a wake-up that has not been sent.
    pub(crate) async fn withdraw(&self, first: &Exchange, news: News) -> Result<()> {
        match self.wake_up_of(first, news).await? {
            Some(unsent) if unsent.state() == State::Queued => {
                let cancel = self.act(&unsent, Action::Cancel { abandon: false });
                tokio::time::timeout(WITHDRAWAL, cancel).await.unwrap_or(Ok(()))
            }
            _ => Ok(()),
        }
    }
}
