//! Carries chosen parts of one conversation to another, as a ContextPack.
//!
//! [`Import`] reads a file into one [`History`] per conversation. A [`Draft`] gathers
//! [`Selection`]s from histories, background and a question, and yields a [`Pack`], whose
//! [`prompt`](Pack::prompt) is exactly what leaves. A [`Store`] keeps histories and drafts between
//! runs. None of that needs a coordinator; [`bound`] has the two things that do.

pub mod bound;
mod draft;
mod error;
mod history;
pub mod import;
mod input;
mod model;
mod pack;
mod selection;
mod text;

pub use draft::{
    Backup, Basket, Catalog, CatalogEntry, Draft, DraftSummary, Edit, Handle, Note, Saved, Store,
};
pub use error::{Code, Error, Result};
pub use history::{History, Message, Role, SourceKind};
pub use import::Import;
pub use model::{Model, ModelSettings};
pub use pack::{
    Excerpt, Finding, Memory, MemoryKind, MemoryStatus, Pack, PackData, Range, Secret, Size,
    SourceStatus,
};
pub use selection::Selection;
pub use text::abridge;
