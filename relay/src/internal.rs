//! Commands that Relay runs for itself.

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process};

use relay_carrier_native::{IN_NEW_SESSION, PRINT_ENV_FILE};
use relay_kit::{Failure, Outcome, Output};
use relay_sdk::Connector;
use relay_service::{Settings, Trust, env_file};
use serde_json::json;

use crate::{detach, failure};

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
    /// Tells the Python and TypeScript SDKs where a command would call, and with which token.
    #[command(hide = true)]
    PrintEndpoint {
        /// Start the local stack if a command would.
        #[arg(long)]
        start: bool,
    },
}

impl Internal {
    pub async fn run(self, out: &Output) -> Outcome {
        match self {
            Self::InNewSession { program, args } => {
                detach::leave_terminal();
                let cause = process::Command::new(&program).args(args).exec();
                Err(Failure::unreadable(&program, &cause))
            }
            Self::PrintEnvFile { file } => out.text(&json!(env_file::read(&file)?).to_string()),
            Self::PrintEndpoint { start } => print_endpoint(start, out).await,
        }
    }
}

async fn print_endpoint(start: bool, out: &Output) -> Outcome {
    let settings = Settings::load().map_err(failure::service)?;
    let connector = Connector::new(settings.clone());
    let connector = if start { connector.start_local() } else { connector };
    let url = connector.connect().await?.url();
    let Trust { tls_ca, tls_server_name } = settings.read().map_err(failure::service)?;
    let local = settings.home().running().filter(|running| running.url == url);
    let endpoint = json!({
        "url": url,
        "token": connector.token_for(&url)?.expose(),
        "tls_ca": tls_ca.map(|pem| pem.0),
        "tls_server_name": tls_server_name,
        "pid": local.map(|running| running.pid),
    });
    out.result(endpoint, String::new)
}
