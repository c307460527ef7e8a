//! `relay browser …`. Only `check` needs the coordinator.

mod check;
mod extension;
mod open;
mod process;

use std::path::PathBuf;

use relay_kit::{Failure, Outcome, Output, Reason};
use relay_service::Settings;
use serde_json::json;

use crate::{chatgpt::selectors, config::Config};

/// Set up the route to ChatGPT through your browser
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write out the extension for Firefox, LibreWolf and Chrome, paired with this RELAY_HOME
    Extension {
        /// The folder to write to [default: browser/extension in RELAY_HOME]
        folder: Option<PathBuf>,
    },
    /// Start a browser on a separate profile, for you to sign in to
    Open(open::Open),
    /// Send one harmless message to a conversation, and give a verdict on each step
    Check(check::LiveCheck),
    /// Print the built-in selector file, whose entries you can override
    Selectors,
}

impl Command {
    pub async fn run(self, out: &Output) -> Outcome {
        let config = || Config::new(&Settings::load()?);
        match self {
            Self::Extension { folder } => extension::run(&config().map_err(failure)?, folder, out),
            Self::Open(open) => open.run(&config().map_err(failure)?, out).await,
            Self::Check(check) => check.run(out).await,
            Self::Selectors => {
                let text = selectors::BUILT_IN;
                out.result(json!({ "selectors": text }), || text.to_owned())
            }
        }
    }
}

fn failure(error: relay_service::Error) -> Failure {
    let reason = match error {
        relay_service::Error::Setting { .. } => Reason::InvalidSetting,
        _ => Reason::BrowserSetupFailed,
    };
    Failure::new(reason, error.to_string(), "Correct that, and run the command again.")
}
