//! Installing through npm, pip and apt, each of which finds its registry in the user's own settings.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::shell::{self, command, which};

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
    if which("npm").is_none() {
        apt(&["npm"])?;
    }
    let quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];
    let mut npm = command("npm");
    npm.args([verb, "--ignore-scripts", "--prefix"]).arg(dir).args(quiet);
    Ok(npm)
}

/// Makes `dir` a virtual environment with `name==version` packages, and returns its `bin`.
pub fn pip(dir: &Path, packages: &[&str]) -> Result<PathBuf> {
    if shell::read(command("python3").args(["-c", "import ensurepip, venv"])).is_err() {
        apt(&["python3-venv"])?;
    }
    shell::run(command("python3").args(["-m", "venv"]).arg(dir))?;
    let bin = dir.join("bin");
    let install = ["install", "--quiet", "--disable-pip-version-check"];
    shell::run(command(bin.join("pip")).args(install).args(packages))?;
    Ok(bin)
}

/// Installs system packages, through sudo for anyone but root.
pub fn apt(packages: &[&str]) -> Result<()> {
    ensure!(
        which("apt-get").is_some(),
        "install {} with your system's package manager, then run this again",
        packages.join(" and ")
    );
    // apt fails, rather than waits, when another xtask is using it.
    let lock = File::create(shell::root().join("target/tools/apt.lock"))?;
    lock.lock()?;
    shell::run(apt_get()?.arg("update"))?;
    shell::run(apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages))
}

fn apt_get() -> Result<Command> {
    let mut apt = command("env");
    if shell::read(command("id").arg("-u"))?.trim() != "0" {
        apt = command("sudo");
        apt.arg("env");
    }
    apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-oDPkg::Lock::Timeout=300"]);
    Ok(apt)
}
