//! Relay as a team deploys it: separate services, access control, tracing and upkeep.

#![allow(clippy::unwrap_used)]

mod access;
mod compose;
mod conformance;
mod erasing;
mod formats;
mod grpcurl;
mod lifecycle;
mod local;
mod locks;
mod settings;
mod shell;
mod support;
mod telemetry;
mod tls;
mod upkeep;
