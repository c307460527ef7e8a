//! The events of a session of version 1 as live text.

use std::{collections::HashSet, time::Duration};

use relay_carrier::Live;
use relay_opencode::{Api, Error, Events};
use serde_json::Value;

use crate::tool_line;

const STREAM_LIFE: Duration = Duration::from_secs(3600);

/// Returns when the stream of events ends.
pub async fn follow(api: &Api, session: &str, live: &Live) -> Result<(), Error> {
    write(api.events(&api.session(session).await?, STREAM_LIFE).await?, session, live).await;
    Ok(())
}

pub async fn write(mut events: Events, session: &str, live: &Live) {
    // Prompts, summaries and reasoning come in the same events as the model's texts.
    let (mut summaries, mut texts) = (HashSet::new(), HashSet::new());
    while let Some(event) = events.next().await {
        let told = &event["properties"];
        let (info, part) = (&told["info"], &told["part"]);
        let is_the_models =
            part["sessionID"] == session && !summaries.contains(text(&part["messageID"]));
        match (text(&event["type"]), text(&part["type"])) {
            ("message.updated", _) if info["summary"] == true => {
                summaries.insert(text(&info["id"]).to_owned());
            }
            ("message.part.updated", "text") if is_the_models && part["time"].is_object() => {
                texts.insert(text(&part["id"]).to_owned());
                live.set(text(&part["id"]), text(&part["text"]));
            }
            ("message.part.updated", "tool") if is_the_models => {
                let argument = |key| part["state"]["input"][key].as_str();
                live.tool(text(&part["id"]), &tool_line::of(text(&part["tool"]), argument));
            }
            ("message.part.delta", _) if texts.contains(text(&told["partID"])) => {
                live.append(text(&told["partID"]), text(&told["delta"]));
            }
            _ => {}
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
