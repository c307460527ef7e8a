//! What the tests of operations share.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use relay_tests::{Service, Stack, wait_for};
use rustix::process::Signal;
use serde_json::Value;

/// Makes an unseen message uncertain at once.
pub const SHORT_GRACE: (&str, &str) = ("RELAY_GRACE_PERIOD", "200ms");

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
