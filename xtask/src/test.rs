//! `cargo xtask test`

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    examples,
    shell::{self, cargo},
    tools,
};

#[derive(clap::Args)]
pub struct Args {
    /// Leave out a group of tests (a folder of tests/tests) and the programs that only it needs
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    without: Vec<String>,
    /// Passed to each test program, such as a name to filter by
    #[arg(last = true)]
    filter: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let groups = groups()?;
    for name in &args.without {
        ensure!(groups.contains(name), "no group {name}; choose from {}", groups.join(", "));
    }
    let wanted = |group: &str| !args.without.iter().any(|name| name == group);
    tools::install_for(wanted)?;
    if wanted("operations") {
        examples::build()?;
    }

    // Always the whole workspace: a narrower build picks other features and compiles all again.
    shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bins", "--tests"]))?;
    let mut test = cargo(&["test", "--workspace", "--locked", "--no-fail-fast"]);
    if !args.without.is_empty() {
        test.args(["--lib", "--bins"]);
        test.args(groups.iter().filter(|group| wanted(group)).flat_map(|group| ["--test", group]));
    }
    shell::run(test.arg("--").args(&args.filter))
}

/// The names of the workspace's integration test programs.
fn groups() -> Result<Vec<String>> {
    let metadata = shell::read(&mut cargo(&["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let targets = packages.filter_map(|package| package["targets"].as_array()).flatten();
    let tests = targets.filter(|target| target["kind"][0] == "test");
    Ok(tests.filter_map(|test| test["name"].as_str()).map(String::from).collect())
}
