//! Spoils the rules and the journal one place at a time, and fails if the tests do not notice.

use std::process::Command;

use anyhow::Result;

use crate::{
    shell::{self, cargo},
    tools::Tool,
};

pub const CARGO_MUTANTS: Tool = Tool {
    name: "cargo-mutants",
    version: "27.1.0",
    groups: &[],
    fetch: |dir, version| {
        let install = ["install", "--quiet", "--debug", "--locked", "cargo-mutants", "--version"];
        shell::run(cargo(&install).args([version, "--root"]).arg(dir))?;
        Ok(dir.join("bin/cargo-mutants"))
    },
};

/// What cargo-mutants exits with when a mutant has made the tests hang, and none has survived.
const ONLY_TIMEOUTS: i32 = 3;

pub fn run() -> Result<()> {
    let program = CARGO_MUTANTS.ensure()?;
    let mutants = |package: &str| {
        let mut mutants = shell::command(&program);
        mutants.args(["mutants", "--package", package, "--output"]);
        mutants.arg(shell::root().join("target").join(package));
        mutants
    };
    judge(mutants("relay-carrier").arg("--file=**/journal/*.rs"))?;
    // The model check takes a minute, and would be run for each of a thousand mutants.
    judge(mutants("relay-rules").args(["--", "--", "--skip=model_check"]))
}

fn judge(mutants: &mut Command) -> Result<()> {
    let status = mutants.status()?;
    anyhow::ensure!(
        status.success() || status.code() == Some(ONLY_TIMEOUTS),
        "a mutant survived, or cargo-mutants failed; see target/relay-*/mutants.out"
    );
    Ok(())
}
