//! The web console, in real Chromium.

mod desk;
mod drafts;
mod looks;
mod selecting;
mod serving;
