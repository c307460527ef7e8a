//! The web console, in real Chromium.

#![allow(clippy::unwrap_used)]

mod desk;
mod drafts;
mod exchanges;
mod looks;
mod selecting;
mod serving;
