//! What every Relay service shares: listening, the token check, logs, traces, health and shutdown.
//! All of `relay-base` can be had from here too.

mod gate;
mod logs;
mod otlp;
mod server;
mod signals;
mod status;
pub mod telemetry;
pub mod trace;

pub use gate::{Gate, bearer};
pub use logs::LogSettings;
pub use relay_base::*;
pub use server::{Listener, ListenerSettings};
pub use signals::shutdown_on_signal;
pub use status::status;
pub use tokio_util::sync::CancellationToken;
