//! OpenAI's Responses API, as much of it as Codex needs, and OpenCode for text.

use std::convert::Infallible;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response, Sse, sse::Event},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};

use super::{Reply, Request, Script, reply::Step};

#[derive(Deserialize)]
pub struct Body {
    input: Vec<Input>,
}

#[derive(Deserialize)]
struct Input {
    role: Option<String>,
    #[serde(default)]
    content: Value,
    output: Option<Value>,
}

impl Input {
    fn is_users(&self) -> bool {
        self.role.as_deref() == Some("user")
    }

    fn into_text(self) -> String {
        let parts = self.content.as_array().into_iter().flatten();
        parts.filter_map(|part| part["text"].as_str()).collect()
    }
}

pub async fn serve(State(script): State<Script>, Json(Body { input }): Json<Body>) -> Response {
    let output = input.last().and_then(|last| last.output.as_ref());
    let (number, reply) = script.answer(Request {
        images: super::images(input.iter().map(|item| &item.content)),
        ends_with_user: input.last().is_some_and(Input::is_users),
        tool_output: output.map(|out| out.as_str().map_or_else(|| out.to_string(), String::from)),
        user_texts: input.into_iter().filter(Input::is_users).map(Input::into_text).collect(),
    });
    if let Some(status) = reply.http_error {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        return (status, Json(json!({"error": {"message": "scripted"}}))).into_response();
    }
    let (events, stream) = mpsc::unbounded_channel();
    tokio::spawn(play(number, reply, move |event| drop(events.send(event))));
    let frame = |mut event: Value| {
        event["output_index"] = 0.into();
        Ok::<_, Infallible>(Event::default().data(event.to_string()))
    };
    Sse::new(UnboundedReceiverStream::new(stream).map(frame)).into_response()
}

async fn play(number: usize, reply: Reply, emit: impl Fn(Value)) {
    let message = |id: &str, text: &str, phase: Option<&str>| {
        let content = json!([{"type": "output_text", "text": text}]);
        json!({"type": "message", "role": "assistant", "id": id, "phase": phase, "content": content})
    };
    let mut open: Option<(String, String)> = None;
    for (index, step) in reply.steps.into_iter().enumerate() {
        match step {
            Step::Stream(delta) => {
                let (id, text) = open.get_or_insert_with(|| {
                    let id = format!("msg_{number}_{index}");
                    let item = message(&id, "", None);
                    emit(json!({"type": "response.output_item.added", "item": item}));
                    (id, String::new())
                });
                text.push_str(&delta);
                emit(json!({"type": "response.output_text.delta", "item_id": id, "delta": delta}));
            }
            Step::Finish { phase } => {
                let (id, text) = open.take().unwrap_or_default();
                let item = message(&id, &text, Some(phase));
                emit(json!({"type": "response.output_item.done", "item": item}));
            }
            Step::Tool { name, arguments } => {
                let (namespace, name) = match name.split_once('/') {
                    Some((namespace, name)) => (Some(namespace), name),
                    None => (None, name.as_str()),
                };
                let item = json!({
                    "type": "function_call",
                    "call_id": format!("call_{number}_{index}"),
                    "namespace": namespace,
                    "name": name,
                    "arguments": arguments.to_string(),
                });
                emit(json!({"type": "response.output_item.done", "item": item}));
            }
            Step::Wait(gate) => gate.pass().await,
            Step::Sleep(time) => sleep(time).await,
            Step::Cut => return,
            Step::Fail { code } => {
                let response = json!({"error": {"code": code, "message": "scripted"}});
                return emit(json!({"type": "response.failed", "response": response}));
            }
            Step::Incomplete { reason } => {
                let response = json!({"incomplete_details": {"reason": reason}});
                return emit(json!({"type": "response.incomplete", "response": response}));
            }
        }
    }
    let tokens = reply.input_tokens;
    let usage = json!({"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens});
    let response = json!({"id": format!("resp_{number}"), "usage": (tokens > 0).then_some(usage)});
    emit(json!({"type": "response.completed", "response": response}));
}
