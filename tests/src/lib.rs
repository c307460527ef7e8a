//! End-to-end tests, the carrier conformance suite and benchmarks.

mod bound;
pub mod browser;
mod carrier_process;
pub mod claude;
pub mod codex;
pub mod collector;
pub mod conformance;
pub mod console;
pub mod daily;
pub mod gate;
pub mod installed;
pub mod labelled;
mod local_carrier;
pub mod model;
pub mod opencode;
pub mod opencode2;
pub mod replica;
pub mod screen;
mod search;
mod stack;
pub mod system;
pub mod terminal;
pub mod test_host;
pub mod tls;
mod tools;
mod wait;

pub use bound::{Bound, request, says};
pub use carrier_process::CarrierProcess;
pub use local_carrier::LocalCarrier;
pub use search::{assert_gone, files_holding};
pub use stack::{Process, Run, Service, Stack, relay_binary};
pub use test_host::TestHost;
pub use tools::{repository, tool};
pub use wait::{PATIENCE, wait_for, wait_for_exchange, wait_until};
