//! Checking ended turns against the rollout, which records all that the model was told and did.
//!
//! The history leaves things out: some input, such as injected items or the output of a command
//! that a person began in an earlier turn, and some tool calls. It also shows the work that the
//! daemon takes up again after its restart as a turn that nobody asked for.

use relay_proto::carrier::{ItemClass, Role, ToolUse, Turn, TurnEnd, Witness};
use serde_json::Value;

use super::{
    item::report,
    rollout::{Record, Rollout},
};

const UNCHECKED: &str = "that nothing was said to the model which Codex's history leaves out";

/// Text that Codex writes itself, but on a person's behalf.
const PERSONS_KINDS: [&str; 4] =
    ["shell.user_command", "guardian.approved_action", "goal.internal_context", "user.goal"];

/// Who supplies the rest of what Codex tells the model by itself.
const HOSTS_SOURCES: [&str; 5] =
    ["harness", "developer_instructions", "agents_md", "skills", "tool"];

/// A line of the rollout, reduced to what matters here.
#[derive(PartialEq)]
enum Entry {
    Start(String),
    /// The daemon goes on, in this new turn, with the one that its restart cut off.
    Continuation(String),
    End,
    /// A message that has an item in the history.
    Message,
    /// Someone's input that may have none.
    Input(String),
    /// Codex's own notice to the model, or a report from an agent that the model started.
    Notice,
    /// A message to the model that does not say where it came from.
    Unlabelled,
    FinalAnswer,
    ToolUse,
    Unreadable,
}

impl Entry {
    fn starts(&self, turn: &str) -> bool {
        matches!(self, Self::Start(id) | Self::Continuation(id) if id == turn)
    }
}

/// Completes the turns that ended and hold a request. The rollout is opened only if there are any.
pub async fn audit(rollout: impl Future<Output = Option<Rollout>>, turns: &mut Vec<Turn>) {
    let is_due = |turn: &Turn| {
        turn.end() != TurnEnd::Unspecified && turn.messages.iter().any(|m| m.role() == Role::User)
    };
    let Some(oldest) = turns.iter().find(|turn| is_due(turn)) else { return };
    let entries = match rollout.await {
        Some(rollout) => entries_since(rollout, oldest.id.clone()).await,
        None => Vec::new(),
    };
    let mut index = 0;
    while index < turns.len() {
        if is_due(&turns[index]) {
            let section = section(&entries, &turns[index].id);
            join_continuations(turns, index, section.unwrap_or_default());
            complete(&mut turns[index], section);
        }
        index += 1;
    }
}

/// Oldest first, from the start of `turn`, or of the file if that turn began in another.
async fn entries_since(rollout: Rollout, turn: String) -> Vec<Entry> {
    rollout.since(entry, move |entry| entry.starts(&turn)).await.unwrap_or_default()
}

fn entry(record: Option<Record>) -> Option<Entry> {
    let Some(Record { kind, payload }) = record else { return Some(Entry::Unreadable) };
    Some(match (kind.as_str(), payload["type"].as_str().unwrap_or_default()) {
        ("event_msg", "task_started") => {
            let turn = payload["turn_id"].as_str()?.into();
            match payload["turn_attribution"]["turn_trigger"] == "daemon_recovery" {
                true => Entry::Continuation(turn),
                false => Entry::Start(turn),
            }
        }
        ("event_msg", "task_complete" | "turn_aborted") => Entry::End,
        ("response_item", "message") if payload["role"] == "assistant" => {
            let is_final = payload["phase"] == "final_answer" || payload["phase"].is_null();
            return is_final.then_some(Entry::FinalAnswer);
        }
        ("response_item", "message") => return told(&payload),
        ("response_item", "agent_message") => Entry::Notice,
        ("response_item", "reasoning" | "compaction") => return None,
        // Whatever else the model put out may have had effects.
        ("response_item", _) => Entry::ToolUse,
        _ => return None,
    })
}

/// Classes a message to the model by the labels that Codex gives to its parts.
fn told(message: &Value) -> Option<Entry> {
    let labels = &message["internal_chat_message_metadata_passthrough"];
    let Some(kinds) = labels["content_item_kinds"].as_array() else {
        return Some(Entry::Unlabelled);
    };
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.as_str().unwrap_or("unknown")).collect();
    if let Some(kind) = kinds.iter().find(|kind| PERSONS_KINDS.contains(kind)) {
        return Some(Entry::Input((*kind).into()));
    }
    if kinds.iter().any(|kind| kind.starts_with("user.")) {
        return Some(Entry::Message);
    }
    if kinds == ["daemon_recovery.internal_context"] {
        return None;
    }
    let is_hosts = |part: usize| {
        let source = labels["content_item_metadata"][part]["provenance"]["type"].as_str();
        source.map_or(kinds[part] != "unknown", |source| HOSTS_SOURCES.contains(&source))
    };
    Some(match (0..kinds.len()).all(is_hosts) {
        true => Entry::Notice,
        false => Entry::Input("injected item".into()),
    })
}

/// The entries of `turn`, with those of its continuations.
fn section<'a>(entries: &'a [Entry], turn: &str) -> Option<&'a [Entry]> {
    let start = entries.iter().position(|entry| entry.starts(turn))?;
    let rest = entries[start + 1..].split(|entry| matches!(entry, Entry::Start(_))).next()?;
    // What is said to an idle thread follows the last turn's end, and is no part of that turn.
    let last_part = rest.iter().rposition(|it| matches!(it, Entry::Continuation(_))).unwrap_or(0);
    let end = rest[last_part..].iter().position(|entry| *entry == Entry::End);
    Some(end.map_or(rest, |end| &rest[..last_part + end]))
}

fn join_continuations(turns: &mut Vec<Turn>, index: usize, section: &[Entry]) {
    for entry in section {
        let Entry::Continuation(id) = entry else { continue };
        match turns.get(index + 1) {
            Some(next) if next.id == *id => {
                let next = turns.remove(index + 1);
                carry_on(&mut turns[index], next);
            }
            Some(_) => {}
            // It began after the history was read, so the work is not over.
            None => {
                turns[index].set_end(TurnEnd::Unspecified);
                turns[index].set_witness(Witness::Unspecified);
            }
        }
    }
}

/// Makes one turn of the two. It goes by the later one's id, which is the one to steer.
fn carry_on(turn: &mut Turn, mut next: Turn) {
    next.messages.splice(..0, turn.messages.drain(..));
    next.other_items.splice(..0, turn.other_items.drain(..));
    next.holds_boundary = turn.holds_boundary;
    if turn.tools() == ToolUse::Some {
        next.set_tools(ToolUse::Some);
    }
    *turn = next;
}

fn complete(turn: &mut Turn, section: Option<&[Entry]>) {
    let entries = section.unwrap_or_default();
    let is_whole = section.is_some() && !entries.contains(&Entry::Unreadable);
    if entries.contains(&Entry::ToolUse) {
        turn.set_tools(ToolUse::Some);
    } else if is_whole && turn.tools() == ToolUse::Unspecified {
        turn.set_tools(ToolUse::None);
    }

    // What precedes the request is its context, like the turns before it.
    for entry in entries.iter().skip_while(|entry| **entry != Entry::Message) {
        if let Entry::Input(kind) = entry {
            turn.other_items.push(report(kind, ItemClass::Input));
        }
    }
    if !is_whole || entries.contains(&Entry::Unlabelled) {
        turn.missing_proof.push(UNCHECKED.into());
    } else if !is_prompted_after_an_answer(entries) {
        keep_last_conclusions(turn);
    }
}

/// Whether something that has no item made the model go on after a final answer. It also goes on by
/// itself: after a tool call, and when Codex retries a stream that broke after the answer.
fn is_prompted_after_an_answer(entries: &[Entry]) -> bool {
    entries.split(|entry| *entry == Entry::FinalAnswer).skip(1).any(|after| {
        let mut unexplained =
            after.iter().take_while(|it| !matches!(it, Entry::ToolUse | Entry::Message));
        unexplained.any(|entry| matches!(entry, Entry::Input(_) | Entry::Notice))
    })
}

/// A final answer that the model itself added to was not its last word.
fn keep_last_conclusions(turn: &mut Turn) {
    let mut answer_follows = false;
    for message in turn.messages.iter_mut().rev().filter(|message| !message.commentary) {
        message.concludes &= !answer_follows;
        answer_follows = message.role() == Role::Assistant;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_is_not_over_while_the_history_lacks_its_continuation() {
        let mut turns = vec![Turn { end: TurnEnd::Interrupted.into(), ..Turn::default() }];
        join_continuations(&mut turns, 0, &[Entry::End, Entry::Continuation("later".into())]);
        assert_eq!(turns[0].end(), TurnEnd::Unspecified);
    }

    #[tokio::test]
    async fn no_tools_is_claimed_only_for_a_turn_read_back_to_its_start() {
        let started = r#"{"type":"event_msg","payload":{"type":"task_started","turn_id":"u"}}"#;
        let said = r#"{"type":"response_item","payload":{"type":"message"}}"#;
        let called = r#"{"type":"response_item","payload":{"type":"function_call"}}"#;
        for (lines, id, expected) in [
            (vec![called, started, said], "u", ToolUse::None),
            (vec![started, called, said], "u", ToolUse::Some),
            (vec![started, said, r#"{"type":"response_it"#], "u", ToolUse::Unspecified),
            (vec![started, said], "an earlier turn", ToolUse::Unspecified),
            (vec![said], "u", ToolUse::Unspecified),
        ] {
            let entries = entries_since(lines.join("\n").into_bytes().into(), id.into()).await;
            let mut turn = Turn::default();
            complete(&mut turn, section(&entries, id));
            assert_eq!(turn.tools(), expected, "{lines:?}");
        }
    }
}
