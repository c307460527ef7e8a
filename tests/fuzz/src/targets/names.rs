//! The spellings of a conversation.

use anyhow::{Result, ensure};
use relay_carrier::Spelling;

use crate::Target;

pub const TARGETS: Target = Target { name: "targets", seeds: || Ok(seeds()), check };

const UUID: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";

fn seeds() -> Vec<Vec<u8>> {
    let spellings = [
        format!("codex:{UUID}"),
        format!("chatgpt:{}", UUID.to_uppercase()),
        format!("https://chatgpt.com/c/{UUID}?model=x#end"),
        format!("https://chat.openai.com/g/g-p-1-notes/c/{UUID}/"),
        "opencode:ses_5f2a9c1e0ffeAbCdEfGhIjKlMn".into(),
        "test:a.b-c".into(),
    ];
    spellings.map(Vec::from).into()
}

/// A target has one spelling, which is plain, and names nothing that the text did not.
fn check(input: &[u8]) -> Result<bool> {
    let text = String::from_utf8_lossy(input);
    let plain = match relay_chatgpt::resolve(&text, relay_chatgpt::ORIGIN) {
        Spelling::Of(target) => target,
        Spelling::Malformed => return Ok(false),
        Spelling::Unknown => text.to_string(),
    };
    let Ok(target) = relay_rules::Target::parse(&plain) else { return Ok(false) };
    let name = target.as_str();
    ensure!(relay_rules::Target::parse(name).is_ok_and(|again| again == target), "{name} changes");
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c));
    ensure!(plain && name.len() <= 200, "{name} is not plain");
    let id = name[target.kind().len() + 1..].to_ascii_lowercase();
    ensure!(text.to_ascii_lowercase().contains(&id), "{name} was made up");
    Ok(true)
}
