//! Reading an exchange, and following it from one stored revision to the next.

use std::sync::Arc;

use relay_rules::{Exchange, Key, Reason};

use crate::{
    Core, STORE_RETRY,
    notifier::Subscription,
    refusal::{Refusal, Result},
};

/// An exchange as the store has it.
#[derive(Clone)]
pub struct Stored {
    pub exchange: Exchange,
    /// Its reply's text, if its lane had that at hand.
    pub reply: Option<Arc<String>>,
}

pub struct Follower {
    changes: Subscription<Key, Arc<Stored>>,
    pub latest: Arc<Stored>,
}

impl Core {
    /// Begins with the exchange as it stands.
    pub async fn follow(&self, key: &Key) -> Result<Follower> {
        let mut changes = self.notifier.subscribe(key);
        let exchange = self.store.exchange(key).await?.ok_or_else(|| no_exchange(key))?;
        // A final exchange is shown only once its files are there.
        while exchange.ending.is_some() && self.evidence.is_finishing(key) {
            changes.changed().await;
        }
        Ok(Follower::new(changes, exchange))
    }

    pub async fn existing(&self, key: &Key) -> Result<Exchange> {
        self.follow(key).await.map(Follower::into_exchange)
    }

    /// The exchange as soon as `enough` holds.
    pub async fn until(&self, key: &Key, enough: impl Fn(&Exchange) -> bool) -> Result<Exchange> {
        let mut follower = self.follow(key).await?;
        follower.until(self, enough).await?;
        Ok(follower.into_exchange())
    }
}

impl Follower {
    /// `changes` must have begun before `exchange` was read, so that none slips by.
    pub fn new(changes: Subscription<Key, Arc<Stored>>, exchange: Exchange) -> Self {
        Self { changes, latest: Arc::new(Stored { exchange, reply: None }) }
    }

    pub fn exchange(&self) -> &Exchange {
        &self.latest.exchange
    }

    pub fn into_exchange(self) -> Exchange {
        Arc::unwrap_or_clone(self.latest).exchange
    }

    /// Moves on until `enough` holds. It waits out a store that is away.
    pub async fn until(&mut self, core: &Core, enough: impl Fn(&Exchange) -> bool) -> Result<()> {
        while !enough(self.exchange()) {
            match self.changes.changed().await {
                Some(shown) if shown.exchange.revision > self.exchange().revision => {
                    self.latest = shown;
                }
                // This revision, or a newer one, has already been read from the store.
                Some(_) => {}
                None => *self = Self::read_again(core, self.exchange().key()).await?,
            }
        }
        Ok(())
    }

    async fn read_again(core: &Core, key: &Key) -> Result<Self> {
        loop {
            match core.follow(key).await {
                Err(Refusal(cause)) if cause.reason == Reason::StoreUnavailable => {
                    tokio::time::sleep(STORE_RETRY).await;
                }
                read => return read,
            }
        }
    }
}

pub fn no_exchange(key: &Key) -> Refusal {
    Reason::ExchangeNotFound.because(format!("there is no exchange {:.210}", key.id)).into()
}
