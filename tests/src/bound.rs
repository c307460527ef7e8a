//! The set-up that most tests of the clients begin with.

use std::{ops::Deref, sync::Arc};

use anyhow::Result;
use serde_json::Value;

use crate::{Stack, TestHost, test_host::Switches, wait_for};

/// A running stack with one conversation of the carrier `test`, bound as `a` for sending.
pub struct Bound {
    pub stack: Stack,
    pub host: Arc<TestHost>,
    pub target: String,
}

impl Bound {
    pub async fn start() -> Result<Self> {
        Self::start_with("test", |_, _| {}).await
    }

    /// For a conversation of another kind, or with other settings and switches.
    pub async fn start_with(
        kind: &str,
        adjust: impl FnOnce(&mut Stack, &mut Switches),
    ) -> Result<Self> {
        let (mut stack, host) = (Stack::new()?, TestHost::new(kind));
        host.set(|switches| adjust(&mut stack, switches));
        // Under this name it takes the built-in carrier's place.
        stack.add_carrier(if kind == "codex" { "native" } else { "test" }, host.clone()).await?;
        stack.up().await?;
        let target = host.conversation();
        stack.bind("a", &target).await?;
        Ok(Self { stack, host, target })
    }

    /// With a host that loses every message, and a grace period that is soon over.
    pub async fn losing_messages() -> Result<Self> {
        Self::start_with("test", |stack, host| {
            stack.env("RELAY_GRACE_PERIOD", "200ms");
            host.lose_message = true;
        })
        .await
    }

    /// Waits until `relay show` has this `value` in `field`, and returns what it shows.
    pub async fn reaches(&self, id: &str, field: &str, value: &str) -> Result<Value> {
        wait_for(&format!("{id} to have the {field} {value}"), async || {
            let shown = self.relay(&["show", id, "--json"]).await?.json()?;
            Ok((shown[field] == value).then_some(shown))
        })
        .await
    }
}

impl Deref for Bound {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

/// Asserts that `words` stand in `text`.
#[track_caller]
pub fn says(text: &impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
