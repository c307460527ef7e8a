//! Relay, a browser and the replica, set up for each other as a user would.
//!
//! ```text
//! let rig = Rig::start(Setup::Firefox).await?;
//! let (chat, tab) = rig.bound(Page::default()).await?;
//! let reply = rig.ask(&chat, "hello").await?.reply().await?;
//! ```

use anyhow::{Context, Result};
use relay_sdk::v1::ExchangeState;
use sha2::{Digest, Sha256};

use super::{Asked, Browser, Engine, Tab};
use crate::{
    Stack,
    replica::{Chat, Page, Replica},
};

/// A browser, and the way that the carrier reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    /// Over the DevTools protocol.
    Chromium,
    ChromiumExtension,
    /// Through the extension.
    Firefox,
}

/// Conversations are independent of each other, so several scenarios can use one rig at once.
pub struct Rig {
    pub setup: Setup,
    pub stack: Stack,
    pub browser: Browser,
    pub replica: Replica,
}

impl Rig {
    /// Starts the replica and the browser, and none of Relay's services.
    pub async fn new(setup: Setup) -> Result<Self> {
        let replica = Replica::start().await?;
        let mut stack = Stack::new()?;
        stack.env("RELAY_BROWSER_ORIGIN", replica.origin());
        let browser = match setup {
            Setup::Chromium => {
                let browser = Browser::start(Engine::Chromium, None).await?;
                stack.env("RELAY_BROWSER_CDP_URL", browser.cdp_url().context("no CDP address")?);
                browser
            }
            Setup::ChromiumExtension => paired(&stack, Engine::Chromium, "chrome").await?,
            Setup::Firefox => paired(&stack, Engine::Firefox, "firefox").await?,
        };
        Ok(Self { setup, stack, browser, replica })
    }

    /// Also starts `relay up`.
    pub async fn start(setup: Setup) -> Result<Self> {
        let mut rig = Self::new(setup).await?;
        rig.stack.up().await?;
        Ok(rig)
    }

    /// Has an unseen message count as uncertain after two seconds. Call it before Relay starts.
    pub fn impatient(mut self) -> Self {
        self.stack.env("RELAY_GRACE_PERIOD", "2s");
        self
    }

    /// A new conversation with one finished turn, in a background tab.
    pub async fn open(&self, page: Page) -> Result<(Chat, Tab)> {
        let chat = self.replica.chat(page);
        chat.earlier("An earlier question", "An earlier answer.");
        let tab = self.show(&chat).await?;
        Ok((chat, tab))
    }

    /// Opens one more background tab on `chat`, and waits until it is drawn.
    pub async fn show(&self, chat: &Chat) -> Result<Tab> {
        let loads = chat.log().await?.loads;
        let tab = self.browser.open(&chat.url()).await?;
        chat.until_loaded(loads + 1).await?;
        Ok(tab)
    }

    /// As [`Rig::open`], and bound under the conversation's id with the grant to send.
    pub async fn bound(&self, page: Page) -> Result<(Chat, Tab)> {
        let (chat, tab) = self.open(page).await?;
        self.stack.bind(&chat.id(), &chat.target()).await?;
        Ok((chat, tab))
    }

    /// Runs `relay ask --no-wait`.
    pub async fn ask(&self, chat: &Chat, text: &str) -> Result<Asked> {
        self.begin(&["ask", &chat.id(), text]).await
    }

    /// Runs `relay steer --no-wait`, with a key that is the same for the same text.
    pub async fn steer(&self, chat: &Chat, text: &str) -> Result<Asked> {
        let key = hex::encode(Sha256::digest(chat.id() + text));
        self.begin(&["steer", &chat.id(), text, "--key", &key]).await
    }

    /// Runs `relay inspect`, as after putting something right, and waits for the reply.
    pub async fn recover(&self, asked: &Asked) -> Result<String> {
        self.stack.relay(&["inspect", &asked.id]).await?;
        asked.reply().await
    }

    /// Asks, and waits until the request is seen. The turn runs until the test plays its end.
    pub async fn running(&self, chat: &Chat, text: &str) -> Result<Asked> {
        chat.script([]);
        let asked = self.ask(chat, text).await?;
        asked.reaches(ExchangeState::Awaiting).await?;
        Ok(asked)
    }

    /// Runs a command that starts an exchange, and does not wait for its end.
    pub async fn begin(&self, args: &[&str]) -> Result<Asked> {
        let run = self.stack.relay(&[args, &["--no-wait", "--json"]].concat()).await?;
        let exchange = run.json()?;
        let id = exchange["exchange_id"].as_str().with_context(|| format!("refused: {run:?}"))?;
        Ok(Asked::new(self.stack.client().await?, id))
    }
}

async fn paired(stack: &Stack, engine: Engine, folder: &str) -> Result<Browser> {
    stack.json(&["browser", "extension", "extension"]).await?;
    Browser::start(engine, Some(&stack.dir().join("extension").join(folder))).await
}
