//! Claude Code's own binary from its makers' npm package.

use std::{
    env::consts::{ARCH, OS},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Tool, packages};

pub const CLAUDE: Tool =
    Tool { name: "claude", version: "2.1.358", groups: &["claude", "soak"], fetch };

/// `@anthropic-ai/claude-code` only has a script that copies the binary out of this package.
fn fetch(dir: &Path, version: &str) -> Result<PathBuf> {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let package = format!("@anthropic-ai/claude-code-{os}-{arch}");
    Ok(packages::npm(dir, &[&format!("{package}@{version}")])?.join(package).join("claude"))
}
