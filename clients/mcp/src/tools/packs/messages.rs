//! A stored history's messages, a page at a time.

use relay_kit::Outcome;
use relay_packs::History;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HistoryRef, with_store};
use crate::{
    call::Call,
    piece::{self, PIECE_BYTES},
    tool::invalid,
};

/// What a row's keys, id and role take.
const ROW_BYTES: usize = 90;

#[derive(Default, Serialize, JsonSchema)]
pub(in crate::tools) struct Messages {
    /// Null when these are the last; otherwise relay_history reads on from it.
    cursor: Option<String>,
    messages: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    #[serde(rename = "localId")]
    local_id: String,
    role: String,
    /// False if `text` is a piece of the message, which goes on in the page before or after.
    whole: bool,
    text: String,
}

impl Messages {
    /// Starts at byte `offset` of the dialogue's message number `from`, counted from 0.
    pub(super) fn of(history: &History, search: &str, (from, offset): (usize, usize)) -> Self {
        let (mut messages, mut room, search) = (Vec::new(), PIECE_BYTES, search.to_lowercase());
        for (index, message) in history.dialogue().enumerate().skip(from) {
            if !message.text.to_lowercase().contains(&search) {
                continue;
            }
            let start = message.text.floor_char_boundary(if index == from { offset } else { 0 });
            room = room.saturating_sub(ROW_BYTES);
            let text = piece::fit(&message.text[start..], &mut room);
            let ends = start + text.len() == message.text.len();
            // A message is split only if it is too long for a page of its own.
            let shown = ends || messages.is_empty();
            if shown {
                messages.push(Row {
                    local_id: message.local_id.clone(),
                    role: message.role.to_string(),
                    whole: ends && start == 0,
                    text: text.to_owned(),
                });
            }
            if !ends {
                let next = if shown { start + text.len() } else { 0 };
                return Self { cursor: Some(format!("{index}:{next}")), messages };
            }
        }
        Self { cursor: None, messages }
    }
}

/// Read on in a history from relay_import or relay_read_thread, or search it, to find what to quote.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::tools) struct Browse {
    /// The history's handle.
    history: String,
    /// From the page before.
    cursor: Option<String>,
    /// Only messages that hold these words, in any letter case.
    search: Option<String>,
}

pub(in crate::tools) async fn browse(args: Browse, call: Call) -> Outcome<Messages> {
    let place = (args.cursor.as_deref().unwrap_or("0:0").split_once(':'))
        .and_then(|(from, offset)| from.parse().ok().zip(offset.parse().ok()))
        .ok_or_else(|| invalid("`cursor` must be that of a page, unchanged"))?;
    with_store(&call, move |store| {
        let history = HistoryRef::Handle(args.history).load(store)?;
        Ok(Messages::of(&history, &args.search.unwrap_or_default(), place))
    })
    .await
}
