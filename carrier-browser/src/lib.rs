//! Carries messages through a ChatGPT tab in the user's browser.
//!
//! A page script (`page/*.js`) reads the DOM and does the clicking. Two thin transports reach it:
//! the DevTools protocol, and our own extension. All timing and all judgement stay on this side,
//! since a browser throttles the timers of a hidden tab.

mod command;
mod config;
mod doctor;
mod host;
mod page;
mod script;
mod selectors;
mod session;
mod submit;
mod transcript;
mod transport;

pub use command::Command;
pub use doctor::Doctor;
pub use host::BrowserHost;
