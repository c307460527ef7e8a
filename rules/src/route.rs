//! Choosing carriers.

use crate::{Attachment, Binding, Cause, Reason};

/// What one carrier can do for one kind of target. `relay/carrier/v1/carrier.proto` describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub carrier: String,
    pub healthy: bool,
    pub can_observe: bool,
    pub can_send: bool,
    pub can_steer: bool,
    pub through_agent: bool,
    pub cost: u32,
    pub gets_events: bool,
    pub stores_attempt_id: bool,
    pub trims_edges: bool,
    pub max_bytes: Option<u64>,
    pub max_characters: Option<u64>,
    pub forbidden_characters: String,
    pub attachment_types: Vec<String>,
    pub max_attached_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Observe,
    Send,
    Steer,
}

impl Route {
    fn meets(&self, need: Need) -> bool {
        match need {
            Need::Observe => self.can_observe,
            Need::Send => self.can_send,
            Need::Steer => self.can_steer,
        }
    }

    pub fn carries_attachments(&self, attachments: &[Attachment]) -> Result<(), Cause> {
        let (carrier, types) = (&self.carrier, &self.attachment_types);
        let takes = |it: &Attachment| types.iter().any(|ty| *ty == it.media_type || ty == "*/*");
        let size: u64 = attachments.iter().map(|it| u64::from(it.size)).sum();
        let detail = match (attachments.iter().find(|it| !takes(it)), self.max_attached_bytes) {
            (Some(_), _) if types.is_empty() => {
                format!("carrier {carrier} cannot attach files in this conversation")
            }
            (Some(Attachment { media_type, .. }), _) => format!(
                "carrier {carrier} cannot attach {media_type} in this conversation, only {}",
                types.join(", ")
            ),
            (None, Some(limit)) if size > limit => format!(
                "the attachments have {size} bytes; the limit of carrier {carrier} for this \
                 conversation is {limit}"
            ),
            _ => return Ok(()),
        };
        Err(Reason::UnsupportedAttachment.because(detail))
    }

    fn carries(&self, text: &str) -> Result<(), Cause> {
        let carrier = &self.carrier;
        let over = |limit: Option<u64>, size: usize, unit: &str| match limit {
            Some(limit) if size as u64 > limit => Err(Reason::RequestTooLarge.because(format!(
                "the request has {size} {unit}; the limit of carrier {carrier} is {limit}"
            ))),
            _ => Ok(()),
        };
        over(self.max_bytes, text.len(), "bytes")?;
        over(self.max_characters, text.chars().count(), "characters")?;
        match self.forbidden_characters.chars().find(|c| text.contains(*c)) {
            Some(found) => Err(Reason::UnsupportedText
                .because(format!("carrier {carrier} cannot carry U+{:04X}", u32::from(found)))),
            None => Ok(()),
        }
    }
}

/// The routes to try, in order: healthy before unhealthy, then by cost. An empty `allowed` allows all.
pub fn candidates<'a>(routes: &'a [Route], need: Need, allowed: &[String]) -> Vec<&'a Route> {
    let permitted = |route: &Route| allowed.is_empty() || allowed.contains(&route.carrier);
    let mut fit: Vec<_> = routes.iter().filter(|it| it.meets(need) && permitted(it)).collect();
    fit.sort_by_key(|route| (!route.healthy, route.cost, &route.carrier));
    fit
}

/// The carriers that may read: those that both the binding and the caller allow.
pub fn readers(binding: &Binding, via: &[String]) -> Result<Vec<String>, Cause> {
    narrow(&binding.grants.read, via).ok_or_else(|| {
        let detail = format!("{} may not be read through {}", binding.name, via.join(", "));
        Reason::CarrierIncapable.because(detail)
    })
}

/// The carriers that may send a request, less those that are known to be unable to carry it.
pub fn senders(
    binding: &Binding,
    via: &[String],
    routes: &[Route],
    need: Need,
    text: &str,
    attachments: &[Attachment],
) -> Result<Vec<String>, Cause> {
    let name = &binding.name;
    let refuse = |detail: String| Reason::SendNotGranted.because(detail);
    let granted = binding.grants.send.as_ref();
    let granted = granted.ok_or_else(|| refuse(format!("{name} is bound for reading only")))?;
    let allowed = narrow(granted, via)
        .ok_or_else(|| refuse(format!("{name} may not be sent to through {}", via.join(", "))))?;

    let (mut able, mut refusal) = (Vec::new(), None);
    for route in candidates(routes, need, &allowed) {
        match route.carries(text).and_then(|()| route.carries_attachments(attachments)) {
            Ok(()) => able.push(route.carrier.clone()),
            Err(cause) => refusal = refusal.or(Some(cause)),
        }
    }
    match refusal {
        None => Ok(allowed),
        Some(cause) if able.is_empty() => Err(cause),
        Some(_) => Ok(able),
    }
}

/// `None` where the two lists have nothing in common, which an empty list could not say.
fn narrow(granted: &[String], via: &[String]) -> Option<Vec<String>> {
    match (granted, via) {
        ([], only) | (only, []) => Some(only.to_vec()),
        _ => {
            let both: Vec<_> = via.iter().filter(|name| granted.contains(name)).cloned().collect();
            (!both.is_empty()).then_some(both)
        }
    }
}

/// Of the reasons why each carrier in turn was passed over, the one to report.
pub fn most_telling(causes: impl IntoIterator<Item = Cause>) -> Cause {
    let weight = |cause: &Cause| match cause.reason {
        Reason::CarrierUnavailable => 0,
        Reason::CarrierIncapable => 1,
        Reason::ObservationsDisagree | Reason::RequestVanished => 5,
        reason => 2 + reason.severity() as u8,
    };
    causes.into_iter().max_by_key(weight).unwrap_or_else(|| Reason::CarrierUnavailable.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_able_carriers_are_tried_the_healthy_first_and_then_the_cheap() {
        let routes = [("a", false, 0), ("b", true, 2), ("c", true, 1), ("d", true, 0)];
        let routes = routes.map(|(name, healthy, cost)| Route {
            carrier: name.into(),
            healthy,
            cost,
            can_steer: name != "d",
            ..Route::default()
        });
        let order = candidates(&routes, Need::Steer, &[]).into_iter().map(|it| &it.carrier);
        assert_eq!(order.collect::<Vec<_>>(), ["c", "b", "a"]);
    }

    #[test]
    fn what_a_carrier_saw_tells_more_than_its_absence() {
        use Reason::*;
        let rising = [
            CarrierUnavailable,
            CarrierIncapable,
            HostError,
            DraftPresent,
            Denied,
            RequestVanished,
        ];
        for pair in rising.windows(2) {
            for causes in [[pair[0], pair[1]], [pair[1], pair[0]]] {
                assert_eq!(most_telling(causes.map(Cause::from)).reason, pair[1]);
            }
        }
    }
}
