//! Relay as a team deploys it: separate services, access control, tracing and upkeep.

mod conformance;
mod shell;
