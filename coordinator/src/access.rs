//! Tokens: who is calling, and for how long they still may.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, Mutex},
};

use relay_rules::{Caller, Digest, Reason, Right, Time};
use relay_service::{CancellationToken, Gate, Token};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

use crate::{error::Refusal, lock};

/// The calls that a caller may have open for each exchange that it may have unfinished.
const CALLS_PER_EXCHANGE: u64 = 2;
const SPARE_CALLS: u64 = 100;

/// Every caller, by the digest of its secret.
#[derive(Clone)]
pub struct Access {
    accounts: Arc<Mutex<HashMap<Digest, Arc<Account>>>>,
    caller_limit: u64,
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
    pub fn new(local: &Token, callers: Vec<Caller>, caller_limit: u64) -> Self {
        let access = Self { accounts: Arc::default(), caller_limit };
        access.add(Caller {
            name: Caller::LOCAL.into(),
            secret: Digest::of(local.expose()),
            rights: [(Caller::EVERY_BINDING.into(), Right::Admin)].into(),
            created: Time::default(),
        });
        callers.into_iter().for_each(|caller| access.add(caller));
        access
    }

    /// How many unfinished exchanges a caller may have. The home's owner has no limit.
    pub fn limit(&self, name: &str) -> u64 {
        if name == Caller::LOCAL { u64::MAX } else { self.caller_limit }
    }

    pub fn add(&self, caller: Caller) {
        let calls = self.limit(&caller.name).saturating_mul(CALLS_PER_EXCHANGE);
        let calls = calls.saturating_add(SPARE_CALLS).min(u32::MAX.into());
        let calls = Arc::new(Semaphore::new(calls as usize));
        let account = Account { caller, revoked: CancellationToken::new(), calls };
        lock(&self.accounts).insert(account.caller.secret, Arc::new(account));
    }

    pub fn revoke(&self, name: &str) {
        let mut accounts = lock(&self.accounts);
        for (_, account) in accounts.extract_if(|_, account| account.caller.name == name) {
            account.revoked.cancel();
        }
    }

    pub fn caller(&self, name: &str) -> Option<Caller> {
        lock(&self.accounts).values().map(|it| &it.caller).find(|it| it.name == name).cloned()
    }
}

impl Gate for Access {
    type Caller = Session;

    async fn admit(&self, secret: &str) -> Result<Session, Status> {
        let account = lock(&self.accounts).get(&Digest::of(secret)).cloned();
        let account = account.ok_or_else(|| {
            Refusal(
                Reason::Unauthenticated
                    .because("the token (RELAY_TOKEN) is unknown or was revoked"),
            )
        })?;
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
