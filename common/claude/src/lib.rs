//! Reads the transcript of a Claude Code session, for the carrier and for the pack importer.
//!
//! A transcript has one JSON record a line. [`Record`] says what each one is, [`Tree`] groups them
//! into turns and finds the live branch, and [`Tail`] reads only what was added to the file.

mod prompt;
mod record;
mod tail;
mod tree;

pub use prompt::{Prompt, Sender, typed};
pub use record::{Block, Class, Note, Record, Reply, Stop, items, name};
pub use serde_json_borrow::Value as Json;
pub use tail::Tail;
pub use tree::Tree;
