//! `cargo xtask demo`

use std::env;

use anyhow::Result;

use crate::{
    shell::{self, cargo, command},
    tools,
};

pub fn run() -> Result<()> {
    tools::CODEX.ensure()?;
    // The same build as `cargo xtask test` makes, so that either one prepares the other.
    shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bins", "--example", "demo"]))?;
    shell::run(&mut command(env::current_exe()?.with_file_name("examples/demo")))
}
