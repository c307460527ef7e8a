//! What many tests ask of a running coordinator.

use anyhow::{Context, Result, ensure};
use relay_proto::{json::object, v1::Exchange};
use serde_json::Value;

use super::{Run, Stack};
use crate::wait_for_exchange;

impl Stack {
    /// Runs `relay token create` and returns the secret.
    pub async fn caller(&self, name: &str, rights: &[&str]) -> Result<String> {
        let made = self.json(&[&["token", "create", name], rights].concat()).await?;
        made["secret"].as_str().map(str::to_owned).context("no secret")
    }

    /// Runs a command with `--json` as the caller whose secret this is.
    pub async fn run_as(&self, secret: &str, args: &[&str]) -> Result<Run> {
        Run::of(self.command(args).arg("--json").env("RELAY_TOKEN", secret)).await
    }

    /// The reason for which that caller's command fails.
    pub async fn refusal(&self, secret: &str, args: &[&str]) -> Result<String> {
        let failure = self.run_as(secret, args).await?.exits(1)?.json()?;
        failure["reason"].as_str().map(str::to_owned).context("no reason")
    }

    /// The JSON form of an exchange, once its `field` has `value`. Fails if it ends otherwise.
    pub async fn reaches(&self, id: &str, field: &str, value: &str) -> Result<Value> {
        let client = self.client().await?;
        let json = |exchange: &Exchange| Value::from(object(exchange));
        let enough = |it: &Exchange| it.receipt_path.is_some() || json(it)[field] == value;
        let found = wait_for_exchange(&client, id, enough).await;
        let found = json(&found.with_context(|| format!("{id} has no {field} {value}"))?);
        ensure!(found[field] == value, "{id} has ended with no {field} {value}: {found:#}");
        Ok(found)
    }
}
