//! The Rust client of Relay's public API.
