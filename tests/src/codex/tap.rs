//! A proxy between Relay and Codex that counts calls and can hold one up or lose its answer.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::{accept_async, tungstenite::Message};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::client::dial;
use crate::gate::Gate;

pub struct Tap {
    /// What `RELAY_CODEX_URL` takes.
    pub url: String,
    shared: Shared,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    calls: Vec<String>,
    held_calls: HashMap<String, Gate>,
    held_answers: HashMap<String, Gate>,
    cut: CancellationToken,
    ignored: Vec<&'static str>,
    rewrite: Option<Rewrite>,
}

type Rewrite = Arc<dyn Fn(&mut Value) + Send + Sync>;

impl Tap {
    pub async fn start(upstream: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("ws://{}", listener.local_addr()?);
        let shared = Shared::default();
        let (state, upstream) = (shared.clone(), upstream.to_owned());
        let listener = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let cut = state.lock().cut.clone();
                let forward = state.clone().forward(stream, upstream.clone());
                tokio::spawn(cut.run_until_cancelled_owned(forward));
            }
        });
        Ok(Self { url, shared, _listener: AbortOnDropHandle::new(listener) })
    }

    /// The method of every request so far.
    pub fn calls(&self) -> Vec<String> {
        self.shared.lock().calls.clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls().iter().filter(|call| *call == method).count()
    }

    /// Stops the next such request on its way to Codex.
    pub fn hold_call(&self, method: &str) -> Gate {
        self.shared.lock().held_calls.entry(method.into()).or_default().clone()
    }

    /// Stops the answer to the next such request on its way back.
    pub fn hold_answer(&self, method: &str) -> Gate {
        self.shared.lock().held_answers.entry(method.into()).or_default().clone()
    }

    /// Keeps these parameters from reaching Codex, as if it did not know them.
    pub fn ignore(&self, parameters: &[&'static str]) {
        self.shared.lock().ignored = parameters.to_vec();
    }

    /// Changes every frame from Codex from now on, as another version might have written it.
    pub fn rewrite(&self, change: impl Fn(&mut Value) + Send + Sync + 'static) {
        self.shared.lock().rewrite = Some(Arc::new(change));
    }

    /// As [`Tap::rewrite`], for each finished turn in a page of history.
    pub fn rewrite_turns(&self, change: impl Fn(&mut Value) + Send + Sync + 'static) {
        self.rewrite(move |frame| {
            let page = frame.pointer_mut("/result/data").and_then(Value::as_array_mut);
            page.into_iter().flatten().filter(|it| it["completedAt"].is_number()).for_each(&change);
        });
    }

    /// Breaks every connection, losing whatever is held. New ones can be made.
    pub fn cut(&self) {
        std::mem::take(&mut self.shared.lock().cut).cancel();
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.cut();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn forward(self, stream: TcpStream, upstream: String) -> Result<()> {
        stream.set_nodelay(true)?;
        let (mut to_codex, mut from_codex) = dial(&upstream, None).await?.split();
        let (mut to_relay, mut from_relay) = accept_async(stream).await?.split();
        let awaited = tokio::sync::Mutex::new(HashMap::new());
        let calls = async {
            while let Some(message) = from_relay.next().await.transpose()? {
                if let (Some(id), Some(method)) = head(&message) {
                    let (call, answer) = self.note(method);
                    awaited.lock().await.extend(answer.map(|gate| (id, gate)));
                    if let Some(gate) = call {
                        gate.pass().await;
                    }
                }
                to_codex.send(self.without_ignored(message)?).await?;
            }
            anyhow::Ok(())
        };
        let answers = async {
            while let Some(message) = from_codex.next().await.transpose()? {
                if let (Some(id), None) = head(&message) {
                    let gate = awaited.lock().await.remove(&id);
                    if let Some(gate) = gate {
                        gate.pass().await;
                    }
                }
                to_relay.send(self.rewritten(message)?).await?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            ended = calls => ended,
            ended = answers => ended,
        }
    }

    fn rewritten(&self, message: Message) -> Result<Message> {
        let rewrite = self.lock().rewrite.clone();
        let Some(rewrite) = rewrite.filter(|_| message.is_text()) else { return Ok(message) };
        let mut frame = serde_json::from_str(message.to_text()?)?;
        rewrite(&mut frame);
        Ok(Message::text(frame.to_string()))
    }

    fn without_ignored(&self, message: Message) -> Result<Message> {
        let ignored = self.lock().ignored.clone();
        if ignored.is_empty() || !message.is_text() {
            return Ok(message);
        }
        let mut frame: Value = serde_json::from_str(message.to_text()?)?;
        if let Some(params) = frame.get_mut("params").and_then(Value::as_object_mut) {
            params.retain(|name, _| !ignored.contains(&name.as_str()));
        }
        Ok(Message::text(frame.to_string()))
    }

    /// Logs a request and takes the gates set for it and for its answer.
    fn note(&self, method: String) -> (Option<Gate>, Option<Gate>) {
        let mut state = self.lock();
        let gates = (state.held_calls.remove(&method), state.held_answers.remove(&method));
        state.calls.push(method);
        gates
    }
}

/// A frame's id and method.
fn head(message: &Message) -> (Option<u64>, Option<String>) {
    let frame: Value = serde_json::from_str(message.to_text().unwrap_or("")).unwrap_or_default();
    (frame["id"].as_u64(), frame["method"].as_str().map(String::from))
}
