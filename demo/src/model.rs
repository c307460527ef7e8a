//! A model on loopback that repeats what it is told, through OpenAI's Responses API.

use std::{convert::Infallible, sync::Arc};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::State,
    response::{IntoResponse, Sse, sse::Event},
    routing::post,
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

const OPENING: &str = "You said: ";

pub struct Model {
    pub url: String,
    state: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    prompts: watch::Sender<Vec<String>>,
    is_stalled: watch::Sender<bool>,
}

impl Model {
    /// Serves for as long as the process runs.
    pub async fn start() -> Result<Self> {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").await?, Arc::default());
        let url = format!("http://{}/v1", listener.local_addr()?);
        let router = Router::new().route("/v1/responses", post(respond));
        tokio::spawn(axum::serve(listener, router.with_state(Arc::clone(&state))).into_future());
        Ok(Self { url, state })
    }

    pub fn reply_to(prompt: &str) -> String {
        format!("{OPENING}{prompt}")
    }

    /// While it is stalled, each reply stops after its first words.
    pub fn set_stalled(&self, is_stalled: bool) {
        self.state.is_stalled.send_replace(is_stalled);
    }

    pub async fn until_asked(&self, prompt: &str) -> Result<()> {
        let mut prompts = self.state.prompts.subscribe();
        prompts.wait_for(|all| all.iter().any(|it| it == prompt)).await?;
        Ok(())
    }

    pub fn times_asked(&self, prompt: &str) -> usize {
        self.state.prompts.borrow().iter().filter(|it| *it == prompt).count()
    }
}

async fn respond(State(state): State<Arc<Shared>>, Json(body): Json<Value>) -> impl IntoResponse {
    let last = body["input"].as_array().and_then(|input| input.last()?["content"].as_array());
    let prompt: String = last.into_iter().flatten().filter_map(|it| it["text"].as_str()).collect();
    let id = format!("msg_{}", state.prompts.borrow().len());
    state.prompts.send_modify(|all| all.push(prompt.clone()));

    let message = |event: &str, text: &str| {
        let content = json!([{"type": "output_text", "text": text}]);
        let item = json!({"type": "message", "role": "assistant", "id": id, "content": content});
        json!({"type": event, "output_index": 0, "item": item})
    };
    let delta =
        |text: &str| json!({"type": "response.output_text.delta", "item_id": id, "delta": text});
    let start = [message("response.output_item.added", ""), delta(OPENING)];
    let end = [
        delta(&prompt),
        message("response.output_item.done", &Model::reply_to(&prompt)),
        json!({"type": "response.completed", "response": {"id": id}}),
    ];
    let end = stream::once(async move {
        state.is_stalled.subscribe().wait_for(|is_stalled| !is_stalled).await.ok();
        stream::iter(end)
    });
    let frame = |event: Value| Ok::<_, Infallible>(Event::default().data(event.to_string()));
    Sse::new(stream::iter(start).chain(end.flatten()).map(frame))
}
