//! PostgreSQL. The tests start it themselves, on a scratch folder and a free port.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{Tool, conda, debian};
use crate::shell::which;

/// The link leads into the folder that also holds `initdb`, `pg_ctl` and `psql`.
pub const POSTGRES: Tool = Tool {
    name: "postgres",
    version: "system",
    groups: &["claude", "operations", "postgres", "spine", "store"],
    fetch: |dir, _| fetch(dir),
};

fn fetch(dir: &Path) -> Result<PathBuf> {
    if let Some(server) = newest() {
        return Ok(server);
    }
    // Unlike Debian's, this one runs from any folder.
    if !debian::is_root()? {
        return Ok(conda::install(dir, &["postgresql==17.10"])?.join("postgres"));
    }
    debian::install(&["postgresql"])?;
    newest().context("no PostgreSQL server in /usr/lib/postgresql or on the PATH")
}

/// Debian keeps each major version in a folder of its own, off the PATH.
fn newest() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = versions.map(|version| version.path().join("bin/postgres"));
    servers.filter(|server| server.is_file()).max().or_else(|| which("postgres"))
}
