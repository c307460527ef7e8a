//! Where the repository is, and what `cargo xtask install` has put into it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub fn tool(name: &str) -> Result<PathBuf> {
    let path = repository().join("target/tools/bin").join(name);
    ensure!(path.exists(), "{name} is missing; run `cargo xtask install {name}`");
    Ok(path)
}
