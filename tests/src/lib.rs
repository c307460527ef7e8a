//! End-to-end tests, the carrier conformance suite and benchmarks.
