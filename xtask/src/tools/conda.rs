//! Programs whose makers publish no package of their own, from conda-forge.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Tool, packages};
use crate::shell::{self, command, which};

pub const COMPOSE: Tool = Tool {
    name: "docker-compose",
    version: "5.5.1",
    groups: &["operations"],
    fetch: |dir, version| program(dir, "docker-compose", version),
};

pub const GRPCURL: Tool = Tool {
    name: "grpcurl",
    version: "1.9.3",
    groups: &["operations"],
    fetch: |dir, version| program(dir, "grpcurl", version),
};

pub const SHELLCHECK: Tool = Tool {
    name: "shellcheck",
    version: "0.11.0",
    groups: &[],
    fetch: |dir, version| program(dir, "shellcheck", version),
};

fn program(dir: &Path, name: &str, version: &str) -> Result<PathBuf> {
    Ok(install(dir, name, version)?.join(name))
}

/// Returns the `bin` that the package went into.
///
/// Without micromamba, conda's own installer library does the same, and pip can fetch that.
pub fn install(dir: &Path, name: &str, version: &str) -> Result<PathBuf> {
    let (prefix, package) = (dir.join("prefix"), format!("{name}=={version}"));
    if which("micromamba").is_some() {
        let mut create = command("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        shell::run(create.arg("--prefix").arg(&prefix).arg(package))?;
    } else {
        let python = packages::pip(&dir.join("installer"), &["py-rattler==0.28.0"])?.join("python");
        shell::run(command(python).arg("xtask/conda_install.py").arg(&prefix).arg(package))?;
    }
    Ok(prefix.join("bin"))
}
