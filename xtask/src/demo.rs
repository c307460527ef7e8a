//! `cargo xtask demo`

use anyhow::Result;

use crate::{
    shell::{self, cargo},
    tools,
};

pub fn run() -> Result<()> {
    tools::CODEX.ensure()?;
    // The same build as `cargo xtask test` makes, so that either one prepares the other.
    shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bins", "--example", "demo"]))?;
    shell::run(&mut cargo(&["run", "--quiet", "--locked", "--example", "demo"]))
}
