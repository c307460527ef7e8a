//! The web console, in real Chromium.

#![allow(clippy::unwrap_used)]

mod drafts;
mod exchanges;
mod looks;
mod rig;
mod selecting;
mod serving;
