//! What a person can do with a tab.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Engine;
use super::wire::Wire;

/// An open tab. It stays open when this is dropped.
#[derive(Clone)]
pub struct Tab {
    engine: Engine,
    wire: Wire,
    id: Value,
}

/// A DevTools session with one tab.
pub struct DevTools {
    wire: Wire,
    session: Value,
}

impl DevTools {
    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.wire
            .send(json!({ "method": method, "params": params, "sessionId": self.session }))
            .await
    }
}

impl Tab {
    pub(super) async fn open(engine: Engine, wire: Wire, url: &str, window: bool) -> Result<Self> {
        let id = match engine {
            Engine::Chromium => {
                let params =
                    json!({ "url": "about:blank", "newWindow": window, "background": !window });
                wire.call("Target.createTarget", params).await?["targetId"].take()
            }
            Engine::Firefox => {
                let params =
                    json!({ "type": if window { "window" } else { "tab" }, "background": !window });
                wire.call("browsingContext.create", params).await?["context"].take()
            }
        };
        let tab = Self { engine, wire, id };
        tab.navigate(url).await?;
        Ok(tab)
    }

    pub(super) async fn worker(wire: Wire, script: &str) -> Result<Self> {
        let targets = wire.call("Target.getTargets", json!({})).await?;
        let runs = |it: &&Value| it["url"].as_str().is_some_and(|url| url.ends_with(script));
        let target = targets["targetInfos"].as_array().into_iter().flatten().find(runs);
        let id = target.with_context(|| format!("no worker in {targets}"))?["targetId"].clone();
        Ok(Self { engine: Engine::Chromium, wire, id })
    }

    /// Loads `url` afresh, as from the address bar.
    pub async fn navigate(&self, url: &str) -> Result<()> {
        self.load(url).await?;
        self.until(&format!(
            "location.href === {} && document.readyState === 'complete'",
            json!(url)
        ))
        .await
    }

    /// Likewise, for a page that may change its address at once.
    pub async fn load(&self, url: &str) -> Result<()> {
        match self.engine {
            Engine::Chromium => self.cdp("Page.navigate", json!({ "url": url })).await?,
            Engine::Firefox => {
                self.bidi("browsingContext.navigate", json!({ "url": url, "wait": "complete" }))
                    .await?
            }
        };
        Ok(())
    }

    /// Firefox only: presses the mouse at one point, and lets go at another.
    pub async fn drag(&self, from: &Value, to: &Value) -> Result<()> {
        let whole = |number: &Value| number.as_f64().map(|it| it as i64);
        let at =
            |it: &Value| json!({ "type": "pointerMove", "x": whole(&it[0]), "y": whole(&it[1]) });
        let button = |kind| json!({ "type": kind, "button": 0 });
        let actions = [at(from), button("pointerDown"), at(to), button("pointerUp")];
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": actions });
        self.bidi("input.performActions", json!({ "actions": [mouse] })).await.map(drop)
    }

    pub async fn close(self) -> Result<()> {
        match self.engine {
            Engine::Chromium => {
                self.wire.call("Target.closeTarget", json!({ "targetId": self.id })).await?
            }
            Engine::Firefox => self.bidi("browsingContext.close", json!({})).await?,
        };
        Ok(())
    }

    /// Puts it in front, which sends the other tabs of its window to the background.
    pub async fn activate(&self) -> Result<()> {
        match self.engine {
            Engine::Chromium => {
                self.wire.call("Target.activateTarget", json!({ "targetId": self.id })).await?
            }
            Engine::Firefox => self.bidi("browsingContext.activate", json!({})).await?,
        };
        Ok(())
    }

    /// Puts it in front and types, with trusted events, into the first match of `selector`.
    pub async fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        let element = format!("document.querySelector({})", json!(selector));
        self.until(&format!("{element} !== null")).await?;
        self.activate().await?;
        self.eval(&format!("{element}.focus()")).await?;
        match self.engine {
            Engine::Chromium => {
                self.cdp("Input.insertText", json!({ "text": text })).await.map(drop)
            }
            Engine::Firefox => {
                self.keys(text.chars().flat_map(|key| [("keyDown", key), ("keyUp", key)])).await
            }
        }
    }

    /// Presses Control and a letter, as for copying or pasting.
    pub async fn shortcut(&self, letter: char) -> Result<()> {
        const CONTROL: char = '\u{e009}';
        if self.engine == Engine::Firefox {
            let presses =
                [("keyDown", CONTROL), ("keyDown", letter), ("keyUp", letter), ("keyUp", CONTROL)];
            return self.keys(presses).await;
        }
        for kind in ["rawKeyDown", "keyUp"] {
            let code = u32::from(letter.to_ascii_uppercase());
            let key = json!({ "type": kind, "modifiers": 2, "key": letter, "windowsVirtualKeyCode": code });
            self.cdp("Input.dispatchKeyEvent", key).await?;
        }
        Ok(())
    }

    /// The value of a JavaScript expression in the page's own world, once it has settled.
    pub async fn eval(&self, expression: &str) -> Result<Value> {
        let expression = format!("(async () => JSON.stringify(await ({expression}) ?? null))()");
        let answer = match self.engine {
            Engine::Chromium => {
                self.cdp(
                    "Runtime.evaluate",
                    json!({ "expression": expression, "awaitPromise": true }),
                )
                .await?
            }
            Engine::Firefox => {
                let target = json!({ "context": self.id });
                let params =
                    json!({ "expression": expression, "awaitPromise": true, "target": target });
                self.wire.call("script.evaluate", params).await?
            }
        };
        ensure!(answer.get("exceptionDetails").is_none(), "{expression} threw {answer}");
        Ok(serde_json::from_str(answer["result"]["value"].as_str().unwrap_or_default())?)
    }

    /// The text in the page's composers, hidden ones included.
    pub async fn draft(&self) -> Result<Value> {
        let editors = "[...document.querySelectorAll('form .ProseMirror')]";
        self.eval(&format!("{editors}.map((editor) => editor.textContent).join('')")).await
    }

    /// How many files the page's composers show.
    pub async fn files(&self) -> Result<Value> {
        self.eval("document.querySelectorAll('form input[type=file] + div > *').length").await
    }

    /// Waits until a JavaScript expression is true.
    pub async fn until(&self, condition: &str) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            // An evaluation fails while one document replaces another.
            let outcome = self.eval(condition).await;
            if outcome.as_ref().is_ok_and(|value| *value == true) {
                return Ok(());
            }
            ensure!(Instant::now() < deadline, "`{condition}` stayed {outcome:?}");
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Chromium only: stops or restarts the page's tasks, as the browser does to save power.
    pub async fn freeze(&self, frozen: bool) -> Result<()> {
        let state = if frozen { "frozen" } else { "active" };
        self.cdp("Page.setWebLifecycleState", json!({ "state": state })).await.map(drop)
    }

    /// Chromium only: whether any debugger is attached to it.
    pub async fn is_attached(&self) -> Result<bool> {
        let answer = self.wire.call("Target.getTargetInfo", json!({ "targetId": self.id })).await?;
        Ok(answer["targetInfo"]["attached"] == true)
    }

    /// Chromium only: a lasting attachment, for what ends with one, such as emulation.
    pub async fn attach(&self) -> Result<DevTools> {
        let attach = json!({ "targetId": self.id, "flatten": true });
        let session = self.wire.call("Target.attachToTarget", attach).await?["sessionId"].take();
        Ok(DevTools { wire: self.wire.clone(), session })
    }

    /// Attaches for one command only, so that any lasting attachment is someone else's.
    async fn cdp(&self, method: &str, params: Value) -> Result<Value> {
        let tools = self.attach().await?;
        let answer = tools.call(method, params).await;
        self.wire.call("Target.detachFromTarget", json!({ "sessionId": tools.session })).await?;
        answer
    }

    async fn bidi(&self, method: &str, mut params: Value) -> Result<Value> {
        params["context"] = self.id.clone();
        self.wire.call(method, params).await
    }

    async fn keys(&self, presses: impl IntoIterator<Item = (&str, char)>) -> Result<()> {
        let actions: Vec<_> =
            presses.into_iter().map(|(kind, key)| json!({ "type": kind, "value": key })).collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.bidi("input.performActions", json!({ "actions": [keyboard] })).await.map(drop)
    }
}
