//! The client commands of the `relay` program.

mod bindings;
mod checkpoints;
mod command;
mod completions;
mod describe;
mod doctor;
mod evidence;
mod exchanges;
mod here;
mod list;
mod lock;
mod redact;
mod request;
mod send;
mod store;
mod tokens;
mod values;
mod which;

pub use command::Command;
pub use completions::Completions;
pub use doctor::doctor;
pub use store::Prune;
