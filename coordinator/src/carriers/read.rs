//! Reading a conversation outside any exchange. It takes no lock.

use std::collections::BTreeMap;

use relay_rules::{
    Binding, Cause, Observation, Reason, Severity, Target, Window,
    route::{self, Need},
};

use super::{Carriers, Read};

/// The conversation to read, with what its carrier is told of the binding.
pub struct Subject {
    pub target: Target,
    pub options: BTreeMap<String, String>,
    pub is_being_bound: bool,
}

impl Subject {
    pub fn of(binding: &Binding) -> Self {
        let (target, options) = (binding.target.clone(), binding.options.merged());
        Self { target, options, is_being_bound: false }
    }
}

impl Carriers {
    /// Returns the reader's name with what it saw. A whole read is preferred to a cheaper part.
    pub async fn read(
        &self,
        subject: &Subject,
        allowed: &[String],
        window: &Window,
    ) -> Result<(String, Observation), Cause> {
        let target = &subject.target;
        let routes = self.routes_after_asking(target).await;
        if routes.is_empty() {
            return Err(self.unserved(target));
        }
        let (mut partial, mut causes) = (None, Vec::new());
        for route in route::candidates(&routes, Need::Observe, allowed) {
            let Some(carrier) = self.get(&route.carrier) else { continue };
            let read = carrier.observe(Read::plain(subject, window)).await;
            match read.and_then(|(seen, _)| usable(seen, target, window)) {
                Ok(seen) if !seen.cut_off && seen.messages().all(|message| !message.cut_off) => {
                    return Ok((route.carrier.clone(), seen));
                }
                Ok(seen) => drop(partial.get_or_insert((route.carrier.clone(), seen))),
                Err(cause) if cause.reason.severity() == Severity::Stop => return Err(cause),
                Err(cause) => causes.push(cause),
            }
        }
        partial.ok_or_else(|| match causes.is_empty() {
            true => Reason::CarrierIncapable.into(),
            false => route::most_telling(causes),
        })
    }

    /// Why no route to `target` is known.
    pub(super) fn unserved(&self, target: &Target) -> Cause {
        let detail = format!("no carrier serves {}: targets", target.kind());
        self.never_answered().unwrap_or(Reason::InvalidTarget.because(detail))
    }
}

fn usable(seen: Observation, target: &Target, window: &Window) -> Result<Observation, Cause> {
    seen.shows(target)?;
    if matches!(window, Window::From(_)) && !seen.boundary_seen {
        return Err(seen.stop().cloned().unwrap_or_else(|| Reason::BoundaryNotSeen.into()));
    }
    Ok(seen)
}
