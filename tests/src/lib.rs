//! End-to-end tests, the carrier conformance suite and benchmarks.

pub mod browser;
pub mod replica;
