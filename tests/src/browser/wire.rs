//! Numbered commands and their answers over a WebSocket, as both CDP and BiDi frame them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_tungstenite::{connect_async, tungstenite::Message};

const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub(super) struct Wire {
    commands: mpsc::UnboundedSender<(Value, oneshot::Sender<Value>)>,
}

impl Wire {
    pub async fn connect(url: &str) -> Result<Self> {
        let (mut socket, _) = connect_async(url).await?;
        let (commands, mut queue) = mpsc::unbounded_channel::<(Value, oneshot::Sender<Value>)>();
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            loop {
                tokio::select! {
                    Some((mut command, answer)) = queue.recv() => {
                        command["id"] = waiting.len().into();
                        waiting.push(Some(answer));
                        socket.send(Message::text(command.to_string())).await.ok()?;
                    }
                    message = socket.next() => {
                        let data = message?.ok()?.into_data();
                        let message: Value = serde_json::from_slice(&data).unwrap_or_default();
                        if let Some(id) = message["id"].as_u64() {
                            let answer = waiting.get_mut(id as usize).and_then(Option::take)?;
                            answer.send(message).ok();
                        }
                    }
                    else => return Some(()),
                }
            }
        });
        Ok(Self { commands })
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.send(json!({ "method": method, "params": params })).await
    }

    /// Sends a command that may have further fields, such as a CDP session.
    pub async fn send(&self, command: Value) -> Result<Value> {
        let method = command["method"].clone();
        let (answer, answered) = oneshot::channel();
        self.commands.send((command, answer)).ok().context("the browser is gone")?;
        let answer = timeout(PATIENCE, answered).await;
        let mut answer = answer
            .with_context(|| format!("the browser did not answer {method}"))?
            .context("the browser is gone")?;
        if answer.get("error").is_some() {
            bail!("the browser refused {method}: {answer}");
        }
        Ok(answer["result"].take())
    }
}
