//! A Codex turn in the carrier contract's terms.

use std::collections::HashMap;

use relay_proto::carrier::{Generation, Message, Role, TextForm, ToolUse, Turn, TurnEnd, Witness};

use super::{
    failure::TurnError,
    history::message_id,
    item::{Body, Item, Phase},
    wire::{self, TurnStatus},
};

/// Reports only what the turn itself proves: never a crash, and never that no tool ran.
pub fn translate(turn: &wire::Turn, generations: &HashMap<String, Generation>) -> Turn {
    let end = match turn.status {
        _ if turn.completed_at.is_none() => TurnEnd::Unspecified,
        TurnStatus::Completed => TurnEnd::Completed,
        TurnStatus::Interrupted => TurnEnd::Interrupted,
        TurnStatus::Failed if turn.error.as_ref().is_some_and(TurnError::is_truncation) => {
            TurnEnd::Truncated
        }
        TurnStatus::Failed => TurnEnd::Failed,
        TurnStatus::InProgress => TurnEnd::Unspecified,
    };
    let witness = if end == TurnEnd::Unspecified { Witness::Unspecified } else { Witness::Host };
    let last_tool = turn.items.iter().rposition(|item| matches!(item.body, Body::Tool));
    let opener = turn.items.iter().position(|item| item.body.is_input());
    let last_output = turn.items.iter().rposition(|item| matches!(item.body, Body::Output { .. }));
    let error = turn.error.as_ref().filter(|_| end == TurnEnd::Failed);

    let messages = turn.items.iter().enumerate().filter_map(|(index, item)| {
        let mut message = message(item, last_tool > Some(index), last_output > Some(index))?;
        message.id = message_id(&turn.id, &item.id);
        if item.body.is_input() && opener != Some(index) {
            let key = if message.client_id.is_empty() { &item.id } else { &message.client_id };
            let shown = || generation_after(&turn.items[index - 1], opener == Some(index - 1));
            message.set_generation(generations.get(key).copied().unwrap_or_else(shown));
        }
        Some(message)
    });
    Turn {
        id: turn.id.clone(),
        messages: messages.collect(),
        holds_boundary: false,
        end: end.into(),
        witness: witness.into(),
        tools: last_tool.map_or(ToolUse::Unspecified, |_| ToolUse::Some).into(),
        failure: error.map(TurnError::obstacle),
        failure_is_passing: error.is_some_and(TurnError::is_passing),
        other_items: turn.items.iter().filter_map(|item| item.report.clone()).collect(),
        ..Turn::default()
    }
}

fn message(item: &Item, tool_follows: bool, output_follows: bool) -> Option<Message> {
    let from = |role: Role, text: &str| Message {
        role: role.into(),
        text: text.into(),
        form: TextForm::Source.into(),
        ..Message::default()
    };
    match &item.body {
        Body::Input { client_id, text, images, has_more } => Some(Message {
            client_id: client_id.clone().unwrap_or_default(),
            cut_off: *has_more,
            attachments: images.clone(),
            ..from(Role::User, text)
        }),
        Body::Output { text, phase } => Some(Message {
            commentary: match phase {
                Phase::Commentary => true,
                Phase::Part | Phase::Final => false,
                // Many providers give no phase, and what leads up to a tool call is a preamble.
                Phase::Unmarked => tool_follows,
                Phase::Review => output_follows,
            },
            concludes: *phase == Phase::Final || (*phase == Phase::Unmarked && !tool_follows),
            ..from(Role::Assistant, text)
        }),
        Body::Reasoning | Body::Tool | Body::PersonsCommand | Body::Other => None,
    }
}

/// What the history alone says of a mid-turn message, from the item before it.
fn generation_after(previous: &Item, opened_the_turn: bool) -> Generation {
    match &previous.body {
        _ if opened_the_turn => Generation::Restarted,
        Body::Output { phase: Phase::Final, .. } => Generation::Continued,
        _ => Generation::Unspecified,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn turn(status: &str, completed_at: Option<i64>, items: Value) -> Turn {
        let turn =
            json!({"id": "u", "status": status, "completedAt": completed_at, "items": items});
        translate(&serde_json::from_value(turn).unwrap(), &HashMap::new())
    }

    #[test]
    fn no_status_ends_a_turn_that_has_no_end_time() {
        for status in ["completed", "failed", "interrupted", "inProgress", "somethingNew"] {
            let turn = turn(status, None, json!([]));
            assert_eq!((turn.end(), turn.witness()), (TurnEnd::Unspecified, Witness::Unspecified));
        }
    }

    #[test]
    fn a_message_without_a_phase_is_an_answer_unless_a_tool_follows() {
        let said = |id| json!({"type": "agentMessage", "id": id, "text": id, "phase": null});
        let items = json!([said("a"), {"type": "webSearch", "id": "t"}, said("b")]);
        let turn = turn("completed", Some(1), items);
        let seen: Vec<_> = turn.messages.iter().map(|m| (m.id.as_str(), m.commentary)).collect();
        assert!(turn.messages.iter().all(|message| message.concludes != message.commentary));
        assert_eq!((seen, turn.tools()), (vec![("u/a", true), ("u/b", false)], ToolUse::Some));
    }

    #[test]
    fn a_review_is_answer_text_once() {
        let review = json!({"type": "exitedReviewMode", "id": "r", "review": "Fine."});
        let repeated = json!({"type": "agentMessage", "id": "a", "text": "Fine."});
        for items in [json!([review]), json!([review, repeated])] {
            let messages = turn("completed", Some(1), items).messages;
            assert_eq!(messages.iter().filter(|message| !message.commentary).count(), 1);
        }
    }

    #[test]
    fn a_message_with_an_image_is_more_than_its_text() {
        let content =
            json!([{"type": "text", "text": "look"}, {"type": "localImage", "path": "/p"}]);
        let items = json!([{"type": "userMessage", "id": "a", "content": content}]);
        let message = &turn("completed", Some(1), items).messages[0];
        assert_eq!((message.text.as_str(), message.cut_off), ("look", true));
    }
}
