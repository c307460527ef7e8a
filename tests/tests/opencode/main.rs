//! Everything that needs the real OpenCode. Only its model is scripted.

#![allow(clippy::unwrap_used)]

mod attaching;
mod conformance;
mod daily;
mod exchanges;
mod host;
mod input;
mod schema;
mod terminal;
mod unknown;
mod versions;
mod worker_loop;
