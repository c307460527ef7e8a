//! Relay on the test host, with one conversation bound as `a`.

use std::{ffi::OsStr, path::Path, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use relay_proto::json::object;
use relay_sdk::v1::StartExchangeRequest;
use relay_tests::{Run, Service, Stack, TestHost, wait_for, wait_until};
use rustix::process::Signal;
use serde_json::Value;

/// Makes an unseen message uncertain at once.
pub const SHORT_GRACE: (&str, &str) = ("RELAY_GRACE_PERIOD", "200ms");

pub struct Rig {
    pub stack: Stack,
    pub host: Arc<TestHost>,
    pub target: String,
}

impl Rig {
    /// Starts only the test host's carrier.
    pub async fn new(variables: &[(&str, &str)]) -> Result<Self> {
        let (mut stack, host) = (Stack::new()?, TestHost::new("test"));
        for (name, value) in variables {
            stack.env(name, value);
        }
        stack.add_carrier("test", host.clone()).await?;
        Ok(Self { stack, target: host.conversation(), host })
    }

    pub async fn start(variables: &[(&str, &str)]) -> Result<Self> {
        Self::new(variables).await?.bound().await
    }

    /// Starts `relay up`, and binds the conversation.
    pub async fn bound(mut self) -> Result<Self> {
        self.stack.up().await?;
        self.stack.bind("a", &self.target).await?;
        Ok(self)
    }

    /// Runs `relay token create` and returns the secret.
    pub async fn caller(&self, name: &str, rights: &[&str]) -> Result<String> {
        let made = self.stack.json(&[&["token", "create", name], rights].concat()).await?;
        text(&made["secret"]).map(str::to_owned)
    }

    /// Runs a command with `--json` as the caller whose secret this is.
    pub async fn run_as(&self, secret: &str, args: &[&str]) -> Result<Run> {
        Run::of(self.stack.command(args).arg("--json").env("RELAY_TOKEN", secret)).await
    }

    /// The reason for which that caller's command fails.
    pub async fn refusal(&self, secret: &str, args: &[&str]) -> Result<String> {
        let failure = self.run_as(secret, args).await?.exits(1)?.json()?;
        text(&failure["reason"]).map(str::to_owned)
    }

    /// Starts an exchange whose text is its id, and does not wait.
    pub async fn begin(&self, id: &str) -> Result<()> {
        self.stack.client().await?.start(request("a", id)).await?;
        Ok(())
    }

    pub async fn until(&self, id: &str, field: &str, value: &str) -> Result<Value> {
        until(&self.stack, id, field, value).await
    }
}

/// An exchange whose text is its id.
pub fn request(binding: &str, id: &str) -> StartExchangeRequest {
    let (binding, exchange_id) = (binding.to_owned(), id.to_owned());
    StartExchangeRequest { binding, exchange_id, request: id.into(), ..Default::default() }
}

/// The JSON form of an exchange, once its `field` has `value`.
pub async fn until(stack: &Stack, id: &str, field: &str, value: &str) -> Result<Value> {
    let (client, mut last) = (stack.client().await?, Value::Null);
    let found = wait_until(&format!("{id} to have {field} {value}"), async || {
        last = client.exchange(id).await.map_or(Value::Null, |it| object(&it).into());
        last[field] == value || last["receipt_path"].is_string()
    })
    .await;
    ensure!(found.is_ok() && last[field] == value, "{id} has no {field} {value}: {last:#}");
    Ok(last)
}

/// Sends SIGTERM, and returns once the coordinator takes no more calls.
pub async fn begin_to_stop(stack: &mut Stack, service: Service) -> Result<()> {
    let channel = stack.channel(&stack.url(service), None)?;
    stack.process(service)?.signal(Signal::TERM)?;
    let refusal = async || Ok(channel.check_health(Duration::from_secs(5)).await.err());
    wait_for("the service to stop serving", refusal).await.map(drop)
}

pub fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not text"))
}

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub fn tool(name: &str) -> Result<PathBuf> {
    let path = repository().join("target/tools/bin").join(name);
    ensure!(path.exists(), "{name} is missing; run `cargo xtask install {name}`");
    Ok(path)
}

/// Any program, with the stack's variables.
pub fn program(stack: &Stack, program: impl AsRef<OsStr>) -> tokio::process::Command {
    stack.program(program).into()
}

/// Every file under `folder`.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        found.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    Ok(found)
}

pub fn holds(file: &Path, text: &str) -> bool {
    std::fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}
