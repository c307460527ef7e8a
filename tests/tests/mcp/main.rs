//! `relay mcp` under the official client and under Codex, the plugin, and the host route.

mod agent;
mod installing;
mod packs;

#[track_caller]
fn says(text: &impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}
