//! Groups a session's messages into turns.
//!
//! A turn is one run of OpenCode's loop. The parent links do not show it: each step points at the
//! newest prompt, which may be a steer, a stranger's or the one that follows a compaction.

use relay_opencode::{names::Finish, wire::Message};

/// How soon after a step that leaves work to do the loop has surely begun its next one.
const BETWEEN_STEPS_MS: u64 = 5_000;

/// Splits `history`, which ends with the session's newest message. The first turn is whole only if
/// the history is.
pub fn split(history: &[Message], running: bool) -> Vec<&[Message]> {
    let mut turns = Vec::new();
    let mut start = 0;
    for at in 1..history.len() {
        if history[at].is_prompt() && !joins(&history[start..at], &history[at..], running) {
            turns.push(&history[start..at]);
            start = at;
        }
    }
    turns.extend((!history.is_empty()).then(|| &history[start..]));
    turns
}

/// Whether the prompt that `rest` begins with arrived while `turn` was running.
fn joins(turn: &[Message], rest: &[Message], running: bool) -> bool {
    let ([.., previous], [prompt, ..]) = (turn, rest) else { return false };
    if prompt.mark().is_some_and(|mark| mark.after.as_ref() == Some(&previous.info.id)) {
        return false;
    }
    // Until its parts are stored, a prompt may yet turn out to be a compaction.
    let is_arriving = running && rest.len() == 1 && prompt.parts.is_empty();
    if is_arriving || prompt.is_auto_compaction() || resumes_after_compaction(turn) {
        return true;
    }
    let Some(step) = turn.iter().rfind(|message| message.is_step()) else { return true };
    // Another process can store a step of its own, such as a shell command, while ours is open.
    if turn.iter().any(|message| message.info.time.completed > Some(prompt.info.time.created)) {
        return true;
    }
    let (waiting, later) = rest.split_at(rest.iter().take_while(|m| m.is_prompt()).count());
    // A steer starts no run, so whatever took it up was running already.
    let only_steers = waiting.iter().all(|prompt| prompt.is_steer() || prompt.is_auto_compaction());
    if only_steers && (running || !later.is_empty()) {
        return true;
    }
    let Some(completed) = step.info.time.completed else {
        // A step that never completed, though others followed it, died with its process.
        return later.is_empty();
    };
    let had_more_to_do = step.info.error.is_none()
        && !step.was_refused()
        && !step.info.summary
        && (step.awaits_tool() && step.info.finish.is_some()
            || matches!(step.info.finish, Some(Finish::ToolCalls | Finish::Unknown)));
    had_more_to_do && prompt.info.time.created < completed.saturating_add(BETWEEN_STEPS_MS)
}

/// Whether the next prompt is the one with which OpenCode goes on after an automatic compaction.
/// If the provider had refused the request as too large, that is an unmarked copy of the last one.
pub fn resumes_after_compaction(turn: &[Message]) -> bool {
    let [.., request, summary] = turn else { return false };
    summary.info.summary
        && summary.info.error.is_none()
        && summary.info.time.completed.is_some()
        && request.is_auto_compaction()
}

/// The part of `turn` that answers its prompts.
///
/// A compaction can follow a finished answer, and OpenCode then asks the model to continue. Unless
/// that leads to more work, what the model says to it does not replace the answer.
pub fn without_afterthought(turn: &[Message]) -> &[Message] {
    let is_idle_talk = |message: &Message| {
        !message.awaits_tool() && (!message.is_prompt() || message.is_synthetic())
    };
    let talk = turn.len() - turn.iter().rev().take_while(|message| is_idle_talk(message)).count();
    let answer = turn[talk..]
        .windows(2)
        .position(|pair| pair[0].is_answer() && pair[1].is_auto_compaction());
    answer.map_or(turn, |answer| &turn[..=talk + answer])
}
