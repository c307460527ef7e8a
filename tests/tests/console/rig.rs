//! A console, a browser, and a window on the one in the other.

use std::{fs, ops::Deref, sync::Arc};

use anyhow::{Context, Result};
use relay_tests::{
    Stack, TestHost,
    browser::{Browser, Engine},
    console::Window,
    wait_for,
};
use serde_json::{Value, json};

pub struct Rig {
    pub window: Window,
    pub browser: Browser,
    pub stack: Stack,
    /// With the token.
    pub link: String,
}

/// Users and assistants in turn.
pub fn conversation(title: &str, texts: &[impl AsRef<str>]) -> Value {
    let message =
        |(text, role): (&_, _)| json!({ "role": role, "text": AsRef::<str>::as_ref(text) });
    let roles = ["user", "assistant"].into_iter().cycle();
    json!({ "title": title, "messages": texts.iter().zip(roles).map(message).collect::<Value>() })
}

/// A running stack whose only carrier is a test host.
pub async fn with_host() -> Result<(Stack, Arc<TestHost>)> {
    let (mut stack, host) = (Stack::new()?, TestHost::new("test"));
    stack.env("RELAY_GRACE_PERIOD", "1s").add_carrier("test", host.clone()).await?;
    stack.up().await?;
    Ok((stack, host))
}

impl Rig {
    /// Opens the link that `relay console` prints, and goes to the view with this name.
    pub async fn at(stack: Stack, view: &str) -> Result<Self> {
        let rig = Self::open(stack, &["console", "--detach"], Engine::Chromium).await?;
        rig.view(view).await.map(|()| rig)
    }

    /// Opens that link, and in it the conversation that is bound as `name`.
    pub async fn talking(stack: Stack, name: &str, engine: Engine) -> Result<Self> {
        let rig = Self::open(stack, &["console", "--detach"], engine).await?;
        rig.click("#bindings .entry", name).await?;
        rig.sees("#conversation-head", name).await.map(|()| rig)
    }

    /// Opens the link that `relay pack open` prints for a conversation.
    pub async fn with(stack: Stack, conversation: &Value) -> Result<Self> {
        fs::write(stack.dir().join("chat.json"), conversation.to_string())?;
        let rig = Self::open(stack, &["pack", "open", "chat.json"], Engine::Chromium).await?;
        rig.sees(".message", "").await?;
        Ok(rig)
    }

    async fn open(mut stack: Stack, command: &[&str], engine: Engine) -> Result<Self> {
        stack.env("RELAY_CONSOLE_PORT", "0");
        let (printed, browser) =
            tokio::try_join!(stack.json(command), Browser::start(engine, None))?;
        let link = printed["url"].as_str().context("a link")?.to_owned();
        let window = Window::open(&browser, &link).await?;
        if engine == Engine::Chromium {
            let permissions =
                json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] });
            window.call("Browser.grantPermissions", permissions).await?;
            let downloads = json!({ "behavior": "allow", "downloadPath": stack.dir() });
            window.call("Browser.setDownloadBehavior", downloads).await?;
        }
        Ok(Self { window, browser, stack, link })
    }

    /// Opens an exchange of the list, by any words of its row.
    pub async fn open_exchange(&self, words: &str) -> Result<()> {
        self.click("#list .entry", words).await?;
        self.sees("#list [aria-current=true]", words).await?;
        self.sees("#timeline", "Request frozen").await
    }

    pub async fn drop_text(&self, content: impl ToString) -> Result<()> {
        let path = self.stack.dir().join(uuid::Uuid::new_v4().to_string());
        fs::write(&path, content.to_string())?;
        self.drop_file(&path).await
    }

    /// Downloads one of the files on offer, which is then in the stack's folder.
    pub async fn download(&self, choice: &str, name: &str) -> Result<String> {
        self.press("Download").await?;
        self.click(".option", choice).await?;
        self.press("Download").await?;
        let path = self.stack.dir().join(name);
        wait_for(name, async || Ok(fs::read_to_string(&path).ok().filter(|text| !text.is_empty())))
            .await
    }
}

impl Deref for Rig {
    type Target = Window;

    fn deref(&self) -> &Window {
        &self.window
    }
}

pub async fn tick(window: &Window, number: usize) -> Result<()> {
    window.click(".message input", &format!("Quote message {number},")).await?;
    window.saved().await
}

pub async fn ask(window: &Window, question: &str) -> Result<()> {
    window.click("#question", "").await?;
    window.write(question).await?;
    window.sees("#preview", question).await?;
    window.saved().await
}

pub async fn quotes(window: &Window) -> Result<Vec<String>> {
    window.saved().await?;
    window.texts("#quotes .text").await
}
