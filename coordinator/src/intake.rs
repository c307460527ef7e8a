//! Freezing a request, once for each id.

use std::{collections::BTreeMap, sync::Arc};

use relay_rules::{
    Adoption, Attachment, Binding, Boundary, Caller, Exchange, Fingerprint, Frozen, Key, Kind,
    Label, Reason, Resend, Right, Time, limits,
    route::{self, Need},
};
use relay_storage::Request;
use tokio::sync::Mutex;
use tracing::Instrument;

use crate::{
    Core, StoreError,
    cluster::Hint,
    now,
    refusal::{Refusal, Result},
    wake_ups::Origin,
};

const STRIPES: u64 = 1024;
/// How many bindings a mistyped name is compared with.
const COMPARED_NAMES: usize = 1_000;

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
    pub request: Request,
    /// What each of its attachments is.
    pub attachments: Vec<Attachment>,
    pub via: Vec<String>,
    pub pin: Option<Boundary>,
    pub send_by: Time,
    pub resend: Resend,
    pub unless_already_asked: bool,
    pub adoption: Option<Adoption>,
    pub annotations: BTreeMap<String, String>,
    pub origin: Origin,
}

/// What an order turns out to be.
enum Examined {
    Repeat(Exchange),
    New(Exchange),
}

impl Order {
    fn may_send(&self) -> bool {
        self.adoption.is_none() || self.resend == Resend::Once
    }
}

impl Core {
    /// Returns the exchange, and whether this call froze it. It finishes even if it is dropped.
    pub async fn start(
        self: &Arc<Self>,
        caller: &Caller,
        order: Order,
    ) -> Result<(Exchange, bool)> {
        let (core, caller) = (self.clone(), caller.clone());
        let traceparent = relay_service::trace::traceparent().unwrap_or_default();
        let freezing = async move {
            let stripe = relay_rules::Digest::of_parts(&[&caller.name, &order.id]).below(STRIPES);
            let _only = core.intake.0[stripe as usize].lock().await;
            match core.examine(&caller, &order, traceparent).await? {
                Examined::Repeat(existing) => Ok((existing, false)),
                Examined::New(new) => core.store_new(new, order.request).await,
            }
        };
        self.tasks.spawn(freezing.in_current_span()).await.map_err(|_| Reason::ShuttingDown)?
    }

    /// Refuses what [`Core::start`] would, short of a full queue.
    pub async fn check(&self, caller: &Caller, order: &Order) -> Result<()> {
        self.examine(caller, order, String::new()).await.map(drop)
    }

    async fn examine(
        &self,
        caller: &Caller,
        order: &Order,
        traceparent: String,
    ) -> Result<Examined> {
        // Also for an adoption, which sends nothing but can hold up the lane.
        caller.require(Right::Send, &order.binding)?;
        let key = Key { caller: caller.name.clone(), id: order.id.clone() };
        let request = Fingerprint::of(&order.request.text);

        let (binding, taken) = self.store.look_ahead(&order.binding, &key).await?;
        let existing = if taken { Some(self.existing(&key).await?) } else { None };
        // An id answers for ever, also after its binding was removed.
        let own =
            existing.as_ref().map(|it| &it.frozen.binding).filter(|it| it.name == order.binding);
        let Some(binding) = binding.or_else(|| own.cloned()) else {
            return Err(self.suggest_binding(caller, &order.binding).await);
        };
        if let Some(existing) = existing {
            let attached = order.attachments.iter().map(|attachment| attachment.digest);
            let content: Vec<_> = [request.exact].into_iter().chain(attached).collect();
            let other =
                if !existing.is_repeat(&binding.target, &content, order.kind != Kind::Message) {
                    "for another target or other bytes"
                } else if !order.origin.is_repeated_by(&existing.frozen.links) {
                    "without that reply_to"
                } else {
                    return Ok(Examined::Repeat(existing));
                };
            let detail = format!("id {} is already used {other}", key.id);
            return Err(Reason::IdConflict.because(detail).into());
        }

        limits::annotations(&order.annotations)?;
        let links = self.link(caller, &order.id, &binding, &order.origin).await?;
        let (readers, senders) = self.carriers_for(&binding, order).await?;
        Ok(Examined::New(Exchange::new(Frozen {
            key,
            // The record of an exchange stays for ever, and the label must go with its binding.
            binding: Binding { label: Label::default(), ..binding },
            kind: order.kind,
            request,
            attachments: order.attachments.clone(),
            readers,
            senders,
            via: order.via.clone(),
            pin: order.pin.clone(),
            send_by: order.send_by,
            resend: order.resend,
            unless_already_asked: order.unless_already_asked,
            adoption: order.adoption.clone(),
            annotations: order.annotations.clone(),
            links,
            traceparent,
            created: now(),
        })))
    }

    /// The file is written first, so that a full disk refuses the request instead of stranding it.
    /// It gets its name last, since another coordinator may be freezing the same id.
    async fn store_new(
        self: &Arc<Self>,
        new: Exchange,
        request: Request,
    ) -> Result<(Exchange, bool)> {
        let (key, target) = (new.key(), new.target());
        let (draft, request) = self.evidence.draft_request(key, request).await?;
        let frozen =
            match self.store.freeze(new.clone(), request, self.access.limit(&key.caller)).await {
                // Reading tells whether it lost a race to its twin, or only lost the store's answer.
                Err(error) => {
                    let same = |it: &Exchange| {
                        it.is_repeat(target, &new.frozen.content(), new.is_steer())
                            && it.frozen.links.reply_to == new.frozen.links.reply_to
                    };
                    self.store.exchange(key).await.ok().flatten().filter(same).ok_or(error)
                }
                frozen => frozen,
            };
        let created = frozen.as_ref().is_ok_and(|exchange| exchange.frozen == new.frozen);
        match &frozen {
            Ok(exchange) if created => self.evidence.place_request(draft, exchange).await,
            Ok(_) | Err(StoreError::Refused(_)) => {
                self.evidence.end_freezing(key);
                return Ok((frozen?, false));
            }
            // The commit may have taken effect all the same.
            Err(_) => self.evidence.write_later(key.clone()),
        }
        self.wake_lane(target);
        self.hint(|| Hint::Exchange(key.clone()));
        if new.owes_wake_up() {
            self.follow_for_wake_up(key.clone());
        }

        Ok((frozen?, true))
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
            route::senders(
                binding,
                &order.via,
                &routes,
                need,
                &order.request.text,
                &order.attachments,
            )?
        } else {
            Vec::new()
        };
        let readers = route::readers(binding, &order.via)?;
        self.carriers.check_serve(&senders, &binding.target, Need::Send)?;
        self.carriers.check_serve(&readers, &binding.target, Need::Observe)?;
        Ok((readers, senders))
    }

    pub async fn binding(&self, caller: &Caller, right: Right, name: &str) -> Result<Binding> {
        caller.require(right, name)?;
        match self.store.binding(name).await? {
            Some(binding) => Ok(binding),
            None => Err(self.suggest_binding(caller, name).await),
        }
    }

    /// Refuses an unknown name, and gives the nearest one that the caller may know of.
    async fn suggest_binding(&self, caller: &Caller, name: &str) -> Refusal {
        let mut refusal = no_binding(name);
        if name.len() > limits::NAME_CHARACTERS {
            return refusal;
        }
        let bindings = self.store.bindings("", COMPARED_NAMES).await.unwrap_or_default();
        let known = bindings.into_iter().map(|it| it.name).filter(|it| caller.may(Right::Read, it));
        let distance =
            |it: &str| strsim::damerau_levenshtein(&it.to_lowercase(), &name.to_lowercase());
        let near = known.filter(|it| {
            distance(it) <= (it.len() + 1) / 3 || it.starts_with(name) && !name.is_empty()
        });
        if let Some(nearest) = near.min_by_key(|it| distance(it)) {
            refusal.0.detail += &format!("; did you mean {nearest}?");
        }
        refusal
    }
}

fn no_binding(name: &str) -> Refusal {
    Reason::BindingNotFound.because(format!("there is no binding {name:.200}")).into()
}
