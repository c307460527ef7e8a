//! Relay on the real `codex app-server`. Only the model behind it is scripted.

mod asking;
mod attaching;
mod checkpoints;
mod conformance;
mod crashes;
mod failures;
mod host;
mod refusals;
mod restoring;
mod rig;
mod sharing;
mod steering;
