//! Everything that needs the real OpenCode. Only its model is scripted.

mod conformance;
mod exchanges;
mod host;
mod worker_loop;
