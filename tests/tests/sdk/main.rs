//! The packages, and the Python and TypeScript SDKs in them.

#![allow(clippy::unwrap_used)]

mod caller;
mod codex;
mod connecting;
mod outcomes;
mod packages;
