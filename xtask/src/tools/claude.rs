//! Claude Code's own binary from its makers' npm package.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Tool, packages};

pub const CLAUDE: Tool =
    Tool { name: "claude", version: "2.1.358", groups: &["claude", "console", "soak"], fetch };

/// `@anthropic-ai/claude-code` only has a script that copies the binary out of this package.
fn fetch(dir: &Path, version: &str) -> Result<PathBuf> {
    let (os, arch) = packages::npm_platform();
    let package = format!("@anthropic-ai/claude-code-{os}-{arch}");
    Ok(packages::npm(dir, &[&format!("{package}@{version}")])?.join(package).join("claude"))
}
