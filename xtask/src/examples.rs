//! The Python and TypeScript orchestrators in `clients/examples`, built as their README says.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    shell::{self, command},
    tools::{packages, python::EXAMPLE_VENV},
};

/// Generates both clients' code from the protos. The TypeScript build checks its types too.
pub fn build() -> Result<()> {
    shell::run(&mut in_venv("clients/examples/python/generate.sh")?)?;
    packages::npm_ci(&typescript())?;
    shell::run(&mut npm_run("build"))
}

/// Also covers the workspace's other Python. It runs before the JavaScript linters, which need
/// the generated types.
pub fn lint() -> Result<()> {
    build()?;
    shell::run(&mut npm_run("lint"))?;
    shell::run(in_venv("ruff")?.arg("check"))?;
    shell::run(in_venv("ruff")?.args(["format", "--check", "clients", "xtask"]))?;
    let mypy = ["--strict", "--follow-imports=silent", "--cache-dir=target/mypy"];
    shell::run(in_venv("mypy")?.args(mypy).arg("clients/examples/python/ask.py"))?;
    shell::run(in_venv("mypy")?.args(mypy).args(["--ignore-missing-imports", "xtask"]))
}

fn typescript() -> PathBuf {
    shell::root().join("clients/examples/typescript")
}

fn npm_run(script: &str) -> Command {
    let mut npm = command("npm");
    npm.args(["run", "--silent", script]).current_dir(typescript());
    npm
}

fn in_venv(program: &str) -> Result<Command> {
    let first = EXAMPLE_VENV.ensure()?.canonicalize()?;
    let mut command = command(program);
    command.env("PATH", shell::search_path(Some(first)));
    Ok(command)
}
