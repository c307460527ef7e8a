//! Naming a passage of a history, and cutting it out as an excerpt.

use serde::Deserialize;

use crate::error::ensure;
use crate::pack::Range;
use crate::text::{abridge, sha256, utf16_len, utf16_slice};
use crate::{Code, Excerpt, History, Message, Result};

/// What to quote: a whole message, a UTF-16 range of one, or the one place where some words occur.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    /// Any name that [`History::message`] knows. With `quote`, it narrows the search.
    /// Context Relay's published cases call it `localId`.
    #[serde(alias = "localId")]
    pub message: Option<String>,
    pub start: Option<usize>,
    pub end: Option<usize>,
    pub quote: Option<String>,
}

impl Selection {
    pub fn message(name: impl Into<String>) -> Self {
        Self { message: Some(name.into()), ..Self::default() }
    }

    pub fn range(name: impl Into<String>, start: usize, end: usize) -> Self {
        Self { start: Some(start), end: Some(end), ..Self::message(name) }
    }

    pub fn quote(words: impl Into<String>) -> Self {
        Self { quote: Some(words.into()), ..Self::default() }
    }

    /// Cuts the excerpt, under the given reference number.
    pub(crate) fn cut(&self, history: &History, number: u64) -> Result<Excerpt> {
        let (message, start, end) = self.locate(history)?;
        let source_length = utf16_len(&message.text);
        let end = end.unwrap_or(source_length);
        let words = utf16_slice(&message.text, start, end).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Code::InvalidRange.because(format!(
                "{start}-{end} is empty, splits a character, or exceeds the message's \
                 {source_length} units"
            ))
        })?;
        Ok(Excerpt {
            id: format!("excerpt-{}", uuid::Uuid::new_v4()),
            label: Excerpt::label_for(number),
            selection_order: number,
            source_local_id: message.local_id.clone(),
            source_thread_id: message.thread_id.clone(),
            source_turn_id: message.turn_id.clone(),
            source_item_id: message.message_id.clone(),
            source_uri: message.source_uri.clone(),
            source_kind: message.source_kind,
            role: message.role,
            timestamp: message.timestamp.clone(),
            exact_text: words.to_owned(),
            source_hash: sha256(&message.text),
            excerpt_hash: sha256(words),
            source_length,
            range: Range::new(start, end),
        })
    }

    fn locate<'h>(&self, history: &'h History) -> Result<(&'h Message, usize, Option<usize>)> {
        let named = self.message.as_deref().map(|name| history.message(name)).transpose()?;
        let Some(quote) = &self.quote else {
            let message = named.ok_or_else(|| {
                Code::InvalidSelection.because("a selection needs a message or quoted text")
            })?;
            return Ok((message, self.start.unwrap_or(0), self.end));
        };
        let no_range = self.start.is_none() && self.end.is_none();
        ensure!(no_range, InvalidSelection, "a selection takes quoted text or a range, not both");
        let scope = named.map_or_else(|| history.dialogue().collect(), |message| vec![message]);
        let (message, offset) = only_occurrence(&scope, quote)?;
        let start = utf16_len(&message.text[..offset]);
        Ok((message, start, Some(start + utf16_len(quote))))
    }
}

fn only_occurrence<'h>(scope: &[&'h Message], quote: &str) -> Result<(&'h Message, usize)> {
    ensure!(!quote.is_empty(), InvalidSelection, "the quoted text is empty");
    let mut places = scope.iter().flat_map(|message| {
        let first = message.text.find(quote);
        let last = first.and_then(|first| message.text.rfind(quote).filter(|last| *last != first));
        first.into_iter().chain(last).map(|offset| (*message, offset))
    });
    let words = abridge(quote, 40);
    let detail = match (places.next(), places.next()) {
        (Some(place), None) => return Ok(place),
        (Some((a, _)), Some((b, _))) => {
            format!("{words:?} occurs in {} and again in {}; quote more", a.local_id, b.local_id)
        }
        (None, _) => format!("{words:?} does not occur; case, spaces and punctuation count"),
    };
    Err(Code::InvalidSelection.because(detail))
}
