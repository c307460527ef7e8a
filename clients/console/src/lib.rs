//! The web console: a selector for making packs, and a live view of exchanges.
//!
//! The page in `page/` is plain JavaScript, built into the program as it stands. It holds no data
//! of its own: everything comes through `api`, behind `guard`.

mod api;
mod assets;
mod guard;
mod serve;

pub use serve::{Command, ConsoleSettings};
