//! The real rules, run against a model of everything around them.
//!
//! [`world`] is that model. The tables script it, the simulation walks it at random, and the model
//! check searches it.

#![allow(clippy::unwrap_used)]

mod attachments;
mod binding;
mod endings;
mod model_check;
mod reasons;
mod record;
mod restores;
mod routing;
mod schedule;
mod sending;
mod simulation;
mod stale;
mod steering;
mod waiting;
mod wake_up_text;
mod wake_ups;
mod world;

/// The search spends half of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
