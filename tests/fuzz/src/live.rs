//! What must hold of live text, from any host.

use anyhow::{Result, ensure};
use relay_carrier::Live;
use relay_proto::v1::LiveKind;
use serde_json::Value;

use crate::rows;

pub fn parts(live: &Live) -> Vec<(LiveKind, String)> {
    live.text().parts().iter().map(|part| (part.kind, part.text.clone())).collect()
}

/// What is shown as the answer is made of the texts in `events`. Returns whether anything is shown.
pub fn check(live: &Live, events: &[Value]) -> Result<bool> {
    let objects = rows::objects(events).into_iter();
    let said = objects.flat_map(|it| ["text", "delta", "review"].map(|key| it.get(key)?.as_str()));
    let (said, parts) = (said.flatten().collect::<Vec<_>>(), parts(live));
    for (_, text) in parts.iter().filter(|(kind, _)| *kind == LiveKind::Text) {
        ensure!(rows::is_made_of(text, &said), "{text:?} was made up");
    }
    Ok(!parts.is_empty())
}
