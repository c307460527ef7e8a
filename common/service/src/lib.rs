//! What every Relay service shares: settings, tokens, TLS, tracing, health and shutdown.

mod channel;
pub mod env_file;
mod error;
mod home;
mod logs;
mod opened;
pub mod program;
mod reserve;
mod server;
mod settings;
mod signals;
mod status;
pub mod telemetry;
pub mod text;
mod tls;
mod token;
pub mod trace;

pub use channel::{Channel, explain};
pub use error::{Error, causes};
pub use home::{Claim, Home, Running};
pub use opened::is_gone;
pub use reserve::{Reserve, free_bytes};
pub use server::Listener;
pub use settings::Settings;
pub use signals::shutdown_on_signal;
pub use status::status;
pub use text::read as read_text;
pub use tls::Trust;
pub use token::{Gate, Token, bearer};
pub use tokio_util::sync::CancellationToken;
