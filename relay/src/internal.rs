//! Commands that Relay runs for itself.

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process};

use relay_carrier_native::{IN_NEW_SESSION, PRINT_ENV_FILE};
use relay_kit::{Failure, Outcome, Output};
use relay_service::env_file;
use serde_json::json;

use crate::detach;

#[derive(clap::Subcommand)]
pub enum Internal {
    #[command(name = IN_NEW_SESSION, hide = true)]
    InNewSession {
        program: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    #[command(name = PRINT_ENV_FILE, hide = true)]
    PrintEnvFile { file: PathBuf },
}

impl Internal {
    pub fn run(self, out: &Output) -> Outcome {
        match self {
            Self::InNewSession { program, args } => {
                detach::leave_terminal();
                let cause = process::Command::new(&program).args(args).exec();
                Err(Failure::unreadable(&program, &cause))
            }
            Self::PrintEnvFile { file } => out.text(&json!(env_file::read(&file)?).to_string()),
        }
    }
}
