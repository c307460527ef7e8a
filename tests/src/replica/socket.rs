//! The line between one page and the server.

use std::time::Instant;

use axum::extract::ws::{Message, WebSocket};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};
use uuid::Uuid;

use super::conversation::Viewer;
use super::{Chat, Control, Item, Kind, Moment};

/// What a page tells the server.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Send { id: String, text: String, files: Vec<String> },
    Click(Control),
    Inserted,
    Pong(u64),
}

pub(super) async fn serve(chat: Chat, mut socket: WebSocket) {
    let viewer = Uuid::new_v4();
    let (pushes, mut outbox) = mpsc::unbounded_channel();
    chat.state.send_modify(|conversation| {
        pushes.send(json!({ "state": conversation })).ok();
        let backstage = &mut conversation.backstage;
        backstage.log.loads += 1;
        backstage.viewers.insert(viewer, Viewer { pushes: pushes.clone(), pong: backstage.pings });
    });
    loop {
        tokio::select! {
            Some(push) = outbox.recv() => {
                // What a closing tab still said is read all the same.
                socket.send(Message::text(push.to_string())).await.ok();
            }
            message = socket.recv() => match message {
                Some(Ok(Message::Text(text))) => {
                    let report = serde_json::from_str(&text).expect("the page sent a bad report");
                    hear(&chat, viewer, &pushes, report);
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => break,
            },
        }
    }
    chat.state.send_modify(|conversation| drop(conversation.backstage.viewers.remove(&viewer)));
}

fn hear(chat: &Chat, viewer: Uuid, pushes: &UnboundedSender<Value>, report: Report) {
    match report {
        Report::Pong(ping) => chat.state.send_modify(|conversation| {
            conversation.backstage.viewers.entry(viewer).and_modify(|viewer| viewer.pong = ping);
        }),
        Report::Click(control) => {
            chat.state.send_modify(|conversation| conversation.backstage.log.clicks.push(control));
            if control == Control::Stop {
                chat.update(|conversation| conversation.stop());
            }
        }
        Report::Inserted => {
            let pushes = pushes.clone();
            after_trap(chat, Moment::Inserted, move |chat| {
                chat.update(|conversation| conversation.watches_insert = false);
                pushes.send(json!({ "inserted": null })).ok();
            });
        }
        Report::Send { id, text, files } => {
            let mut attached = Vec::new();
            chat.state.send_modify(|conversation| {
                let uploads = &conversation.backstage.log.uploads;
                let find = |id: &String| uploads.iter().find(|file| file.id == *id).cloned();
                attached.extend(files.iter().filter_map(find));
                conversation.backstage.log.attached.push(attached.clone());
                conversation.backstage.log.received.push(text.clone());
                conversation.backstage.log.received_at = Some(Instant::now());
            });
            let pushes = pushes.clone();
            after_trap(chat, Moment::Received, move |chat| {
                let answered = json!({ "answered": id });
                chat.update(|conversation| {
                    if conversation.page.drops_a_file {
                        attached.pop();
                    }
                    if !conversation.page.drops_messages {
                        conversation.files.insert(id.clone(), attached);
                        conversation.take(Item { id, kind: Kind::User, text });
                    }
                });
                pushes.send(answered).ok();
            });
        }
    }
}

/// Does `then` at once, or after the steps set for `moment`.
fn after_trap(chat: &Chat, moment: Moment, then: impl FnOnce(&Chat) + Send + 'static) {
    let mut trap = None;
    chat.state.send_modify(|conversation| trap = conversation.backstage.traps.remove(&moment));
    let Some(steps) = trap else { return then(chat) };
    let chat = chat.clone();
    tokio::spawn(async move {
        chat.play(steps).await;
        then(&chat);
    });
}
