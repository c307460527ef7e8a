//! `cargo xtask lint`

use anyhow::{Result, ensure};

use crate::{
    examples, javascript,
    shell::{self, cargo, command},
    tools,
};

const LINTERS: &[fn() -> Result<()>] =
    &[rustfmt, buf, clippy, examples::lint, javascript::lint, javascript::lint_extension];

/// Runs every linter, also after one has failed.
pub fn run() -> Result<()> {
    let failures = LINTERS.iter().filter_map(|linter| linter().err());
    let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn rustfmt() -> Result<()> {
    shell::run(&mut cargo(&["fmt", "--all", "--check"]))
}

fn buf() -> Result<()> {
    shell::run(command(tools::BUF.ensure()?).args(["lint", "proto"]))
}

fn clippy() -> Result<()> {
    let mut clippy = cargo(&["clippy", "--workspace", "--locked", "--all-targets"]);
    shell::run(clippy.args(["--", "-D", "warnings"]))
}
