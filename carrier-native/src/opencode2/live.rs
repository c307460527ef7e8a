//! A session's events as live text.

use std::collections::HashMap;

use relay_carrier::Live;
use relay_opencode::{Error, Events, v2::Api};

use crate::tool_line;

/// Returns when the stream of events ends.
pub async fn follow(api: &Api, session: &str, live: &Live) -> Result<(), Error> {
    write(api.text_events(session).await?, session, live).await;
    Ok(())
}

pub async fn write(mut events: Events, session: &str, live: &Live) {
    // A call's name and its arguments come apart.
    let mut tools = HashMap::new();
    while let Some(event) = events.next().await {
        let data = &event["data"];
        let text = |key: &str| data[key].as_str().unwrap_or_default();
        let part = format!("{}.{}", text("assistantMessageID"), data["ordinal"]);
        match event["type"].as_str().filter(|_| data["sessionID"] == session) {
            Some("session.text.delta") => live.append(&part, text("delta")),
            Some("session.text.ended") => {
                live.set(&part, text("text"));
                if data["native"]["phase"] == "commentary" {
                    live.mark_commentary(&part);
                }
            }
            Some("session.tool.input.started") => {
                tools.insert(text("id").to_owned(), text("name").to_owned());
            }
            Some("session.tool.called") => {
                let tool = tools.remove(text("id")).unwrap_or_default();
                live.tool(text("id"), &tool_line::of(&tool, |key| data["input"][key].as_str()));
            }
            _ => {}
        }
    }
}
