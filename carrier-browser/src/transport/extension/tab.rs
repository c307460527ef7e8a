//! One tab through the extension. `tabs.js` is the other side of this.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::json;

use crate::transport::{Channel, Error, PROMPTLY, Tab, link::Link};

/// The extension attaches nothing to a tab, so a tab is its own channel.
#[derive(Clone)]
pub(super) struct ExtensionTab {
    pub link: Arc<Link>,
    pub id: i64,
    pub url: String,
}

#[async_trait]
impl Tab for ExtensionTab {
    fn key(&self) -> String {
        format!("extension {:p} {}", self.link, self.id)
    }

    fn url(&self) -> &str {
        &self.url
    }

    async fn attach(&self) -> Result<Arc<dyn Channel>, Error> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Channel for ExtensionTab {
    async fn call(&self, request: &str, within: Duration) -> Result<String, Error> {
        self.link.call(None, "call", json!({ "tab": self.id, "request": request }), within).await
    }

    async fn lend_clipboard(&self) -> Result<(), Error> {
        self.link.call(None, "lend_clipboard", json!({ "tab": self.id }), PROMPTLY).await
    }

    async fn detach(&self) -> Result<&'static str, Error> {
        Ok("the extension keeps nothing else attached")
    }
}
