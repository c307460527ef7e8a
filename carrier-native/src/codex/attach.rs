//! Codex's own terminal interface, on the server that Relay uses.

use std::process::Command;

use relay_service::{Error, Settings};

use super::options::Options;

/// Every user of the machine can read a command's arguments, so the token goes in a variable.
const TOKEN_VARIABLE: &str = "RELAY_CODEX_TOKEN";

/// Shows `thread` through the server at `address`. Codex repeats an open prompt to it.
pub fn interface(settings: &Settings, address: &str, thread: &str) -> Result<Command, Error> {
    let options = Options::read(settings)?;
    let mut command = Command::new(&options.program);
    command.args(["resume", "--remote", address]);
    // Otherwise Codex offers to move the thread to the folder in which the person happens to be.
    command.args(["-c", "tui.resume_cwd=session"]);
    // The token is not shown to a server other than the one that it was set for.
    let takes_token = address.starts_with("ws://") && options.url.is_none_or(|url| url == address);
    if let Some(token) = options.token.filter(|_| takes_token) {
        command.args(["--remote-auth-token-env", TOKEN_VARIABLE]).env(TOKEN_VARIABLE, token);
    }
    command.arg(thread);
    Ok(command)
}
