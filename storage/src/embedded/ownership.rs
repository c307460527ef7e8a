//! The [`Ownership`] of the only coordinator, whose actions need never leave its memory.

use std::collections::BTreeMap;

use relay_base::lock;
use relay_rules::Target;
use serde_json::Value;

use super::Embedded;
use crate::{Error, Forwarded, Ownership, Result};

#[derive(Default)]
pub(super) struct Actions {
    last_number: i64,
    /// `None` for one that failed, until its caller has heard of that.
    open: BTreeMap<i64, Option<Forwarded>>,
}

#[async_trait::async_trait]
impl Ownership for Embedded {
    async fn forward(&self, target: &Target, action: Value) -> Result<i64> {
        let mut actions = lock(&self.actions);
        actions.last_number += 1;
        let (number, target, action) = (actions.last_number, target.clone(), Some(action));
        actions.open.insert(number, Some(Forwarded { number, target, action }));
        Ok(number)
    }

    async fn collect(&self) -> Result<Vec<Forwarded>> {
        Ok(lock(&self.actions).open.values().flatten().cloned().collect())
    }

    async fn settle(&self, number: i64, done: bool) -> Result<()> {
        let open = &mut lock(&self.actions).open;
        match done {
            true => open.remove(&number),
            false => open.insert(number, None),
        };
        Ok(())
    }

    async fn is_pending(&self, number: i64) -> Result<bool> {
        let open = &mut lock(&self.actions).open;
        if let Some(None) = open.get(&number) {
            open.remove(&number);
            return Err(Error::Failed("the outcome could not be stored".into()));
        }
        Ok(open.contains_key(&number))
    }
}
