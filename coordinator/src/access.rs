//! Tokens: who is calling, and for how long they still may.

use std::{
    collections::{HashMap, HashSet},
    ops::Deref,
    sync::{Arc, Mutex},
};

use relay_rules::{Caller, Digest, Reason, Right, Time};
use relay_service::{CancellationToken, Gate, Token};
use relay_storage::Store;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

use crate::{StoreError, lock, refusal::Refusal};

/// The calls that a caller may have open for each exchange that it may have unfinished.
const CALLS_PER_EXCHANGE: u64 = 2;
const SPARE_CALLS: u64 = 100;

/// The callers that have called, by the digests of their secrets. The store says who may.
#[derive(Clone)]
pub struct Access {
    accounts: Arc<Mutex<HashMap<Digest, Arc<Account>>>>,
    caller_limit: u64,
    local: Digest,
    store: Arc<dyn Store>,
}

struct Account {
    caller: Caller,
    revoked: CancellationToken,
    calls: Arc<Semaphore>,
}

/// One call by a known caller.
#[derive(Clone)]
pub struct Session {
    account: Arc<Account>,
    _call: Arc<OwnedSemaphorePermit>,
}

impl Access {
    pub fn new(local: &Token, caller_limit: u64, store: Arc<dyn Store>) -> Self {
        let local = Digest::of(local.expose());
        let access = Self { accounts: Arc::default(), caller_limit, local, store };
        access.add(Caller {
            name: Caller::LOCAL.into(),
            secret: local,
            rights: [(Caller::EVERY_BINDING.into(), Right::Admin)].into(),
            created: Time::default(),
        });
        access
    }

    /// How many unfinished exchanges a caller may have. The home's owner has no limit.
    pub fn limit(&self, name: &str) -> u64 {
        if name == Caller::LOCAL { u64::MAX } else { self.caller_limit }
    }

    fn add(&self, caller: Caller) {
        let calls = self.limit(&caller.name).saturating_mul(CALLS_PER_EXCHANGE);
        let calls = calls.saturating_add(SPARE_CALLS).min(u32::MAX.into());
        let calls = Arc::new(Semaphore::new(calls as usize));
        let account = Account { caller, revoked: CancellationToken::new(), calls };
        lock(&self.accounts).entry(account.caller.secret).or_insert(Arc::new(account));
    }

    pub fn revoke(&self, name: &str) {
        let mut accounts = lock(&self.accounts);
        for (_, account) in accounts.extract_if(|_, account| account.caller.name == name) {
            account.revoked.cancel();
        }
    }

    pub async fn caller(&self, name: &str) -> Result<Option<Caller>, StoreError> {
        if name != Caller::LOCAL {
            return Ok(self.store.callers().await?.into_iter().find(|it| it.name == name));
        }
        Ok(lock(&self.accounts).values().map(|it| &it.caller).find(|it| it.name == name).cloned())
    }

    /// Ends the open calls of tokens that were revoked through another coordinator.
    pub async fn confirm_those_calling(&self) -> Result<(), StoreError> {
        let calling = |(secret, account): (&Digest, &Arc<Account>)| {
            (Arc::strong_count(account) > 1).then_some(*secret)
        };
        let secrets = lock(&self.accounts).iter().filter_map(calling).collect();
        self.confirm(secrets).await
    }

    /// Makes these accounts what the store says.
    async fn confirm(&self, mut secrets: HashSet<Digest>) -> Result<(), StoreError> {
        secrets.remove(&self.local);
        if secrets.is_empty() {
            return Ok(());
        }
        for caller in self.store.callers_with(&Vec::from_iter(secrets.clone())).await? {
            secrets.remove(&caller.secret);
            self.add(caller);
        }
        let mut accounts = lock(&self.accounts);
        secrets.iter().filter_map(|it| accounts.remove(it)).for_each(|gone| gone.revoked.cancel());
        Ok(())
    }
}

impl Gate for Access {
    type Caller = Session;

    async fn admit(&self, secret: &str) -> Result<Session, Status> {
        let secret = Digest::of(secret);
        self.confirm([secret].into()).await.map_err(Refusal::from)?;
        let unknown = "the token (RELAY_TOKEN) is unknown or was revoked";
        let account = lock(&self.accounts).get(&secret).cloned();
        let account = account.ok_or_else(|| Refusal(Reason::Unauthenticated.because(unknown)))?;
        let call = account.calls.clone().try_acquire_owned().map_err(|_| {
            let detail = format!("{} is at its limit of open calls", account.caller.name);
            Refusal(Reason::CallerLimit.because(detail))
        })?;
        Ok(Session { account, _call: Arc::new(call) })
    }
}

impl Session {
    pub async fn revoked(&self) {
        self.account.revoked.cancelled().await;
    }
}

impl Deref for Session {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.account.caller
    }
}
