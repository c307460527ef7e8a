//! Spoils the rules and the journal one place at a time, and fails if the tests do not notice.
//!
//! `.cargo/mutants.toml` lists the mutants that are left out, and why.

use std::fs;

use anyhow::{Result, ensure};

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

/// What cargo-mutants exits with once it has tried every mutant: all caught, some missed, some hung.
const FINISHED: [i32; 3] = [0, 2, 3];

/// The tests that take seconds. Few mutants are left for them to catch.
const SLOW_TESTS: [&str; 5] = [
    "--skip=simulation",
    "--skip=wake_ups::",
    "--skip=a_day_of",
    "--skip=a_working_target",
    "--skip=whichever_write",
];

pub fn run() -> Result<()> {
    let mut missed = String::new();
    for (package, files) in [("relay-carrier", "**/journal/*.rs"), ("relay-rules", "**/*.rs")] {
        survivors(package, &["--file", files, "--profile=mutants", "--timeout=5"], &SLOW_TESTS)?;
        // Only what survived or hung is tried again.
        missed += &survivors(package, &["--file", files, "--iterate"], &[])?;
    }
    ensure!(missed.is_empty(), "these mutants survived:\n{missed}");
    Ok(())
}

/// The mutants that pass every test, one to a line. One that makes a test hang counts as caught.
fn survivors(package: &str, options: &[&str], test_options: &[&str]) -> Result<String> {
    let output = shell::root().join("target").join(package);
    let mut mutants = shell::command(CARGO_MUTANTS.ensure()?);
    mutants.args(["mutants", "--package", package, "--output"]).arg(&output).args(options);
    // A backtrace takes longer to print than the quick tests take to run.
    mutants.env("RUST_BACKTRACE", "0");
    // Most of the time goes into builds that use one core each.
    mutants.args(["--jobs", "2"]);
    // One failed test is enough, and dozens take long. The test harness has this option only as an
    // unstable one. As the variable names no crate of ours, the compiler stays stable.
    mutants.env("RUSTC_BOOTSTRAP", "libtest").args([
        "--",
        "--",
        "-Zunstable-options",
        "--fail-fast",
    ]);
    // The model check would take a minute for each mutant.
    let status = mutants.arg("--skip=model_check").args(test_options).status()?;
    let finished = status.code().is_some_and(|code| FINISHED.contains(&code));
    ensure!(finished, "cargo-mutants ended with {status}; see {}", output.display());
    // The status will not do, as one hang hides every survivor in it.
    Ok(fs::read_to_string(output.join("mutants.out/missed.txt"))?)
}
