//! The console's page in a real browser, worked with a real mouse and keyboard.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::browser::{Browser, DevTools, Tab};

/// One browser window.
pub struct Window {
    pub tab: Tab,
    /// Only Chromium has them.
    tools: Option<DevTools>,
}

impl Window {
    /// Opens `url`, and waits until the page shows one of its views.
    pub async fn open(browser: &Browser, url: &str) -> Result<Self> {
        let tab = browser.open_window("about:blank").await?;
        let mut window = Self { tools: None, tab };
        if browser.cdp_url().is_some() {
            window.tools = Some(window.tab.attach().await?);
            window.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await?;
            window.resize(1360, 900).await?;
        }
        window.visit(url).await?;
        Ok(window)
    }

    /// Chromium only: a command of the DevTools protocol.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.tools.as_ref().context("this needs Chromium")?.call(method, params).await
    }

    pub async fn visit(&self, url: &str) -> Result<()> {
        self.tab.navigate("about:blank").await?;
        self.tab.load(url).await?;
        self.sees("#conversations, #selector, #exchanges, #locked", "").await
    }

    pub async fn address(&self) -> Result<String> {
        Ok(serde_json::from_value(self.tab.eval("location.href").await?)?)
    }

    pub async fn reload(&self) -> Result<()> {
        self.visit(&self.address().await?).await
    }

    /// Goes to the view with this name.
    pub async fn view(&self, name: &str) -> Result<()> {
        self.click(".tab", name).await?;
        self.sees(".tab[aria-current]", name).await
    }

    /// How many requests and WebSocket messages the page sends within this time from now.
    pub async fn requests_within(&self, time: Duration) -> Result<u64> {
        let counting = format!(
            "new Promise(done => {{
                let count = 0;
                const {{ send }} = WebSocket.prototype;
                WebSocket.prototype.send = function (data) {{ count += 1; send.call(this, data) }};
                new PerformanceObserver(list => count += list.getEntries().length).observe({{ type: 'resource' }});
                setTimeout(() => done(count), {});
            }})",
            time.as_millis()
        );
        self.tab.eval(&counting).await?.as_u64().context("no count")
    }

    /// Waits until nothing visible matches.
    pub async fn lacks(&self, selector: &str, words: &str) -> Result<()> {
        self.tab.until(&format!("!{}", find(selector, words))).await
    }

    /// Types into a field, in place of what it holds.
    pub async fn fill(&self, selector: &str, text: &str) -> Result<()> {
        self.click(selector, "").await?;
        self.tab.eval("document.activeElement.select()").await?;
        self.write(text).await
    }

    /// Writes in the open conversation's box, and presses the button with this label.
    pub async fn send(&self, text: &str, label: &str) -> Result<()> {
        self.fill("#message", text).await?;
        self.click("#composer-tools [aria-disabled=false]", label).await?;
        self.tab.until("document.getElementById('message').value === ''").await
    }

    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size).await.map(drop)
    }

    /// Waits for a visible match of `selector` that has these words in it.
    pub async fn sees(&self, selector: &str, words: &str) -> Result<()> {
        if self.tab.until(&format!("Boolean({})", find(selector, words))).await.is_err() {
            let page = self.tab.eval("document.body.innerText.slice(0, 3000)").await?;
            bail!("no {selector} with {words:?} came up in {page}");
        }
        Ok(())
    }

    /// The text of every match.
    pub async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        Ok(serde_json::from_value(self.tab.eval(&format!("{all}.map(e => e.textContent)")).await?)?)
    }

    pub async fn text(&self, selector: &str) -> Result<String> {
        self.texts(selector).await?.into_iter().next().with_context(|| format!("no {selector}"))
    }

    /// Waits until every edit is stored.
    pub async fn saved(&self) -> Result<()> {
        self.sees("#saved", "Saved").await
    }

    pub async fn click(&self, selector: &str, words: &str) -> Result<()> {
        let point = self.centre(selector, words).await?;
        self.drag(&point, &point).await
    }

    /// Two clicks on one spot, 150 ms apart, whatever is under it by then.
    pub async fn click_twice(&self, selector: &str, words: &str) -> Result<()> {
        let point = self.centre(selector, words).await?;
        self.drag(&point, &point).await?;
        sleep(Duration::from_millis(150)).await;
        self.mouse("mousePressed", &point, 2).await?;
        self.mouse("mouseReleased", &point, 2).await
    }

    pub async fn centre(&self, selector: &str, words: &str) -> Result<Value> {
        self.sees(selector, words).await?;
        let centre = format!(
            "(element => {{
                element.scrollIntoView({{ block: 'nearest' }});
                const {{ x, y, width, height }} = element.getBoundingClientRect();
                return [x + width / 2, y + height / 2];
            }})({})",
            find(selector, words)
        );
        self.tab.eval(&centre).await
    }

    /// Presses the button with this label, in the topmost dialog if there is one.
    pub async fn press(&self, label: &str) -> Result<()> {
        let buttons = "dialog[open]:last-of-type button, body:not(:has(dialog[open])) button";
        self.click(&format!(":is({buttons}):enabled"), label).await
    }

    /// Drags the mouse from the start of `first` to the end of `last`, in the conversation.
    pub async fn drag_over(&self, first: &str, last: &str) -> Result<()> {
        let (from, to) = (self.edge(first, false).await?, self.edge(last, true).await?);
        self.drag(&from, &to).await
    }

    /// Presses a key, such as `Enter`, `Space`, `/` or `Shift+ArrowRight`.
    pub async fn key(&self, name: &str) -> Result<()> {
        let (modifiers, name) = name.strip_prefix("Shift+").map_or((0, name), |name| (8, name));
        let (key, code, text) = match name {
            "Tab" => (name, 9, ""),
            "Enter" => (name, 13, "\r"),
            "Escape" => (name, 27, ""),
            "Space" => (" ", 32, " "),
            "End" => (name, 35, ""),
            "Home" => (name, 36, ""),
            "ArrowUp" => (name, 38, ""),
            "ArrowRight" => (name, 39, ""),
            "ArrowDown" => (name, 40, ""),
            "/" => (name, 191, name),
            _ => bail!("no key {name} is known"),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event = json!({
                "type": kind, "key": key, "text": text, "modifiers": modifiers,
                "windowsVirtualKeyCode": code,
            });
            self.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    /// Types where the focus is.
    pub async fn write(&self, text: &str) -> Result<()> {
        match self.tools {
            Some(_) => self.call("Input.insertText", json!({ "text": text })).await.map(drop),
            None => self.tab.type_into(":focus", text).await,
        }
    }

    /// Drags a file in from the desktop.
    pub async fn drop_file(&self, path: &Path) -> Result<()> {
        let data = json!({ "items": [], "files": [path], "dragOperationsMask": 1 });
        for kind in ["dragEnter", "dragOver", "drop"] {
            let event = json!({ "type": kind, "x": 200, "y": 400, "data": data });
            self.call("Input.dispatchDragEvent", event).await?;
        }
        Ok(())
    }

    pub async fn drag(&self, from: &Value, to: &Value) -> Result<()> {
        if self.tools.is_none() {
            return self.tab.drag(from, to).await;
        }
        self.mouse("mouseMoved", from, 0).await?;
        self.mouse("mousePressed", from, 1).await?;
        self.mouse("mouseMoved", to, 1).await?;
        self.mouse("mouseReleased", to, 1).await
    }

    /// `click` says which click of a series the event is part of, and is 0 with no button down.
    pub async fn mouse(&self, kind: &str, point: &Value, click: u8) -> Result<()> {
        let event = json!({
            "type": kind, "x": point[0], "y": point[1], "clickCount": click,
            "button": if click == 0 { "none" } else { "left" },
            "buttons": u8::from(click > 0 && kind != "mouseReleased"),
        });
        self.call("Input.dispatchMouseEvent", event).await.map(drop)
    }

    /// The point on the screen just before or after some words of a message.
    pub async fn edge(&self, words: &str, after: bool) -> Result<Value> {
        self.sees(".message .text", words).await?;
        let point = format!(
            "((element, words, after) => {{
                const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
                while (nodes.nextNode() && !nodes.currentNode.data.includes(words));
                const [node, range] = [nodes.currentNode, new Range()];
                range.setStart(node, node.data.indexOf(words));
                range.setEnd(node, range.startOffset + words.length);
                const box = [...range.getClientRects()].at(after ? -1 : 0);
                return [after ? box.right - 1 : box.left + 1, box.y + box.height / 2];
            }})({}, {}, {after})",
            find(".message .text", words),
            json!(words)
        );
        let point = self.tab.eval(&point).await?;
        ensure!(point[0].is_number(), "{words:?} is not on the screen");
        Ok(point)
    }
}

/// An expression for the first visible match whose text or label has these words.
fn find(selector: &str, words: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].find(element => element.checkVisibility() &&
            (element.textContent + (element.ariaLabel ?? '')).includes({}))",
        json!(selector),
        json!(words)
    )
}
