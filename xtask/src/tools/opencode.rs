//! OpenCode's own binary from its makers' npm package, and the search program that it runs.

use std::{
    env::consts::OS,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Tool, conda, debian, packages};

pub const OPENCODE: Tool = Tool {
    name: "opencode",
    version: "1.19.5",
    groups: &["claude", "opencode", "opencode2", "soak"],
    fetch,
};

/// The oldest version that Relay works with.
pub const OPENCODE_OLDEST: Tool =
    Tool { name: "opencode-oldest", version: "1.18.33", groups: &["opencode"], fetch };

pub const OPENCODE_2: Tool = Tool {
    name: "opencode2",
    version: "2.2.5",
    groups: &["opencode2", "soak"],
    fetch: |dir, version| platform_package(dir, "@opencode/cli", version),
};

/// OpenCode downloads its own unless it finds one.
pub const RIPGREP: Tool = Tool {
    name: "rg",
    version: "system",
    groups: &["claude", "console", "material", "opencode", "opencode2", "soak"],
    fetch: |dir, _| match OS {
        "macos" => Ok(conda::install(dir, &["ripgrep==15.1.0"])?.join("rg")),
        _ => debian::program(dir, "rg", "ripgrep", "usr/bin/rg"),
    },
};

fn fetch(dir: &Path, version: &str) -> Result<PathBuf> {
    platform_package(dir, "opencode", version)
}

/// `opencode-ai` and `@opencode/cli` are only launchers, which would bring in every variant of the
/// platform's package.
fn platform_package(dir: &Path, prefix: &str, version: &str) -> Result<PathBuf> {
    let (os, arch) = packages::npm_platform();
    let package = format!("{prefix}-{os}-{arch}");
    Ok(packages::npm(dir, &[&format!("{package}@{version}")])?.join(package).join("bin/opencode"))
}
