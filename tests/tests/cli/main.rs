//! The command line as a person or a script meets it: flags, output, JSON and exit codes.

#![allow(clippy::unwrap_used)]

mod asking;
mod attaching;
mod bindings;
mod evidence;
mod files;
mod finding;
mod material;
mod outcomes;
mod several;
mod starting;
mod steering;
mod terminal;
mod upkeep;
mod watching;

use anyhow::Result;
use relay_tests::{Bound, Run, says};
use serde_json::Value;

/// Runs a command that must fail with `--json`, and checks that both streams name the reason.
async fn refused(
    relay: &relay_tests::Stack,
    args: &[&str],
    code: i32,
    reason: &str,
) -> Result<Value> {
    let run = relay.relay(&[&["--json"], args].concat()).await?.exits(code)?;
    let json = run.json()?;
    assert_eq!(json["reason"], reason, "{args:?}: {json:#}");
    assert!(json["detail"].is_string() && json["remedy"].is_string(), "{json:#}");
    says(&run.stderr, if code == 2 { "error:" } else { reason });
    Ok(json)
}

/// What a command that must succeed prints for a person.
async fn printed(relay: &relay_tests::Stack, args: &[&str]) -> Result<String> {
    Ok(relay.relay(args).await?.ok()?.stdout)
}

/// Runs a command with `input` on its standard input.
async fn piped(relay: &Bound, args: &[&str], input: &[u8]) -> Result<Run> {
    let file = relay.dir().join("input");
    std::fs::write(&file, input)?;
    Run::of(relay.command(args).stdin(std::fs::File::open(file)?)).await
}
