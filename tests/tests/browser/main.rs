//! The browser route, in real Chromium and Firefox, against the ChatGPT replica.

#[macro_use]
mod scenarios;

mod conformance;
