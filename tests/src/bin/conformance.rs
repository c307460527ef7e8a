//! Puts the carrier at an address through the conformance suite.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use relay_service::{Settings, Trust};
use relay_tests::conformance::{self, Driver};

/// Checks a carrier against the contract.
///
/// The carrier's token comes from RELAY_CARRIER_TOKEN or RELAY_CARRIER_TOKEN_FILE, and an
/// authority for https from RELAY_TLS_CA.
#[derive(Parser)]
struct Args {
    /// The carrier's address, such as http://127.0.0.1:7450
    url: String,
    /// An idle, disposable conversation whose model answers by itself; it is sent a few messages
    target: String,
    /// A well-formed target that the host does not have
    #[arg(long, value_name = "TARGET")]
    missing: Option<String>,
}

#[async_trait::async_trait(?Send)]
impl Driver for Args {
    async fn conversation(&self) -> Result<String> {
        Ok(self.target.clone())
    }

    async fn times_received(&self, _: &str, _: &str) -> Result<Option<usize>> {
        Ok(None)
    }

    fn missing_target(&self) -> Option<String> {
        self.missing.clone()
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let settings = Settings::load()?;
    let token = settings
        .read::<relay_service::CarrierToken>()?
        .carrier_token
        .context("set RELAY_CARRIER_TOKEN or RELAY_CARRIER_TOKEN_FILE")?;
    let trust = settings.read::<Trust>()?;
    let report = conformance::run(&args.url, &token, &trust, &args).await?;
    print!("{report}");
    Ok(if report.failures().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
