//! Long text in pieces that an agent's host will not cut.

use relay_kit::Outcome;
use schemars::JsonSchema;
use serde::Serialize;

use crate::tool::invalid;

/// Hosts shorten a tool's output without telling the server; Codex may do so from 10,000 bytes.
pub(crate) const PIECE_BYTES: usize = 8_000;

/// A piece of a text. Offsets count UTF-8 bytes.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Piece {
    pub offset: usize,
    /// Where the next piece begins; null when this is the last.
    pub next_offset: Option<usize>,
    pub total_bytes: usize,
    pub text: String,
}

impl Piece {
    pub(crate) fn of(whole: &str, offset: usize) -> Outcome<Self> {
        Self::within(PIECE_BYTES, whole, offset)
    }

    pub(crate) fn within(mut room: usize, whole: &str, offset: usize) -> Outcome<Self> {
        let rest = whole.get(offset..).ok_or_else(|| {
            invalid(format!("offset {offset} is not a `next_offset` of this text"))
        })?;
        let text = fit(rest, &mut room).to_owned();
        let next_offset = (text.len() < rest.len()).then_some(offset + text.len());
        Ok(Self { offset, next_offset, total_bytes: whole.len(), text })
    }
}

/// As much of `text` as goes into `room` as JSON, where quotes and control characters take more.
pub(crate) fn fit<'t>(text: &'t str, room: &mut usize) -> &'t str {
    let overflows = |c: char| {
        let width = match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => 6,
            _ => c.len_utf8(),
        };
        room.checked_sub(width).map(|left| *room = left).is_none()
    };
    &text[..text.find(overflows).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_fit_and_add_up_to_the_whole() {
        let whole = "a👩‍👧\"引\0\n".repeat(3_000);
        let (mut joined, mut next) = (String::new(), Some(0));
        while let Some(offset) = next {
            let piece = Piece::of(&whole, offset).unwrap();
            assert!(serde_json::to_string(&piece.text).unwrap().len() <= PIECE_BYTES + 2);
            joined += &piece.text;
            next = piece.next_offset;
        }
        assert_eq!(joined, whole);
    }

    #[test]
    fn an_offset_past_the_end_or_inside_a_character_is_refused() {
        assert!(Piece::of("é", 1).is_err() && Piece::of("é", 3).is_err());
    }
}
