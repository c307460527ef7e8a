//! One tab over DevTools: a session with it, and the page script in an isolated world.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{
    script,
    transport::{Channel, Error, PROMPTLY, link::Link},
};

pub(in crate::transport) struct Attachment {
    link: Arc<Link>,
    session: String,
    frame: String,
    /// The isolated world that holds the page script, until the page is replaced.
    world: tokio::sync::Mutex<Option<Value>>,
}

impl Attachment {
    pub async fn open(link: Arc<Link>, target: &str) -> Result<Self, Error> {
        let params = json!({ "targetId": target, "flatten": true });
        let answer: Value = link.call(None, "Target.attachToTarget", params, PROMPTLY).await?;
        let session = answer["sessionId"].as_str().ok_or(Error::Closed)?.to_owned();
        Ok(Self { link, session, frame: target.to_owned(), world: Default::default() })
    }

    async fn send<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Error> {
        self.link.call(Some(&self.session), method, params, PROMPTLY).await
    }

    /// The world to call in, made anew if it is still the `lost` one.
    async fn world(&self, lost: Option<&Value>) -> Result<Value, Error> {
        let mut world = self.world.lock().await;
        if let Some(world) = world.as_ref().filter(|world| Some(*world) != lost) {
            return Ok(world.clone());
        }
        let params = json!({ "frameId": self.frame, "worldName": "relay" });
        let made: Value = self.send("Page.createIsolatedWorld", params).await?;
        let id = &made["executionContextId"];
        let params = json!({ "expression": *script::PAGE, "contextId": id });
        self.send::<IgnoredAny>("Runtime.evaluate", params).await?;
        Ok(world.insert(id.clone()).clone())
    }

    /// `None` proves that nothing ran.
    async fn enter(
        &self,
        world: &Value,
        request: &str,
        within: Duration,
    ) -> Result<Option<String>, Error> {
        let params = json!({
            "functionDeclaration": "(name, request) => globalThis[name]?.(request) ?? false",
            "arguments": [{ "value": *script::BUILD }, { "value": request }],
            "executionContextId": world,
            "awaitPromise": true,
        });
        let call = self.link.call(Some(&self.session), "Runtime.callFunctionOn", params, within);
        match call.await.map(|mut answer: Value| answer["result"]["value"].take()) {
            Ok(Value::String(answer)) => Ok(Some(answer)),
            Ok(Value::Bool(false)) => Ok(None),
            Ok(_) => Err(Error::Refused("the page script did not answer".into())),
            Err(Error::Refused(why)) if why.starts_with("Cannot find context") => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Channel for Attachment {
    async fn call(&self, request: &str, within: Duration) -> Result<String, Error> {
        let world = self.world(None).await?;
        if let Some(answer) = self.enter(&world, request, within).await? {
            return Ok(answer);
        }
        let answer = self.enter(&self.world(Some(&world)).await?, request, within).await?;
        answer.ok_or_else(|| Error::Refused("the page is still loading".into()))
    }

    async fn lend_clipboard(&self) -> Result<(), Error> {
        let params = json!({ "expression": script::CLIPBOARD });
        self.send::<IgnoredAny>("Runtime.evaluate", params).await.map(drop)
    }

    /// The page takes itself for visible, though the browser does not switch to it, and a
    /// visible page is not discarded. It lasts as long as the session.
    async fn hold(&self) -> Result<(), Error> {
        let params = json!({ "enabled": true });
        self.send::<IgnoredAny>("Emulation.setFocusEmulationEnabled", params).await.map(drop)
    }

    async fn detach(&self, _: bool) -> Result<&'static str, Error> {
        let params = json!({ "sessionId": self.session });
        // The read-back decides: a tab that has closed refuses this, and is detached all the same.
        let detach =
            self.link.call::<IgnoredAny>(None, "Target.detachFromTarget", params, PROMPTLY);
        detach.await.ok();
        match self.send::<IgnoredAny>("Target.getTargetInfo", json!({})).await {
            Ok(_) => Err(Error::Refused("the DevTools session is still attached".into())),
            Err(Error::Refused(_)) => Ok("the browser no longer knows our DevTools session"),
            Err(Error::Closed) => Ok("the DevTools connection has ended"),
            Err(error) => Err(error),
        }
    }
}
