//! Text that has the user's role, but that a program or another agent wrote.

use super::transcript::{FROM_AGENT, INJECTED, is_tagged};

/// The frames in which agents' hosts hand over another agent's words.
const AGENT_TAGS: [&str; 6] = [
    "teammate-message",
    "agent-message",
    "cross-session-message",
    "channel",
    "subagent_notification",
    "agent_message",
];
const AGENT_OPENINGS: [&str; 2] =
    ["Another Claude session sent a message", "A peer session sent a message"];

const CONTEXT_TAGS: [&str; 9] = [
    "environment_context",
    "user_instructions",
    "skill",
    "user_shell_command",
    "turn_aborted",
    "recommended_plugins",
    "session_context",
    "hook_context",
    "state_snapshot",
];
const CONTEXT_OPENINGS: [&str; 3] = [
    "# AGENTS.md instructions",
    "This is the Gemini CLI. We are setting up the context",
    "System: Please continue.",
];

/// How the reply begins that Gemini CLI writes for the model after context of its own.
pub const ACKNOWLEDGEMENT: &str = "Got it. Thanks for the";

/// Why one part of a user's message is not the user's, if it is not.
pub fn not_typed(part: &str) -> Option<&'static str> {
    let is = |tags: &[&str], openings: &[&str]| {
        tags.iter().any(|tag| is_tagged(part, tag))
            || openings.iter().any(|opening| part.trim_start().starts_with(opening))
    };
    (is(&AGENT_TAGS, &AGENT_OPENINGS).then_some(FROM_AGENT))
        .or_else(|| is(&CONTEXT_TAGS, &CONTEXT_OPENINGS).then_some(INJECTED))
}
