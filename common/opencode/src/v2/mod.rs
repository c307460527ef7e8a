//! OpenCode 2, whose API shares nothing with that of version 1 but the ids.

mod api;
mod asks;
mod env_files;
pub mod names;
mod row;
pub(crate) mod service;
mod session;

pub use api::Api;
pub(crate) use api::Owner;
pub use env_files::EnvFiles;
pub use row::{Content, Failure, Mark, Metadata, Row};
pub use session::{Delivery, Session, Waiting};
