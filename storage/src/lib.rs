//! The store, which is the record of truth, and the evidence files that are written from it.

pub mod backup;
mod embedded;
mod error;
mod facets;
mod files;
mod forms;
pub mod location;
mod ownership;
pub mod postgres;
mod refusal;
mod store;

pub use embedded::{Embedded, WAL_FROM};
pub use error::{Error, Result};
pub use files::{Draft, Files};
pub use forms::receipt::receipt;
pub use ownership::{Forwarded, Ownership, Work};
pub use store::{
    Bytes, Claim, Commit, Epoch, Erasure, Filter, Listing, Part, Record, Request, Stage, Store,
};

/// The version of what is stored. A store or a backup with a higher one is refused untouched.
pub const FORMAT: u64 = 2;
