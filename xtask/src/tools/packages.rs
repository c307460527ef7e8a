//! Installing through npm and pip, each of which finds its registry in the user's own settings.
//! Where either is missing, it is installed first.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{Tool, conda, debian};
use crate::shell::{self, command};

/// For a system whose own is missing or too old. The link leads to a `bin`.
pub const NODE: Tool = Tool {
    name: "node-bin",
    version: "24.16.0",
    groups: &[],
    fetch: |dir, version| conda::install(dir, &[&format!("nodejs=={version}")]),
};

/// For a user who cannot install what the system's lacks. The link leads to what stands for `/`.
pub const PYTHON: Tool = Tool {
    name: "python-root",
    version: "system",
    groups: &[],
    fetch: |dir, _| debian::unpack(dir, &["python3", "python3-venv"]),
};

/// What the linters and the MCP client ask for.
const OLDEST_NODE: [u32; 2] = [20, 19];

/// Installs `name@version` packages into `dir`, running none of their scripts, and returns its
/// `node_modules`.
pub fn npm(dir: &Path, packages: &[&str]) -> Result<PathBuf> {
    shell::run(npm_command("install", dir)?.args(packages))?;
    Ok(dir.join("node_modules"))
}

/// Installs what the lock file in `dir` lists, running none of the packages' scripts.
pub fn npm_ci(dir: &Path) -> Result<()> {
    shell::run(&mut npm_command("ci", dir)?)
}

fn npm_command(verb: &str, dir: &Path) -> Result<Command> {
    ensure_node()?;
    let quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];
    let mut npm = command("npm");
    npm.args([verb, "--ignore-scripts", "--prefix"]).arg(dir).args(quiet);
    Ok(npm)
}

/// This system and processor, as npm calls them.
pub fn npm_platform() -> (&'static str, &'static str) {
    (if OS == "macos" { "darwin" } else { OS }, if ARCH == "aarch64" { "arm64" } else { "x64" })
}

pub fn has_npm() -> bool {
    shell::read(command("npm").arg("--version")).is_ok()
}

pub fn ensure_node() -> Result<()> {
    let version = shell::read(command("node").arg("--version")).unwrap_or_default();
    if !(is_recent(&version) && has_npm()) {
        NODE.ensure()?;
    }
    Ok(())
}

fn is_recent(node_version: &str) -> bool {
    let numbers = node_version.trim_start_matches('v').split('.');
    numbers.map_while(|number| number.parse::<u32>().ok()).ge(OLDEST_NODE)
}

/// Makes `dir` a virtual environment with `name==version` packages, and returns its `bin`.
pub fn pip(dir: &Path, packages: &[&str]) -> Result<PathBuf> {
    let pip = find_pip()?;
    shell::run(command("python3").args(["-m", "venv", "--without-pip"]).arg(dir))?;
    let bin = dir.join("bin");
    let install = ["install", "--quiet", "--disable-pip-version-check"];
    shell::run(command(bin.join("python")).arg(pip).args(install).args(packages))?;
    Ok(bin)
}

/// pip runs straight from the wheel that Python keeps for making virtual environments.
fn find_pip() -> Result<PathBuf> {
    let locate = "import ensurepip, sysconfig, venv
print(sysconfig.get_config_var('WHEEL_PKG_DIR') or '', ensurepip.__path__[0] + '/_bundled', sep='\\n')";
    let own = || wheel_in(shell::read(command("python3").args(["-c", locate])).ok()?.lines());
    let found = match own() {
        Some(pip) => Some(pip),
        None if debian::is_root()? => debian::install(&["python3-venv"]).map(|()| own())?,
        None => wheel_in([PYTHON.ensure()?.join("usr/share/python-wheels")]),
    };
    found.context("Python has no pip; install python3-venv, then run this again")
}

fn wheel_in(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<PathBuf> {
    let mut files = folders.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let wheel = files.find(|file| file.file_name().to_string_lossy().starts_with("pip-"))?;
    Some(wheel.path().join("pip"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_or_missing_node_is_replaced() {
        let versions = ["", "v18.20.4\n", "v20.9.0\n", "v20.19.0\n", "v22.1.0\n"];
        assert_eq!(versions.map(is_recent), [false, false, false, true, true]);
    }
}
