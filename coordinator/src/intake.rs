//! Freezing a request, once for each id.

use std::{collections::BTreeMap, sync::Arc};

use relay_rules::{
    Adoption, Binding, Boundary, Caller, Exchange, Fingerprint, Frozen, Key, Kind, Reason, Resend,
    Right, Time, limits,
    route::{self, Need},
};
use relay_storage::Part;
use tokio::sync::Mutex;
use tracing::Instrument;

use crate::{
    Core, StoreError, now,
    refusal::{Refusal, Result},
};

const STRIPES: u64 = 1024;

/// Lets one start at a time have an id, and so its folder.
pub struct Intake(Vec<Mutex<()>>);

impl Default for Intake {
    fn default() -> Self {
        Self((0..STRIPES).map(|_| Mutex::new(())).collect())
    }
}

/// A request as a caller states it.
pub struct Order {
    pub id: String,
    pub binding: String,
    pub kind: Kind,
    pub text: String,
    pub via: Vec<String>,
    pub pin: Option<Boundary>,
    pub send_by: Time,
    pub resend: Resend,
    pub unless_already_asked: bool,
    pub adoption: Option<Adoption>,
    pub annotations: BTreeMap<String, String>,
}

impl Order {
    fn may_send(&self) -> bool {
        self.adoption.is_none() || self.resend == Resend::Once
    }
}

impl Core {
    /// Returns the exchange, and whether this call froze it. It finishes even if it is dropped.
    pub(crate) async fn start(
        self: &Arc<Self>,
        caller: &Caller,
        order: Order,
    ) -> Result<(Exchange, bool)> {
        // Also for an adoption, which sends nothing but can hold up the lane.
        caller.require(Right::Send, &order.binding)?;
        let key = Key { caller: caller.name.clone(), id: order.id.clone() };
        let traceparent = relay_service::trace::traceparent().unwrap_or_default();
        let freezing = self.clone().freeze(key, order, traceparent).in_current_span();
        self.tasks.spawn(freezing).await.map_err(|_| Refusal::from(Reason::ShuttingDown))?
    }

    async fn freeze(
        self: Arc<Self>,
        key: Key,
        order: Order,
        traceparent: String,
    ) -> Result<(Exchange, bool)> {
        let request = Fingerprint::of(&order.text);
        let stripe = relay_rules::Digest::of_parts(&[&key.caller, &key.id]).below(STRIPES);
        let _only = self.intake.0[stripe as usize].lock().await;

        let (binding, taken) = self.store.look_ahead(&order.binding, &key).await?;
        if taken {
            let existing = self.existing(&key).await?;
            // An id answers for ever, also after its binding was removed.
            let own = Some(&existing.frozen.binding).filter(|it| it.name == order.binding);
            let target =
                &binding.as_ref().or(own).ok_or_else(|| no_binding(&order.binding))?.target;
            if existing.is_repeat(target, request.exact, order.kind != Kind::Message) {
                return Ok((existing, false));
            }
            let detail = format!("id {} is already used for another target or other bytes", key.id);
            return Err(Reason::IdConflict.because(detail).into());
        }

        let binding = binding.ok_or_else(|| no_binding(&order.binding))?;
        limits::annotations(&order.annotations)?;
        let (readers, senders) = self.carriers_for(&binding, &order).await?;
        let Order { kind, text, via, pin, send_by, resend, adoption, annotations, .. } = order;
        let exchange = Exchange::new(Frozen {
            key: key.clone(),
            binding,
            kind,
            request,
            readers,
            senders,
            via,
            pin,
            send_by,
            resend,
            unless_already_asked: order.unless_already_asked,
            adoption,
            annotations,
            traceparent,
            created: now(),
        });

        if self.cluster.is_some() {
            return self.freeze_shared(exchange, text).await;
        }
        // The file comes first, so that a full disk refuses the request instead of stranding it.
        self.evidence.write(&exchange, vec![(Part::Request, text.clone())]).await?;
        let target = exchange.target().clone();
        let frozen = self.store.freeze(exchange, text, self.access.limit(&key.caller)).await;
        if let Err(StoreError::Refused(_)) = &frozen {
            self.evidence.on_disk(move |files| files.remove(&key)).await?;
        } else {
            // Also after a failed commit, which may have taken effect.
            self.wake_lane(&target);
        }
        let exchange = frozen?;
        self.evidence.written(&exchange);
        Ok((exchange, true))
    }

    /// Another coordinator may be freezing the same id, so the file waits to see which one wins.
    async fn freeze_shared(
        self: &Arc<Self>,
        new: Exchange,
        text: String,
    ) -> Result<(Exchange, bool)> {
        // A full disk is to refuse the request, and not to strand it.
        let copy = text.clone();
        let draft = self.evidence.on_disk(move |files| files.draft(&copy)).await?;
        let limit = self.access.limit(&new.key().caller);
        let frozen = match self.store.freeze(new.clone(), text, limit).await {
            // Reading tells whether it lost a race to its twin, or only lost the database's answer.
            Err(error) => {
                let same = |it: &Exchange| {
                    it.is_repeat(new.target(), new.frozen.request.exact, new.is_steer())
                };
                let found = self.store.exchange(new.key()).await;
                found.and_then(|found| found.filter(same).ok_or(error))
            }
            frozen => frozen,
        };
        let exchange = frozen?;
        let created = exchange.frozen == new.frozen;
        if created {
            self.evidence.place_request(draft, &exchange).await;
            self.wake_lane(exchange.target());
        }
        Ok((exchange, created))
    }

    async fn carriers_for(
        &self,
        binding: &Binding,
        order: &Order,
    ) -> Result<(Vec<String>, Vec<String>)> {
        self.carriers.check_names(&order.via)?;
        let senders = if order.may_send() {
            let need = if order.kind == Kind::Message { Need::Send } else { Need::Steer };
            let routes = self.carriers.routes_after_asking(&binding.target).await;
            route::senders(binding, &order.via, &routes, need, &order.text)?
        } else {
            Vec::new()
        };
        let readers = route::readers(binding, &order.via)?;
        self.carriers.check_serve(&senders, &binding.target, Need::Send)?;
        self.carriers.check_serve(&readers, &binding.target, Need::Observe)?;
        Ok((readers, senders))
    }

    pub(crate) async fn binding(
        &self,
        caller: &Caller,
        right: Right,
        name: &str,
    ) -> Result<Binding> {
        caller.require(right, name)?;
        self.store.binding(name).await?.ok_or_else(|| no_binding(name))
    }
}

fn no_binding(name: &str) -> Refusal {
    Reason::BindingNotFound.because(format!("there is no binding {name:.200}")).into()
}
