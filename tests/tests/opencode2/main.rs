//! Everything that needs the real OpenCode 2. Only its model is scripted.

#![allow(clippy::unwrap_used)]

mod conformance;
mod daily;
mod exchanges;
mod inbox;
mod replies;
mod rig;
mod servers;
mod terminal;
mod versions;
mod worker_loop;
