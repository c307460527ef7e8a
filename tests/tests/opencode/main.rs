//! Everything that needs the real OpenCode. Only its model is scripted.

#![allow(clippy::unwrap_used)]

mod conformance;
mod exchanges;
mod host;
mod schema;
mod unknown;
mod worker_loop;
