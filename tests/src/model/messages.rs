//! Anthropic's Messages API, as much of it as Claude Code needs.

use std::convert::Infallible;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response, Sse, sse::Event},
};
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};

use super::{Reply, Request, Script, reply::Step};
use crate::claude::{list, unframed};

pub async fn serve(State(script): State<Script>, Json(mut body): Json<Value>) -> Response {
    let (model, is_stream) = (body["model"].clone(), body["stream"] == true);
    // Claude Code offers no tools when it wants a title or the like.
    let reply = if list(&body["tools"]).is_empty() {
        Reply::new().answer("Untitled")
    } else {
        let (_, reply) = script.answer(request(list(&body["messages"])));
        if let Some(messages) = body["messages"].as_array_mut() {
            let answered = messages.iter().rposition(|it| it["role"] == "assistant");
            messages.drain(..answered.map_or(0, |at| at + 1));
        }
        body["system"].take();
        body["tools"] = list(&body["tools"]).iter().map(|tool| tool["name"].clone()).collect();
        script.lock().last_call = body;
        reply
    };
    if let Some(status) = reply.http_error.and_then(|status| StatusCode::from_u16(status).ok()) {
        let message = if status == 400 { "prompt is too long" } else { "scripted" };
        let error = json!({"type": "error", "error": {"type": "api_error", "message": message}});
        return (status, Json(error)).into_response();
    }
    // After a broken stream, Claude Code asks for the answer in one piece.
    if !is_stream {
        return Json(whole(model, reply).await).into_response();
    }
    let (events, stream) = mpsc::unbounded_channel();
    tokio::spawn(play(model, reply, move |event| drop(events.send(event))));
    let frame = |event: Value| {
        let name = event["type"].as_str().unwrap_or_default();
        Ok::<_, Infallible>(Event::default().event(name).data(event.to_string()))
    };
    Sse::new(UnboundedReceiverStream::new(stream).map(frame)).into_response()
}

/// Each text block counts as a message, since Claude Code merges messages that follow each other.
fn request(messages: &[Value]) -> Request {
    let (mut user_texts, mut ends_with_user, mut tool_output) = (Vec::new(), false, None);
    for content in messages.iter().filter(|it| it["role"] == "user").map(|it| &it["content"]) {
        let texts = content.as_str().into_iter();
        let texts = texts.chain(list(content).iter().filter_map(|block| block["text"].as_str()));
        let before = user_texts.len();
        let said = texts.filter(|text| !text.starts_with("<system-reminder>"));
        user_texts.extend(said.map(|text| unframed(text).to_owned()));
        ends_with_user = user_texts.len() > before;
        let result = list(content).iter().find(|block| block["type"] == "tool_result");
        let output = result.map(|result| &result["content"]);
        tool_output = output.map(|out| out.as_str().map_or_else(|| out.to_string(), String::from));
    }
    let images = super::images(messages.iter().map(|message| &message["content"]));
    Request { user_texts, ends_with_user, tool_output, images }
}

async fn whole(model: Value, reply: Reply) -> Value {
    let (sender, events) = std::sync::mpsc::channel();
    play(model, reply, move |event| drop(sender.send(event))).await;
    let mut events: Vec<_> = events.iter().collect();
    let text: String = events.iter().filter_map(|it| it["delta"]["text"].as_str()).collect();
    let mut message = events[0]["message"].take();
    message["content"] = json!([{"type": "text", "text": text}]);
    message["stop_reason"] = "end_turn".into();
    message
}

async fn play(model: Value, reply: Reply, emit: impl Fn(Value)) {
    let id = uuid::Uuid::new_v4().simple();
    let usage = json!({"input_tokens": reply.input_tokens, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "usage": usage,
    });
    emit(json!({"type": "message_start", "message": message}));
    let start = |index: usize, block: Value| {
        emit(json!({"type": "content_block_start", "index": index, "content_block": block}));
    };
    let delta = |index: usize, delta: Value| {
        emit(json!({"type": "content_block_delta", "index": index, "delta": delta}));
    };
    let close = |index: &mut usize| {
        emit(json!({"type": "content_block_stop", "index": index}));
        *index += 1;
    };
    let (mut index, mut is_open, mut stop) = (0, false, "end_turn".to_owned());
    for step in reply.steps {
        match step {
            Step::Stream(text) => {
                if !std::mem::replace(&mut is_open, true) {
                    start(index, json!({"type": "text", "text": ""}));
                }
                delta(index, json!({"type": "text_delta", "text": text}));
            }
            Step::Finish { .. } => {
                is_open = false;
                close(&mut index);
            }
            Step::Tool { name, arguments } => {
                let id = format!("toolu_{id}_{index}");
                start(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}}));
                let arguments = arguments.to_string();
                delta(index, json!({"type": "input_json_delta", "partial_json": arguments}));
                close(&mut index);
                stop = "tool_use".into();
            }
            Step::Wait(gate) => gate.pass().await,
            Step::Sleep(time) => sleep(time).await,
            Step::Cut => return,
            Step::Fail { code } => {
                return emit(json!({"type": "error", "error": {"type": code, "message": code}}));
            }
            Step::Incomplete { reason } => stop = reason,
        }
    }
    emit(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
    emit(json!({"type": "message_stop"}));
}
