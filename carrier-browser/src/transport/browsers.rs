//! Every browser that the carrier can reach, by either transport.

use std::sync::Arc;

use relay_proto::carrier::{Obstacle, ObstacleCode};

use super::{Cdp, Error, Extensions, Tab};
use crate::config::Config;

pub(crate) const NOT_SET_UP: &str =
    "run `relay browser extension` or `relay browser open`, or set RELAY_BROWSER_CDP_URL";

pub(crate) struct Browsers {
    pub config: Arc<Config>,
    cdp: Cdp,
    extensions: Extensions,
}

impl Browsers {
    pub fn new(config: Arc<Config>) -> Self {
        Self { cdp: Cdp::new(config.clone()), extensions: Extensions::new(config.clone()), config }
    }

    /// The tabs whose address names `conversation`: at least one, or else the reason for none.
    pub async fn find(&self, conversation: &str) -> Result<Vec<Tab>, Obstacle> {
        let (cdp, extensions) = tokio::join!(self.cdp.tabs(), self.extensions.tabs());
        let (mut tabs, mut reached, mut reasons) = (Vec::new(), false, Vec::new());
        for listing in [cdp, extensions].into_iter().flatten() {
            reached |= listing.is_ok();
            match listing {
                Ok(listed) => tabs.extend(listed),
                Err(error) => reasons.push(error.to_string()),
            }
        }
        tabs.retain(|tab| self.config.conversation_at(&tab.url).as_deref() == Some(conversation));
        // A discarded tab has no page. It counts only as the reason why there is none.
        if tabs.iter().any(|tab| !tab.discarded) {
            tabs.retain(|tab| !tab.discarded);
        } else if !tabs.is_empty() {
            return Err(Obstacle::new(ObstacleCode::Unavailable, Error::Discarded.to_string()));
        }
        if !tabs.is_empty() {
            return Ok(tabs);
        }
        if reached {
            let address = format!("{}/c/{conversation}", self.config.origin);
            reasons.insert(0, format!("no tab shows this conversation; open {address}, signed in"));
        } else if reasons.is_empty() {
            reasons.push(format!("no browser is set up; {NOT_SET_UP}"));
        }
        Err(Obstacle::new(ObstacleCode::Unavailable, reasons.join(". Also, ")))
    }

    /// Whether a browser may be about to connect.
    pub fn is_awaited(&self) -> bool {
        self.extensions.is_awaited()
    }
}
