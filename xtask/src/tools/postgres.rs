//! Debian's PostgreSQL. The tests start it themselves, on a scratch folder and a free port.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};

use super::{Tool, packages};
use crate::shell::which;

/// The link leads into the folder that also holds `initdb`, `pg_ctl` and `psql`.
pub const POSTGRES: Tool = Tool {
    name: "postgres",
    version: "system",
    groups: &["operations", "postgres", "spine", "store"],
    fetch: |_, _| fetch(),
};

fn fetch() -> Result<PathBuf> {
    if newest().is_none() {
        packages::apt(&["postgresql"])?;
    }
    newest().context("no PostgreSQL server in /usr/lib/postgresql or on the PATH")
}

/// Debian keeps each major version in a folder of its own, off the PATH.
fn newest() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = versions.map(|version| version.path().join("bin/postgres"));
    servers.filter(|server| server.is_file()).max().or_else(|| which("postgres"))
}
