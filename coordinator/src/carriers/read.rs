//! Reading a conversation outside any exchange. It takes no lock.

use relay_rules::{
    Cause, Observation, Reason, Severity, Target, Window,
    route::{self, Need},
};

use super::Carriers;

impl Carriers {
    /// Returns the reader's name with what it saw. A whole read is preferred to a cheaper part.
    pub async fn read(
        &self,
        target: &Target,
        allowed: &[String],
        window: &Window,
    ) -> Result<(String, Observation), Cause> {
        let routes = self.routes_after_asking(target).await;
        if routes.is_empty() {
            let detail = format!("no carrier serves {}: targets", target.kind());
            return Err(self.never_answered().unwrap_or(Reason::InvalidTarget.because(detail)));
        }
        let (mut partial, mut causes) = (None, Vec::new());
        for route in route::candidates(&routes, Need::Observe, allowed) {
            let Some(carrier) = self.get(&route.carrier) else { continue };
            let read = carrier.observe(target, window, false, false, None).await;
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
}

fn usable(seen: Observation, target: &Target, window: &Window) -> Result<Observation, Cause> {
    seen.shows(target)?;
    if matches!(window, Window::From(_)) && !seen.boundary_seen {
        return Err(seen.stop().cloned().unwrap_or_else(|| Reason::BoundaryNotSeen.into()));
    }
    Ok(seen)
}
