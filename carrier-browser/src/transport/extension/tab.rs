//! One tab through the extension. `tabs.js` is the other side of this.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::transport::{Channel, Error, PROMPTLY, link::Link};

/// The extension attaches nothing to a tab, so the tab's id is all that a call needs.
pub(in crate::transport) struct ExtensionTab {
    pub link: Arc<Link>,
    pub id: i64,
}

impl ExtensionTab {
    async fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        request: Option<&str>,
        within: Duration,
    ) -> Result<T, Error> {
        let params = json!({ "tab": self.id, "request": request });
        self.link.call(None, method, params, within).await.map_err(|error| match error {
            Error::Refused(why) if why == "frozen" => Error::Frozen,
            Error::Refused(why) if why == "discarded" => Error::Discarded,
            error => error,
        })
    }
}

#[async_trait]
impl Channel for ExtensionTab {
    async fn call(&self, request: &str, within: Duration) -> Result<String, Error> {
        self.send("call", Some(request), within).await
    }

    async fn lend_clipboard(&self) -> Result<(), Error> {
        self.send("lend_clipboard", None, PROMPTLY).await
    }

    async fn hold(&self) -> Result<(), Error> {
        self.send("hold", None, PROMPTLY).await
    }

    async fn detach(&self, release: bool) -> Result<&'static str, Error> {
        // A tab or a browser that has closed refuses this, and is held no longer.
        if release && let Err(Error::Silent) = self.send::<()>("release", None, PROMPTLY).await {
            return Err(Error::Silent);
        }
        Ok("the extension keeps nothing else attached")
    }
}
