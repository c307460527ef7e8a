//! `relay loop`: one conversation, the advisor, gives instructions to another, the worker.
//!
//! It is an ordinary caller of Relay. A round is two exchanges, the work and the post of its
//! handover. Their ids follow from the saved [`state`], so whoever takes a round up again finds the
//! same two exchanges, and sending each only once is Relay's concern.

mod advisor;
mod check;
mod command;
mod echo;
mod events;
mod exchange;
mod folder;
mod goal;
mod handover;
mod instruction;
mod lock;
mod person;
mod prune;
mod round;
mod state;
mod status;
mod worker;

pub use command::Command;
pub use prune::prune;

/// Stands for `text` in a file's name.
fn file_name(text: &str) -> String {
    relay_kit::sha256(text)[..32].to_owned()
}
