//! ContextPacks: the format, the importers, drafts, the commands and model help.

#![allow(clippy::unwrap_used)]

mod commands;
mod conformance;
mod drafts;
mod format;
mod import;
mod model;
mod properties;
mod samples;
mod sending;
mod support;
