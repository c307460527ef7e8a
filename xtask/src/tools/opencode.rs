//! OpenCode's own binary from its makers' npm package, and the search program that it runs.

use std::{
    env::consts::{ARCH, OS},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Tool, debian, packages};

pub const OPENCODE: Tool =
    Tool { name: "opencode", version: "1.19.5", groups: &["opencode", "soak"], fetch };

/// The oldest version that Relay works with.
pub const OPENCODE_OLDEST: Tool =
    Tool { name: "opencode-oldest", version: "1.18.33", groups: &["opencode"], fetch };

/// OpenCode downloads its own unless it finds one.
pub const RIPGREP: Tool = Tool {
    name: "rg",
    version: "system",
    groups: &["material", "opencode", "soak"],
    fetch: |dir, _| debian::program(dir, "rg", "ripgrep", "usr/bin/rg"),
};

/// `opencode-ai` is only a launcher, which would bring in every variant of the platform's package.
fn fetch(dir: &Path, version: &str) -> Result<PathBuf> {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let package = format!("opencode-{os}-{arch}");
    Ok(packages::npm(dir, &[&format!("{package}@{version}")])?.join(package).join("bin/opencode"))
}
