//! Programs whose makers publish no package of their own, from conda-forge.

use std::{
    env::consts::ARCH,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Tool, packages};
use crate::shell::{self, command, which};

pub const ACTIONLINT: Tool = Tool {
    name: "actionlint",
    version: "1.7.12",
    groups: &[],
    fetch: |dir, version| program(dir, "actionlint", version),
};

/// A compiler with the standard library of macOS. The link leads to a `bin`.
pub const MACOS_RUST: Tool = Tool {
    name: "macos-rust",
    version: "1.96.0",
    groups: &[],
    fetch: |dir, version| {
        install(
            dir,
            &[&format!("rust=={version}"), &format!("rust-std-aarch64-apple-darwin=={version}")],
        )
    },
};

/// The oldest glibc that the packages run on. The link leads to its libraries.
pub const OLDEST_GLIBC: Tool = Tool {
    name: "oldest-glibc",
    version: "2.28",
    groups: &[],
    fetch: |dir, version| {
        let platform = if ARCH == "x86_64" { "64" } else { ARCH };
        let bin = install(dir, &[&format!("sysroot_linux-{platform}=={version}")])?;
        Ok(bin.with_file_name(format!("{ARCH}-conda-linux-gnu/sysroot/lib64")))
    },
};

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
    Ok(install(dir, &[&format!("{name}=={version}")])?.join(name))
}

/// Returns the `bin` that the `name==version` packages went into.
///
/// Without micromamba, conda's own installer library does the same, and pip can fetch that.
pub fn install(dir: &Path, wanted: &[&str]) -> Result<PathBuf> {
    let prefix = dir.join("prefix");
    if which("micromamba").is_some() {
        let mut create = command("micromamba");
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        shell::run(create.arg("--prefix").arg(&prefix).args(wanted))?;
    } else {
        let python = packages::pip(&dir.join("installer"), &["py-rattler==0.28.0"])?.join("python");
        shell::run(command(python).arg("xtask/conda_install.py").arg(&prefix).args(wanted))?;
    }
    Ok(prefix.join("bin"))
}
