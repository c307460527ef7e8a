//! Carries messages through a ChatGPT tab in the user's browser.
//!
//! A page script (`chatgpt/script`) reads the DOM and does the clicking. Two thin transports reach it:
//! the DevTools protocol, and our own extension. All timing and all judgement stay on this side,
//! since a browser throttles the timers of a hidden tab.

mod chatgpt;
mod command;
mod config;
mod doctor;
mod follow;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod host;
mod script;
mod session;
mod submit;
mod transport;

pub use chatgpt::HOST;
pub use command::Command;
pub use doctor::Doctor;
pub use host::BrowserHost;

pub fn check_settings(settings: &relay_service::Settings) -> Result<(), relay_service::Error> {
    config::Config::new(settings).map(drop)
}
