//! The client commands of the `relay` program, and the way that every command reports.

mod bindings;
mod checkpoints;
mod command;
mod completions;
mod describe;
mod doctor;
mod evidence;
mod exchanges;
mod failure;
mod follow;
mod keyboard;
mod lock;
mod output;
mod own_thread;
mod redact;
pub mod render;
mod request;
mod secrets;
mod send;
mod store;
mod tokens;
mod values;

pub use command::Command;
pub use completions::Completions;
pub use doctor::{Check, Doctor};
pub use failure::{Exit, Failure, Outcome};
pub use follow::{Waiting, delivery, interrupt};
pub use keyboard::Keyboard;
pub use output::{Output, harmless, parse};
pub use own_thread::{own_thread, refuse_own_thread};
use relay_sdk::{Client, Connector};
pub use secrets::Secrets;
pub use store::Prune;
pub use values::{absolute_path, duration};

/// Connects as every client command does, starting the local stack if there is no other.
pub async fn connect(out: &Output) -> Outcome<Client> {
    let out = *out;
    let connector = Connector::from_env()?.start_local().on_notice(move |notice| out.note(notice));
    Ok(connector.connect().await?)
}
