//! Asking a host's program for its version.

use std::{io, process::Stdio, time::Duration};

use tokio::{process::Command, time::timeout};

const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// The hosts print `codex-cli 0.177.3`, `1.19.5` and `opencode v2.2.5`.
pub async fn program_version(mut command: Command) -> io::Result<String> {
    command.arg("--version").stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(TIME_TO_ANSWER, command.output()).await??;
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
    let version = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    version.map(String::from).ok_or_else(|| io::Error::other("it printed no version"))
}
