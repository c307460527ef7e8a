//! Finds or starts an OpenCode server and speaks its classic HTTP API.
//!
//! The native carrier and the worker loop both go through [`Server`], so the same settings lead
//! them to the same server. That matters: only the process that runs a session knows that it is
//! busy, or what it is asking.

mod api;
mod environment;
mod error;
mod events;
mod lenient;
mod message;
pub mod names;
pub mod part;
mod server;
mod waiting;
pub mod wire;

pub use api::{Api, Batch};
pub use environment::{PRINT_ENV_FILE, needs};
pub use error::Error;
pub use events::Events;
pub use message::ID_PREFIX;
pub use server::{OpenCodeSettings, Server, check_version, numbers};
pub use waiting::{Ask, LOOK_EVERY};
