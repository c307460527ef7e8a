//! What a host wrote under a speaker's role is counted, and is not dialogue.

use anyhow::Result;
use serde_json::json;

use super::{first, left_out};

#[test]
fn claude_codes_shell_commands_hooks_and_reminders_are_left_out() -> Result<()> {
    let prompts = [
        "<bash-input>relay bind cc --here</bash-input>",
        "<user-prompt-submit-hook>lint</user-prompt-submit-hook>",
        "Stop hook feedback:\ngo on",
        "Why?\n\n<system-reminder>one</system-reminder>\n<system-reminder>two</system-reminder>",
    ];
    let rows = prompts.iter().enumerate().map(|(at, content)| {
        let parent = at.checked_sub(1).map(|before| format!("u{before}"));
        let message = json!({"role": "user", "content": content});
        let row = json!({"type": "user", "sessionId": "s", "uuid": format!("u{at}"), "parentUuid": parent, "message": message});
        format!("{row}\n")
    });
    let (dialogue, report) = first(rows.collect::<String>())?;
    assert_eq!(dialogue, ["user: Why?"]);
    assert_eq!(left_out(&report), ["4 × hidden or injected context"]);
    Ok(())
}

#[test]
fn a_saved_gemini_chat_begins_after_its_set_up() -> Result<()> {
    let turns = [
        ("user", "This is the Gemini CLI. We are setting up the context for our chat."),
        ("model", "Got it. Thanks for the context!"),
        ("user", "Here is the file."),
        ("model", "Got it. Thanks for the file."),
    ];
    let chat = json!(turns.map(|(role, text)| json!({"role": role, "parts": [{"text": text}]})));
    let expected = ["user: Here is the file.", "assistant: Got it. Thanks for the file."];
    assert_eq!(first(chat.to_string())?.0, expected);
    Ok(())
}
