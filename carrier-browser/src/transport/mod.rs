//! The ways to a tab. A transport lists tabs and passes text to the page script, and no more.

mod browsers;
mod cdp;
pub(crate) mod examine;
mod extension;
mod link;
mod pairing;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

pub(crate) use self::{
    browsers::{Browsers, NOT_SET_UP},
    cdp::Cdp,
    extension::Extensions,
    pairing::Pairing,
};
use self::{cdp::tab::Attachment, extension::tab::ExtensionTab, link::Link};

/// How long a browser may take over a call that waits for nothing.
pub(crate) const PROMPTLY: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the browser or the tab was closed")]
    Closed,
    #[error("the tab does not answer; it may be frozen, so look at it once")]
    Silent,
    #[error("the browser has frozen the tab to save power; look at it once")]
    Frozen,
    #[error("the browser has discarded the tab to save memory; look at it once")]
    Discarded,
    #[error("the browser says: {0}")]
    Refused(String),
    /// Says what to do about it, too.
    #[error("{0}")]
    Unreachable(String),
}

/// A tab that is open, and not yet attached.
pub(crate) struct Tab {
    pub url: String,
    /// The browser has unloaded its page, and kept only its address.
    pub discarded: bool,
    link: Arc<Link>,
    id: TabId,
}

/// What a transport calls a tab.
#[derive(Debug)]
enum TabId {
    Cdp(String),
    Extension(i64),
}

impl Tab {
    /// Tells it from every other tab, in any browser.
    pub fn key(&self) -> String {
        format!("{:p} {:?}", self.link, self.id)
    }

    pub async fn attach(&self) -> Result<Arc<dyn Channel>, Error> {
        let link = self.link.clone();
        Ok(match &self.id {
            TabId::Cdp(id) => Arc::new(Attachment::open(link, id).await?),
            TabId::Extension(id) => Arc::new(ExtensionTab { link, id: *id }),
        })
    }
}

/// The line to one tab's page script. It survives a reload.
#[async_trait]
pub(crate) trait Channel: Send + Sync {
    /// Injects the page script if need be, and has it answer `request` at most once.
    async fn call(&self, request: &str, within: Duration) -> Result<String, Error>;

    /// Runs [`crate::script::CLIPBOARD`] in the page's own world.
    async fn lend_clipboard(&self) -> Result<(), Error>;

    /// Keeps the tab from being discarded, and keeps it drawing where the transport can.
    async fn hold(&self) -> Result<(), Error>;

    /// With `release`, also undoes [`Self::hold`]. Returns what was read back to prove it.
    async fn detach(&self, release: bool) -> Result<&'static str, Error>;
}

/// The tabs that a transport can see, or `None` if the user has not set it up.
pub(crate) type Listing = Option<Result<Vec<Tab>, Error>>;

/// A client for addresses on this machine, which no proxy could reach.
fn http_client() -> reqwest::Result<reqwest::Client> {
    // reqwest wants a TLS provider even where it will speak only plain HTTP. Any one will do.
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().install_default().ok();
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy();
    client.redirect(reqwest::redirect::Policy::none()).build()
}
