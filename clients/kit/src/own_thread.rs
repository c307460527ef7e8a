//! Keeping an agent from asking the thread that it runs in.

use std::env;

use relay_sdk::Client;

use crate::{Failure, Outcome};

/// The Codex thread whose agent runs this command, if one does.
pub fn own_thread() -> Option<String> {
    env::var("CODEX_THREAD_ID").ok()
}

/// An agent that asks its own thread would wait for a turn that cannot end until the wait does.
pub async fn refuse_own_thread(client: &Client, binding: &str, thread: Option<&str>) -> Outcome {
    let Some(thread) = thread else { return Ok(()) };
    let target = client.binding(binding).await?.target;
    if target.eq_ignore_ascii_case(&format!("codex:{thread}")) {
        let detail =
            format!("`{binding}` is the very thread that is asking, so it could not answer");
        return Err(Failure::new("own_thread", detail, "Ask a binding of another conversation."));
    }
    Ok(())
}
