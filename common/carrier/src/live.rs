//! Where a host writes the reply to an attempt as it comes.

use std::{collections::HashMap, sync::Mutex};

use relay_proto::{
    live::{LiveText, MOST_PARTS},
    v1::LiveKind,
};
use relay_service::lock;
use tokio::sync::watch;

const TOOL_CHARACTERS: usize = 200;

/// Each part has an id of the host's choosing, and stands where it first came.
#[derive(Default)]
pub struct Live {
    pub(crate) text: watch::Sender<LiveText>,
    places: Mutex<HashMap<String, usize>>,
    pub(crate) watchers: watch::Sender<usize>,
}

impl Live {
    /// Adds to a text.
    pub fn append(&self, id: &str, more: &str) {
        self.write(id, |text, index| text.append(index, kind_of(text, index), more));
    }

    /// Gives the whole of a text, as far as it has come.
    pub fn set(&self, id: &str, whole: &str) {
        self.write(id, |text, index| text.set(index, kind_of(text, index), whole));
    }

    /// Says that a text is no part of the answer.
    pub fn mark_commentary(&self, id: &str) {
        self.write(id, |text, index| text.append(index, LiveKind::Commentary, ""));
    }

    /// Names a tool that the model uses. The texts before it were commentary.
    pub fn tool(&self, id: &str, summary: &str) {
        let words = summary.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let line: String = words.take(TOOL_CHARACTERS).collect();
        self.write(id, |text, index| {
            for earlier in 0..index {
                if kind_of(text, earlier) == LiveKind::Text {
                    text.append(earlier, LiveKind::Commentary, "");
                }
            }
            text.set(index, LiveKind::Tool, line.trim_end());
        });
    }

    /// Returns once somebody is watching. A host that can read the text so far at any time need do
    /// nothing until then.
    pub async fn watched(&self) {
        self.watchers.subscribe().wait_for(|count| *count > 0).await.ok();
    }

    #[cfg(feature = "fuzz")]
    pub fn text(&self) -> LiveText {
        self.text.borrow().clone()
    }

    fn write(&self, id: &str, change: impl FnOnce(&mut LiveText, usize)) {
        let mut places = lock(&self.places);
        let next = places.len();
        if next < MOST_PARTS || places.contains_key(id) {
            let index = *places.entry(id.to_owned()).or_insert(next);
            self.text.send_modify(|text| change(text, index));
        }
    }
}

fn kind_of(text: &LiveText, index: usize) -> LiveKind {
    text.parts().get(index).map_or(LiveKind::Text, |part| part.kind)
}
