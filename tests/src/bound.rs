//! The set-up that most tests of the clients begin with.

use std::{ops::Deref, sync::Arc};

use anyhow::Result;
use relay_proto::v1::StartExchangeRequest;

use crate::{Stack, TestHost, test_host::Switches};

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

    pub async fn start_with_env(variables: &[(&str, &str)]) -> Result<Self> {
        Self::prepare(variables).await?.launch().await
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
        Self { stack, target: host.conversation(), host }.launch().await
    }

    /// With a host that loses every message, and a grace period that is soon over.
    pub async fn losing_messages() -> Result<Self> {
        Self::start_with("test", |stack, host| {
            stack.env("RELAY_GRACE_PERIOD", "200ms");
            host.lose_message = true;
        })
        .await
    }

    /// Starts only the carrier, and leaves the rest to [`Bound::launch`].
    pub async fn prepare(variables: &[(&str, &str)]) -> Result<Self> {
        let mut stack = Stack::new()?;
        for (name, value) in variables {
            stack.env(name, value);
        }
        Self::prepare_in(stack).await
    }

    pub async fn prepare_in(mut stack: Stack) -> Result<Self> {
        let host = TestHost::new("test");
        stack.add_carrier("test", host.clone()).await?;
        Ok(Self { stack, target: host.conversation(), host })
    }

    /// Starts `relay up`, and binds the conversation.
    pub async fn launch(mut self) -> Result<Self> {
        self.stack.up().await?;
        self.stack.bind("a", &self.target).await?;
        Ok(self)
    }

    /// Starts an exchange whose text is its id, and does not wait.
    pub async fn begin(&self, id: &str) -> Result<()> {
        self.client().await?.start(request("a", id)).await?;
        Ok(())
    }

    /// Puts the first message that the host lost into the conversation after all.
    pub fn arrive_late(&self) {
        let sent = self.host.sends().remove(0);
        self.host.say(&self.target, &sent.text);
        self.host.edit(&self.target, |turns| turns[0].messages[0].client_id = sent.attempt_id);
    }
}

impl Deref for Bound {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

/// An exchange whose text is its id.
pub fn request(binding: &str, id: &str) -> StartExchangeRequest {
    let (binding, exchange_id) = (binding.to_owned(), id.to_owned());
    StartExchangeRequest { binding, exchange_id, request: id.into(), ..Default::default() }
}

/// Asserts that `words` stand in `text`.
#[track_caller]
pub fn says(text: &impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
