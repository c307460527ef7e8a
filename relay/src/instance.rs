//! How the home's coordinator was started, and whether it is still the program that is installed.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use relay_kit::Outcome;
use relay_sdk::Client;
use relay_service::{Home, program};
use serde::{Deserialize, Serialize};

const FILE: &str = "instance.json";
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Instance {
    pid: u32,
    program: PathBuf,
    /// Tells the file at `program` from one that replaces it, even with the same version.
    stamp: Option<String>,
    /// The flags of `relay up --detach`. Absent for a process in the foreground.
    pub background_flags: Option<Vec<String>>,
}

impl Instance {
    /// For the process that has claimed `home`. Relay serves without the record, as on a full disk.
    pub fn record(home: &Home, background_flags: Option<Vec<String>>) {
        let program = program::own().to_owned();
        let this =
            Self { pid: std::process::id(), stamp: stamp(&program), program, background_flags };
        let write = || fs::write(home.path().join(FILE), serde_json::to_vec(&this)?);
        if let Err(cause) = write() {
            tracing::warn!(%cause, "cannot write {FILE}, so `relay restart` will not know the flags");
        }
    }

    /// The one that is serving now.
    pub fn find(home: &Home) -> Option<Self> {
        let found: Self = serde_json::from_slice(&fs::read(home.path().join(FILE)).ok()?).ok()?;
        (found.pid == home.running()?.pid).then_some(found)
    }
}

fn stamp(program: &Path) -> Option<String> {
    let file = program.metadata().ok()?;
    Some(format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

/// The version that a coordinator runs.
pub struct Version {
    pub running: Option<String>,
    /// How it differs from what is installed here, and what to do about it.
    pub difference: Option<String>,
}

impl Version {
    pub async fn of(client: &Client, home: &Home) -> Outcome<Self> {
        let running = client.version().await?;
        let is_local = home.running().is_some_and(|local| local.url == client.url());
        let local = Instance::find(home).filter(|_| is_local);
        let replaced = local.filter(|it| stamp(&it.program) != it.stamp).map(|it| it.program);
        let other = if running.as_deref() == Some(VERSION) {
            replaced.map(|program| format!("{}, which was replaced since", program.display()))
        } else {
            Some(format!("this command, which is version {VERSION}"))
        };
        let remedy = if is_local { " Run `relay restart`, which loses no turn." } else { "" };
        Ok(Self { running, difference: other.map(|it| format!("It differs from {it}.{remedy}")) })
    }

    pub fn name(&self) -> String {
        self.running.as_ref().map_or("an earlier release".into(), |it| format!("version {it}"))
    }
}
