//! The Python and TypeScript SDKs in `clients`.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    shell::{self, command},
    tools::{BUF, packages, python::SDK_VENV},
};

pub fn python() -> PathBuf {
    shell::root().join("clients/python")
}

pub fn typescript() -> PathBuf {
    shell::root().join("clients/typescript")
}

/// Gives each SDK the API's description, and compiles the TypeScript, which checks its types too.
pub fn build() -> Result<()> {
    let buf = BUF.ensure()?;
    let api = ["proto", "--path=proto/relay/v1/relay.proto"];
    let mut describe = command(&buf);
    describe.arg("build").args(api).args(["--as-file-descriptor-set", "--exclude-source-info"]);
    shell::run(describe.arg("-o").arg(python().join("src/model_relay/relay.binpb")))?;
    shell::run(command(&buf).arg("export").args(api).arg("-o").arg(typescript().join("proto")))?;
    packages::npm_ci(&typescript())?;
    shell::run(command("npm").args(["run", "--silent", "build"]).current_dir(typescript()))
}

/// Also covers the workspace's other Python. It runs before the JavaScript linters, which need
/// the generated types.
pub fn lint() -> Result<()> {
    build()?;
    shell::run(in_venv("ruff")?.arg("check"))?;
    shell::run(in_venv("ruff")?.args(["format", "--check", "clients", "tests", "xtask"]))?;
    let mypy = ["--strict", "--cache-dir=target/mypy"];
    shell::run(in_venv("mypy")?.args(mypy).args(["clients/python/src", "clients/examples"]))?;
    shell::run(in_venv("mypy")?.args(mypy).args(["--ignore-missing-imports", "xtask"]))
}

fn in_venv(program: &str) -> Result<Command> {
    let first = SDK_VENV.ensure()?.canonicalize()?;
    let mut command = command(program);
    command.env("PATH", shell::search_path(Some(first)));
    Ok(command)
}
