//! The bindings, and for one of them its turns, its lane and its checkpoints.

use futures_util::TryStreamExt;
use relay_kit::Outcome;
use relay_proto::json::object;
use relay_sdk::{
    Client,
    v1::{self, ExchangeState, ListExchangesRequest, Role, WatchConversationRequest},
};
use serde_json::{Value, json};

use super::{Changes, Feed, ended};
use crate::{api::coordinator::soon, markdown};

pub async fn bindings(client: &Client, feed: &mut Feed) -> Outcome {
    // No exchange is wanted, and few are ever cancelled.
    let states = vec![ExchangeState::Cancelled.into()];
    let mut changes =
        Changes::of(client, ListExchangesRequest { states, ..<_>::default() }).await?;
    loop {
        let change = changes.next(feed).await?;
        if change.outdated || !change.bindings.is_empty() {
            feed.show(soon(client.bindings()).await?.iter().map(object).collect()).await;
        }
    }
}

/// While the conversation cannot be read, the page keeps the turns last read, beside the reason.
pub async fn turns(client: &Client, binding: String, turns: u32, feed: &mut Feed) -> Outcome {
    let request = WatchConversationRequest { binding, last_turns: turns.max(1) };
    let (mut reads, mut last) = (soon(client.watch_conversation(request)).await?, Value::Null);
    loop {
        let mut read = reads.try_next().await?.ok_or_else(ended)?;
        let failure = match read.conversation.take() {
            Some(mut conversation) => {
                let messages = std::mem::take(&mut conversation.messages);
                last = object(&conversation).into();
                last["messages"] = messages.iter().filter(|_| turns > 0).map(message).collect();
                None
            }
            None => Some(object(&read)),
        };
        feed.show(json!({ "read": last, "failure": failure })).await;
    }
}

/// What holds the lane, and the checkpoint schedule if there is one that the caller may see.
pub async fn lane(client: &Client, binding: &str, feed: &mut Feed) -> Outcome {
    let mut changes = Changes::under(client, binding).await?;
    loop {
        changes.next(feed).await?;
        let lock = soon(client.diagnose_lock(binding)).await?;
        let schedule = match soon(client.checkpoints(binding)).await {
            Ok(schedule) => {
                let mut shown = Value::from(object(&schedule));
                for (at, checkpoint) in schedule.checkpoints.iter().enumerate() {
                    shown["checkpoints"][at]["report"] =
                        checkpoint.report.iter().map(message).collect();
                }
                shown
            }
            Err(failure) if super::is_about_topic(&failure) => Value::Null,
            Err(failure) => return Err(failure),
        };
        feed.show(json!({ "lock": object(&lock), "schedule": schedule })).await;
    }
}

/// What a user wrote is shown as it is.
fn message(message: &v1::Message) -> Value {
    let mut shown = object(message);
    if message.role() == Role::Assistant {
        shown.insert("steps".into(), markdown::render(&message.text)["steps"].take());
    }
    shown.into()
}
