//! Finding a home's console, and starting one in the background.

use std::{io, process::Stdio, time::Duration};

use relay_base::{Home, Settings, Token, program};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{Failure, Outcome, Reason};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A console that is serving.
#[derive(Clone, Debug)]
pub struct Console {
    pub origin: String,
    pub token: Token,
    pub pid: u32,
}

/// The console has a lock, an address and a token of its own, kept as a coordinator keeps them.
pub fn home(relay_home: &Home) -> Home {
    Home::at(relay_home.path().join("console"))
}

impl Console {
    /// The home's console. If there is none it starts this very program as one, so it is for the
    /// `relay` program only. `port` matters only then.
    pub async fn ensure(settings: &Settings, port: Option<u16>) -> Outcome<Self> {
        if let Some(console) = Self::find(settings)? {
            return Ok(console);
        }
        let report = tokio::time::timeout(START_TIMEOUT, start(settings, port)).await;
        let report = report.unwrap_or_else(|late| Err(late.into()));
        Self::find(settings)?.ok_or_else(|| match report {
            Ok(report) => Failure::from_json(&report).unwrap_or_else(|| failed("it has ended")),
            Err(cause) => failed(cause),
        })
    }

    pub fn find(settings: &Settings) -> Outcome<Option<Self>> {
        let home = home(settings.home());
        let Some(running) = home.running() else { return Ok(None) };
        let token = home.local_token().map_err(failed)?;
        Ok(Some(Self { origin: running.url, token, pid: running.pid }))
    }

    /// The address of the selector or of one draft, for a browser that has been let in before.
    pub fn url(&self, draft: Option<&str>) -> String {
        let query = draft.map_or("view=selector".into(), |id| format!("draft={id}"));
        format!("{}/?{query}", self.origin)
    }

    /// The address of the first page or of one draft, with the token. As a fragment, that reaches
    /// the page but no log and no referrer.
    pub fn link(&self, draft: Option<&str>) -> String {
        let url = draft.map_or_else(|| format!("{}/", self.origin), |_| self.url(draft));
        format!("{url}#token={}", self.token.expose())
    }
}

/// Returns the one line that `relay console --json` prints, once it serves or has failed.
async fn start(settings: &Settings, port: Option<u16>) -> io::Result<Value> {
    let mut child = tokio::process::Command::new(program::own())
        .args(["console", "--json"])
        .args(port.map(|port| format!("--port={port}")))
        .env("RELAY_HOME", settings.home().path())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let line = BufReader::new(stdout).lines().next_line().await?;
    Ok(serde_json::from_str(&line.ok_or_else(|| io::Error::other("it ended without a word"))?)?)
}

pub fn failed(cause: impl std::fmt::Display) -> Failure {
    let remedy = "Correct that, and run `relay console` again.";
    Failure::new(Reason::StartFailed, format!("the console did not start: {cause}"), remedy)
}
