//! Sending what a person has written in a conversation's box.
//!
//! The page gives each message a key before it is first sent, and keeps that key until it hears
//! that the message is frozen. So however often it is sent, it is one exchange.

use std::path::Path;

use axum::Json;
use axum::extract::{self, State};
use base64::{Engine, engine::general_purpose::STANDARD};
use relay_kit::{Failure, Outcome, Reason, attachments, material, secrets};
use relay_sdk::{
    Client,
    v1::{AttachedFile, Exchange, StartExchangeRequest, SteerRequest},
};
use serde::Deserialize;

use super::{Answer, App, coordinator::soon, exchanges::row};

#[derive(Deserialize)]
pub struct Message {
    key: String,
    binding: String,
    text: String,
    is_steer: bool,
    files: Vec<File>,
    allow_secrets: bool,
}

#[derive(Deserialize)]
struct File {
    name: String,
    base64: String,
}

/// The exchange that a key became, or null.
pub async fn find(State(app): State<App>, key: extract::Path<String>) -> Answer {
    let (client, [asked, steered]) = (app.coordinator.client().await?, ids(&key));
    let found = existing(&client, &asked).await?.or(existing(&client, &steered).await?);
    Ok(Json(found.as_ref().map(row).into()))
}

pub async fn send(State(app): State<App>, Json(message): Json<Message>) -> Answer {
    let (request, attachments) = compose(&message)?;
    let (client, [asked, steered]) = (app.coordinator.client().await?, ids(&message.key));
    let Message { binding, is_steer, .. } = message;
    // A steer's id differs from a question's, so the coordinator cannot see that they are one.
    if existing(&client, if is_steer { &asked } else { &steered }).await?.is_some() {
        return Err(Failure::new(Reason::IdConflict, "it was sent before", "").into());
    }
    let request = request.into_bytes();
    let exchange = if is_steer {
        client.steer(SteerRequest { binding, key: asked, request, ..Default::default() }).await?
    } else {
        let named = StartExchangeRequest { exchange_id: asked, binding, ..Default::default() };
        client.start(StartExchangeRequest { request, attachments, ..named }).await?
    };
    Ok(Json(row(&exchange)))
}

/// The id of a key's message as a question, and as a steer.
fn ids(key: &str) -> [String; 2] {
    [format!("console-{key}"), format!("steer:console-{key}")]
}

async fn existing(client: &Client, id: &str) -> Outcome<Option<Exchange>> {
    soon(async {
        match client.exchange(id).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    })
    .await
}

/// A text file goes into the request, as with `--file`. Any other is attached, as with `--attach`.
fn compose(message: &Message) -> Outcome<(String, Vec<AttachedFile>)> {
    let (mut request, mut attached, mut texts) = (message.text.clone(), Vec::new(), Vec::new());
    for File { name, base64 } in &message.files {
        let content = STANDARD.decode(base64).map_err(|cause| {
            Failure::new(Reason::BadAttachment, format!("{name}: {cause}"), "Choose it again.")
        })?;
        match relay_base::text::decode(&content).ok().filter(|_| !content.starts_with(b"%PDF-")) {
            Some(text) => {
                // Not every host carries CR, and a text box has none either.
                let text = text.replace("\r\n", "\n");
                material::append(&mut request, Some(Path::new(name)), &text);
                texts.push((name.clone(), text));
            }
            None => attached.push(AttachedFile { name: name.clone(), content }),
        }
    }
    if message.is_steer && !attached.is_empty() {
        let detail = format!("a steer is only text, and cannot carry {}", attached[0].name);
        return Err(Failure::new(Reason::UnsupportedAttachment, detail, "Ask with it instead."));
    }
    let found = [secrets::places(texts.into_iter()), attachments::secrets(&attached)].concat();
    if !found.is_empty() && !message.allow_secrets {
        let detail = format!("nothing was sent: likely secret in {}", found.join(", "));
        return Err(Failure::new(Reason::LikelySecret, detail, "Take the file out, or allow it."));
    }
    Ok((request, attached))
}
