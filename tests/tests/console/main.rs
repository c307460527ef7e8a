//! The web console, in real Chromium.

mod desk;
mod drafts;
mod exchanges;
mod looks;
mod selecting;
mod serving;
