//! Type-checks everything for macOS, from Linux.

use std::env::consts::OS;

use anyhow::Result;
use serde_json::Value;

use crate::{
    fuzz,
    shell::{self, cargo},
    tools::conda::MACOS_RUST,
};

const TARGET: &str = "aarch64-apple-darwin";
/// Their build scripts compile C, which needs Apple's headers and has no bearing on our types.
const BUILT_FROM_C: [&str; 2] = ["libmimalloc-sys", "ring"];

pub fn check() -> Result<()> {
    if OS == "macos" {
        return Ok(());
    }
    let mut check = cargo(&["check", "--workspace", "--locked", "--all-targets", "--keep-going"]);
    check.args(["--target", TARGET, "--target-dir=target/macos", fuzz::CHECK_PROGRAM]);
    check.env("RUSTC", MACOS_RUST.ensure()?.canonicalize()?.join("rustc"));

    let mut metadata = cargo(&["metadata", "--locked", "--format-version=1"]);
    let metadata = shell::read(metadata.args(["--filter-platform", TARGET]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    for package in metadata["packages"].as_array().into_iter().flatten() {
        if let Some(library) = package["links"].as_str()
            && BUILT_FROM_C.iter().any(|name| package["name"] == *name)
        {
            // Cargo skips the script of a library whose output is configured.
            check.arg(format!("--config=target.{TARGET}.{library}.rustc-link-lib=[]"));
        }
    }
    shell::run(&mut check)
}
