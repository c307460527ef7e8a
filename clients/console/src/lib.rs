//! The web console: conversations to ask and steer, their exchanges, and a selector for packs.
//!
//! The page in `page/` is plain JavaScript, built into the program as it stands. It holds no data
//! of its own: everything comes through `api`, behind `guard`.

mod api;
mod assets;
mod guard;
mod markdown;
mod serve;

#[cfg(feature = "fuzz")]
pub use markdown::render as render_markdown;
pub use serve::{Command, ConsoleSettings};
