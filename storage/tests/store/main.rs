//! The store: one suite for every backend, and what is particular to each.

#![allow(clippy::unwrap_used)]

mod embedded;
mod faults;
mod postgres;
mod sample;
mod suite;
mod wal;
