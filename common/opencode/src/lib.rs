//! Finds or starts an OpenCode server and speaks its HTTP API: that of version 1 in [`Api`], and
//! that of version 2 in [`v2`].
//!
//! The native carrier and the worker loop both go through [`Server`], so the same settings lead
//! them to the same server. That matters: only the process that runs a session knows that it is
//! busy, or what it is asking.

mod api;
mod connected;
mod connection;
mod environment;
mod error;
mod events;
mod lenient;
mod message;
pub mod names;
pub mod part;
mod server;
pub mod v2;
mod version;
mod waiting;
pub mod wire;

pub use api::{Api, Batch};
pub use connected::{Connected, OpenSession};
pub use connection::Connection;
pub use environment::{PRINT_ENV_FILE, needs};
pub use error::Error;
pub use events::Events;
pub use message::ID_PREFIX;
pub use server::{OpenCodeSettings, Server};
pub use version::{Major, numbers};
pub use waiting::{Ask, LOOK_EVERY};
