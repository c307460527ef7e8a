//! Relay on the real `codex app-server`. Only the model behind it is scripted.

mod answers;
mod asking;
mod attaching;
mod binding;
mod checkpoints;
mod conformance;
mod crashes;
mod daily;
mod dead_ends;
mod failures;
mod host;
mod input;
mod opening;
mod refusals;
mod restoring;
mod rig;
mod sharing;
mod steering;
mod terminal;
