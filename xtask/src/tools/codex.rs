//! Codex's own binary, which its makers publish both on npm and as a Python wheel.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::packages;
use crate::shell::{self, command};

/// Returns the native program rather than its launcher, so that a signal reaches Codex itself.
pub fn fetch(dir: &Path, version: &str) -> Result<PathBuf> {
    if packages::has_npm() { from_npm(dir, version) } else { from_wheel(dir, version) }
}

fn from_npm(dir: &Path, version: &str) -> Result<PathBuf> {
    let scope = packages::npm(dir, &[&format!("@openai/codex@{version}")])?.join("@openai");
    let vendors = fs::read_dir(scope)?.flatten().map(|package| package.path().join("vendor"));
    let platforms = vendors.flat_map(fs::read_dir).flatten().flatten();
    platforms
        .map(|platform| platform.path().join("bin/codex"))
        .find(|program| program.exists())
        .context("npm has no Codex for this platform")
}

fn from_wheel(dir: &Path, version: &str) -> Result<PathBuf> {
    let bin = packages::pip(dir, &[&format!("openai-codex-cli-bin=={version}")])?;
    let locate = "import codex_cli_bin; print(codex_cli_bin.__path__[0])";
    let package = shell::read(command(bin.join("python")).args(["-c", locate]))?;
    Ok(Path::new(package.trim_end()).join("bin/codex"))
}
