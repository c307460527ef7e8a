//! Groups a session's messages into turns.
//!
//! A turn is one run of OpenCode's loop. The parent links do not show it: each step points at the
//! newest prompt, which may be a steer, a stranger's or the one that follows a compaction.

use relay_opencode::wire::Message;
use relay_proto::carrier::{self, Generation, Role, TextForm};

use super::message::{ID_PREFIX, Stored};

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
    let compaction = |message: &Message| message.part("compaction").is_some_and(|part| part.auto);
    // Until its parts are stored, a prompt may yet turn out to be a compaction.
    let is_arriving = running && rest.len() == 1 && prompt.parts.is_empty();
    if is_arriving || compaction(prompt) || resumes_after_compaction(turn) {
        return true;
    }
    let Some(step) = turn.iter().rfind(|message| !message.is_prompt()) else { return true };
    let (waiting, later) = rest.split_at(rest.iter().take_while(|m| m.is_prompt()).count());
    // A steer starts no run, so whatever took it up was running already.
    let only_steers = waiting.iter().all(|prompt| prompt.is_steer() || compaction(prompt));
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
        && (step.part("tool").is_some() && step.info.finish.is_some()
            || step.info.finish.as_deref() == Some("unknown"));
    prompt.info.time.created < completed + if had_more_to_do { BETWEEN_STEPS_MS } else { 0 }
}

/// Whether the next prompt is the one with which OpenCode goes on after an automatic compaction.
/// If the provider had refused the request as too large, that is an unmarked copy of the last one.
fn resumes_after_compaction(turn: &[Message]) -> bool {
    let [.., request, summary] = turn else { return false };
    summary.info.summary
        && summary.info.error.is_none()
        && summary.info.time.completed.is_some()
        && request.part("compaction").is_some_and(|part| part.auto)
}

/// The part of `turn` that answers its prompts.
///
/// A compaction can follow a finished answer, and OpenCode then asks the model to continue. Unless
/// that leads to more work, what the model says to it does not replace the answer.
pub fn without_afterthought(turn: &[Message]) -> &[Message] {
    let is_idle_talk = |message: &Message| {
        message.part("tool").is_none() && (!message.is_prompt() || message.is_synthetic())
    };
    let talk = turn.len() - turn.iter().rev().take_while(|message| is_idle_talk(message)).count();
    let answer = turn[talk..].windows(2).position(|pair| {
        pair[0].is_answer() && pair[1].part("compaction").is_some_and(|part| part.auto)
    });
    answer.map_or(turn, |answer| &turn[..=talk + answer])
}

/// The turn's dialogue: its prompts, and the steps that said something or ended it.
pub fn dialogue(turn: &[Message]) -> Vec<carrier::Message> {
    let answering = without_afterthought(turn).len();
    let messages = turn.iter().enumerate().filter_map(|(at, message)| {
        let text = message.text();
        let common = carrier::Message {
            id: message.info.id.clone(),
            form: TextForm::Source.into(),
            ..carrier::Message::default()
        };
        if !message.is_prompt() {
            let commentary = at >= answering
                || message.info.summary
                || message.part("tool").is_some()
                || message.info.finish.as_deref() == Some("unknown");
            let role = Role::Assistant.into();
            let is_shown = !text.is_empty() || message.is_answer();
            return is_shown.then_some(carrier::Message { role, commentary, text, ..common });
        }
        // A prompt's parts are stored a moment after it.
        if message.parts.is_empty() || message.part("compaction").is_some() {
            return None;
        }
        let is_copy = resumes_after_compaction(&turn[..at])
            && turn[at - 2].part("compaction").is_some_and(|part| part.overflow)
            && turn[..at].iter().any(|earlier| earlier.is_prompt() && earlier.text() == text);
        let client_id = message.info.id.strip_prefix(ID_PREFIX).unwrap_or_default().to_owned();
        Some(carrier::Message {
            role: Role::User.into(),
            synthetic: message.is_synthetic() || (is_copy && client_id.is_empty()),
            // The step in progress always runs to its end.
            generation: if at > 0 { Generation::Continued } else { Generation::Unspecified }.into(),
            client_id,
            text,
            ..common
        })
    });
    messages.collect()
}
