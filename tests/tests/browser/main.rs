//! The browser route, in real Chromium and Firefox, against the ChatGPT replica.

#![allow(clippy::unwrap_used)]

#[macro_use]
mod scenarios;

mod check;
mod conformance;
mod daily;
mod exchanges;
mod faults;
mod recovery;
mod routing;
mod saved_pages;
mod setup;
mod steering;
mod stops;
