//! Everything that needs the real OpenCode. Only its model is scripted.

mod conformance;
mod host;
