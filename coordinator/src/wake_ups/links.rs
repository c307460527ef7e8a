//! Whether a request may have a wake-up: checked at its start, and again at delivery.

use std::time::Duration;

use relay_rules::{
    Binding, Caller, Exchange, Reason, Right, Target, limits,
    route::{self, Need},
    wake_up::{Links, ReplyTo},
};
use relay_storage::Filter;

use crate::{
    Core, now,
    refusal::{Result, invalid},
};

const HOUR: Duration = Duration::from_secs(3600);
const PAGE: usize = 100;

/// Where a request comes from.
pub enum Origin {
    Caller {
        reply_to: Option<String>,
        /// The conversations in which the caller says that it is running.
        asked_from: Vec<Target>,
    },
    /// It tells of this exchange.
    WakeUp(Box<Exchange>),
}

impl Default for Origin {
    fn default() -> Self {
        Self::Caller { reply_to: None, asked_from: Vec::new() }
    }
}

impl Origin {
    /// A repeat that names another `reply_to` would wait in vain to be woken.
    pub fn is_repeated_by(&self, links: &Links) -> bool {
        match self {
            Self::Caller { reply_to: None, .. } => true,
            Self::Caller { reply_to: Some(name), .. } => {
                links.reply_to.as_ref().is_some_and(|it| it.binding == *name)
            }
            Self::WakeUp(first) => links.wake_up_of.as_ref() == Some(&first.key().id),
        }
    }
}

impl Core {
    /// The links of a new exchange `id` on `asked`.
    pub(crate) async fn link(
        &self,
        caller: &Caller,
        id: &str,
        asked: &Binding,
        origin: &Origin,
    ) -> Result<Links> {
        let (name, asked_from) = match origin {
            Origin::Caller { reply_to, asked_from } => (reply_to, asked_from),
            Origin::WakeUp(first) => {
                let meant = first.frozen.links.reply_to.as_ref().map(|it| &it.target);
                if meant != Some(&asked.target) {
                    let detail = format!("{} has been bound to another conversation", asked.name);
                    return Err(Reason::IdentityChanged.because(detail).into());
                }
                return Ok(Links::of_wake_up(first));
            }
        };
        let reply_to = match name {
            Some(name) => Some(self.check_reply_to(caller, name, asked).await?),
            None => None,
        };
        let mut nearby = Vec::new();
        for target in asked_from.iter().chain(reply_to.as_ref().map(|it| &it.target)) {
            nearby.extend(self.store.unfinished(target, 0).await?);
        }
        Ok(Links::of_request(id, reply_to, &nearby)?)
    }

    async fn check_reply_to(
        &self,
        caller: &Caller,
        name: &str,
        asked: &Binding,
    ) -> Result<ReplyTo> {
        let binding = self.binding(caller, Right::Send, name).await?;
        if binding.target == asked.target {
            return Err(invalid(format!("reply_to names {name}, which is the one being asked")));
        }
        route::senders(&binding, &[], &[], Need::Send, "", &[])?;
        if self.wake_ups_this_hour(name).await? >= limits::HOURLY_WAKE_UPS {
            let limit = limits::HOURLY_WAKE_UPS;
            let detail = format!("{name} has reached the limit of {limit} wake-ups in an hour");
            return Err(Reason::TooManyWakeUps.because(detail).into());
        }
        self.redactor(asked).await?;
        Ok(ReplyTo { binding: binding.name, target: binding.target })
    }

    async fn wake_ups_this_hour(&self, binding: &str) -> Result<usize> {
        let filter = Filter { binding: Some(binding.to_owned()), ..Filter::default() };
        let is_recent = |it: &&Exchange| now() < it.frozen.created + HOUR;
        let (mut count, mut next) = (0, Some(u64::MAX));
        while let Some(before) = next {
            let page = self.store.list(filter.clone(), before, PAGE).await?;
            let recent = page.exchanges.iter().filter(is_recent);
            count += recent.filter(|it| it.frozen.links.wake_up_of.is_some()).count();
            next = page.next.filter(|_| page.exchanges.last().filter(is_recent).is_some());
        }
        Ok(count)
    }

    /// The caller of `first` and the binding to wake, if it still may send to both conversations.
    pub(super) async fn check_again(&self, first: &Exchange) -> Result<(Caller, Binding)> {
        let name = &first.key().caller;
        let revoked =
            || Reason::PermissionDenied.because(format!("the token of {name} was revoked"));
        let caller = self.access.caller(name).await?.ok_or_else(revoked)?;
        caller.require(Right::Send, &first.frozen.binding.name)?;
        let reply_to = first.frozen.links.reply_to.as_ref().ok_or(Reason::BindingNotFound)?;
        let binding = self.binding(&caller, Right::Send, &reply_to.binding).await?;
        Ok((caller, binding))
    }
}
