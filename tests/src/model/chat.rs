//! OpenAI's Chat Completions API, as much of it as OpenCode and `relay pack answer` need.

use std::convert::Infallible;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response, Sse, sse::Event},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::{Reply, Request, Script, reply::Step};

#[derive(Deserialize)]
pub struct Body {
    messages: Vec<Message>,
    #[serde(default)]
    stream: bool,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    #[serde(default)]
    content: Value,
}

impl Message {
    fn text_if(&self, role: &str) -> Option<String> {
        (self.role == role).then(|| match &self.content {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        })
    }
}

pub async fn serve(State(script): State<Script>, headers: HeaderMap, body: Json<Body>) -> Response {
    let Json(Body { messages, stream }) = body;
    let key = headers.get("authorization").and_then(|key| key.to_str().ok());
    script.lock().keys.extend(key.map(str::to_owned));
    let (number, reply) = script.answer(Request {
        images: super::images(messages.iter().map(|message| &message.content)),
        ends_with_user: messages.last().is_some_and(|last| last.role == "user"),
        tool_output: messages.last().and_then(|last| last.text_if("tool")),
        user_texts: messages.iter().filter_map(|message| message.text_if("user")).collect(),
    });
    if let Some(status) = reply.http_error.and_then(|status| StatusCode::from_u16(status).ok()) {
        let error = json!({"error": {"message": "scripted"}});
        return (status, [("retry-after-ms", "1")], Json(error)).into_response();
    }
    if !stream {
        return Json(whole(number, reply).await).into_response();
    }
    let (chunks, stream) = mpsc::unbounded_channel();
    let emit = move |chunk: Value| {
        let _ = chunks.send(Ok::<_, Infallible>(Event::default().data(chunk.to_string())));
    };
    tokio::spawn(play(number, reply, emit));
    Sse::new(UnboundedReceiverStream::new(stream)).into_response()
}

/// The chunks joined into one answer.
async fn whole(number: usize, reply: Reply) -> Value {
    let (sender, chunks) = std::sync::mpsc::channel();
    play(number, reply, move |mut chunk| drop(sender.send(chunk["choices"][0].take()))).await;
    let chunks: Vec<_> = chunks.iter().collect();
    let content: String = chunks.iter().filter_map(|it| it["delta"]["content"].as_str()).collect();
    let finish = chunks.last().map(|last| &last["finish_reason"]);
    json!({"choices": [{"message": {"content": content}, "finish_reason": finish}]})
}

async fn play(number: usize, reply: Reply, emit: impl Fn(Value)) {
    let delta = |delta: Value| emit(json!({"choices": [{"index": 0, "delta": delta}]}));
    let (mut finish, mut calls) = ("stop".to_owned(), 0);
    for step in reply.steps {
        match step {
            Step::Stream(text) => delta(json!({"content": text})),
            // This API has one message to a reply, and no phases.
            Step::Finish { .. } => {}
            Step::Tool { name, arguments } => {
                let arguments =
                    if arguments.is_null() { "{".into() } else { arguments.to_string() };
                let function = json!({"name": name, "arguments": arguments});
                let id = format!("call_{number}_{calls}");
                delta(json!({"tool_calls": [{"index": calls, "id": id, "function": function}]}));
                (finish, calls) = ("tool_calls".into(), calls + 1);
            }
            Step::Wait(gate) => gate.pass().await,
            Step::Sleep(time) => sleep(time).await,
            Step::Cut => return,
            Step::Fail { code } => return emit(json!({"error": {"code": code, "message": code}})),
            Step::Incomplete { reason } => finish = reason,
        }
    }
    emit(json!({
        "choices": [{"index": 0, "delta": {}, "finish_reason": finish}],
        "usage": {"prompt_tokens": reply.input_tokens, "completion_tokens": 1},
    }));
}
