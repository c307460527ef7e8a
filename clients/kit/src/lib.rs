//! What all of Relay's commands share: failures, output, waiting, and the way to connect.

pub mod attachments;
mod check;
pub mod console;
mod digest;
pub mod evidence;
mod failure;
pub mod follow;
pub mod hosts;
mod keyboard;
mod live;
mod markdown;
pub mod material;
mod output;
mod reason;
pub mod render;
pub mod secrets;
pub mod several;
mod terminal;
mod values;

pub use check::Check;
pub use digest::sha256;
pub use failure::{Exit, Failure, Outcome};
pub use follow::{Waiting, delivery, interrupt};
pub use hosts::{HostInfo, own_threads, refuse_own_thread};
pub use keyboard::Keyboard;
#[cfg(feature = "fuzz")]
pub use markdown::render as render_markdown;
pub use output::{Output, harmless, parse};
pub use reason::Reason;
use relay_sdk::{Client, Connector};
pub use secrets::{RedactSettings, Secrets};
pub use values::{absolute_path, duration, duration_with_unit};

/// Connects as every client command does, starting the local stack if there is no other.
pub async fn connect(out: &Output) -> Outcome<Client> {
    let out = *out;
    let connector = Connector::from_env()?.start_local().on_notice(move |notice| out.note(notice));
    Ok(connector.connect().await?)
}
