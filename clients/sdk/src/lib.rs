//! The Rust client of Relay's public API.
//!
//! ```no_run
//! # async fn example() -> relay_sdk::Result<()> {
//! let relay = relay_sdk::Client::connect().await?;
//! let exchange = relay.ask("reviewer", "review-42", "Is the patch safe to merge?").await?;
//! match exchange.remote_assistant_text {
//!     Some(reply) => println!("{reply}"),
//!     None => eprintln!("{}: {}", exchange.reason, exchange.remedy),
//! }
//! # Ok(()) }
//! ```
//!
//! An exchange that fails is a result, not an [`Error`]: look at its `state` and `delivery`.

mod admin;
mod bindings;
mod checkpoints;
mod client;
mod connect;
mod error;
mod exchanges;
mod host;
mod progress;
mod streams;

pub use client::{Api, Client};
pub use connect::{Connector, Notice};
pub use error::{Error, Refusal, Result};
pub use exchanges::ExchangeRef;
pub use progress::Progress;
pub use relay_proto::{
    live::{LivePart, LiveText},
    v1,
};

/// The states that are not final, as a filter for [`Client::exchanges`] needs them.
pub const UNFINISHED_STATES: [v1::ExchangeState; 4] = {
    use v1::ExchangeState::*;
    [Queued, Sending, Awaiting, Uncertain]
};
