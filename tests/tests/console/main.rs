//! The web console, in real Chromium and, for its main path, Firefox.

#![allow(clippy::unwrap_used)]

mod asking;
mod drafts;
mod editing;
mod exchanges;
mod finding;
mod hosts;
mod looks;
mod outages;
mod reading;
mod rig;
mod selecting;
mod serving;
