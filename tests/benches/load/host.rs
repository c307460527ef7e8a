//! A host that costs next to nothing: it answers at once, and keeps one turn of a conversation.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use relay_carrier::{Action, Host};
use relay_proto::carrier::{observe_request::Window, *};
use relay_rules::limits;

/// The model never finishes in a conversation whose name begins so.
pub const SILENT: &str = "silent";
/// In this conversation the model gives [`longest_answer`].
pub const LONGEST: &str = "longest";

/// Lines of 64 bytes, each with characters that JSON escapes.
pub fn longest_answer() -> String {
    format!("{:.<63}\n", r#"One line of a "long" reply"#).repeat(limits::REPLY_BYTES / 64)
}

pub fn answer(request: &str) -> String {
    request.to_ascii_uppercase()
}

#[derive(Default)]
pub struct InstantHost(Mutex<HashMap<String, Turn>>);

impl InstantHost {
    fn turns(&self) -> MutexGuard<'_, HashMap<String, Turn>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait::async_trait]
impl Host for InstantHost {
    fn routes(&self) -> Vec<Route> {
        vec![Route {
            target_kind: "test".into(),
            can_observe: true,
            can_send: true,
            gets_events: true,
            stores_attempt_id: true,
            attachment_types: vec!["*/*".into()],
            ..Route::default()
        }]
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        // Only a submit changes a conversation, and the coordinator never waits for that.
        let wait = request.wait.as_ref().and_then(relay_proto::time::duration);
        if let Some(wait) = wait.filter(|_| !request.cursor.is_empty()) {
            tokio::time::sleep(wait).await;
        }
        let turn = self.turns().get(&request.target).cloned();
        let running = turn.as_ref().is_some_and(|turn| turn.end() == TurnEnd::Unspecified);
        Observation {
            identity: request.target,
            mode: Mode::Agent.into(),
            activity: if running { Activity::Generating } else { Activity::Idle }.into(),
            boundary_seen: matches!(request.window, Some(Window::After(_))),
            cursor: turn.as_ref().map_or("empty".into(), |turn| turn.id.clone()),
            turns: turn.into_iter().collect(),
            ..Observation::default()
        }
    }

    async fn submit(&self, Action { target, attempt_id, text, attachments, .. }: Action) -> Fate {
        let message = |role: Role, text| Message {
            id: format!("{attempt_id}-{role:?}"),
            client_id: attempt_id.clone(),
            role: role.into(),
            text,
            form: TextForm::Source.into(),
            ..Message::default()
        };
        let reply = if target.ends_with(LONGEST) { longest_answer() } else { answer(&text) };
        let reply = message(Role::Assistant, reply);
        let attachments = vec![ShownAttachment::default(); attachments.len()];
        let messages = vec![Message { attachments, ..message(Role::User, text) }];
        let mut turn = Turn { id: attempt_id, messages, ..Turn::default() };
        if !target.contains(SILENT) {
            turn.messages.push(reply);
            turn.set_end(TurnEnd::Completed);
            turn.set_witness(Witness::Host);
        }
        self.turns().insert(target, turn);
        Fate::acknowledged("the instant host took it")
    }

    async fn release(&self, _: &str) -> Cleanup {
        Cleanup { released: true, proof: "the instant host holds nothing".into() }
    }
}
