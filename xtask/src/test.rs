//! `cargo xtask test`

use std::{env, panic, process::Command, thread};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    packaging, sdks,
    shell::{self, cargo},
    tools,
};

/// The groups that depend most on the store. All of them twice would take CI too long.
const ON_BOTH_STORES: [&str; 2] = ["spine", "operations"];
/// The slow tests of those groups that ask nothing particular of the store, or always use redb.
const ON_ONE_STORE: [&str; 3] =
    ["--skip=local::environment", "--skip=local::processes", "--skip=erasing::full_disk"];

/// The tests that run once more on a host's oldest version: their group, the variable that picks
/// the program, and filters for their names.
const ON_OLDEST_HOST: &[(&str, &str, &[&str])] = &[
    (
        "codex",
        "TEST_CODEX",
        &[
            "answers::",
            "conformance::",
            "host::reading::",
            "host::schema::",
            "host::sending::",
            "input::",
            "terminal::",
        ],
    ),
    ("opencode", "TEST_OPENCODE", &["conformance::", "host::answers::", "schema::", "terminal::"]),
];

#[derive(clap::Args)]
pub struct Args {
    /// Leave out a group of tests (a folder of tests/tests) and the programs that only it needs
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    without: Vec<String>,
    /// Give every test's coordinator this store [default: redb, and two groups once more on postgres]
    #[arg(long, value_parser = ["redb", "postgres"])]
    store: Option<String>,
    /// Passed to each test program, such as a name to filter by
    #[arg(last = true)]
    filter: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let groups = groups()?;
    for name in &args.without {
        ensure!(groups.contains(name), "no group {name}; choose from {}", groups.join(", "));
    }
    let is_among = |names: &[String], group: &str| names.iter().any(|name| name == group);
    let wanted = |group: &str| is_among(&groups, group) && !is_among(&args.without, group);
    let on_postgres = args.store.as_deref() == Some("postgres");
    let install = || {
        tools::install_for(|group| wanted(group) || (on_postgres && group == "postgres"))?;
        if wanted("sdk") { sdks::build() } else { Ok(()) }
    };
    // Installing mostly waits for the network, so the build runs meanwhile.
    thread::scope(|scope| {
        let installed = scope.spawn(install);
        // Always the whole workspace: a narrower build picks other features and compiles all again.
        let built =
            shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bins", "--tests"]));
        built.and(installed.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })?;
    if wanted("sdk") {
        let program = env::current_exe()?.with_file_name("relay");
        packaging::write_all(&program, &shell::root().join("target/test-packages"))?;
    }

    let mut test = cargo_test();
    if !args.without.is_empty() {
        test.args(["--lib", "--bins"]);
        test.args(groups.iter().filter(|group| wanted(group)).flat_map(|group| ["--test", group]));
    }
    test.env("TEST_STORE", args.store.as_deref().unwrap_or("redb"));
    let mut outcome = shell::run(test.arg("--").args(&args.filter));
    for (group, variable, names) in ON_OLDEST_HOST {
        if wanted(group) && args.filter.is_empty() {
            let mut oldest = cargo_test();
            oldest
                .args(["--test", group, "--"])
                .args(*names)
                .env(variable, format!("{group}-oldest"));
            outcome = outcome.and(shell::run(&mut oldest));
        }
    }
    let twice: Vec<_> = ON_BOTH_STORES.into_iter().filter(|group| wanted(group)).collect();
    if args.store.is_some() || twice.is_empty() {
        return outcome;
    }
    let mut again = cargo_test();
    again.args(twice.iter().flat_map(|group| ["--test", group])).arg("--").args(ON_ONE_STORE);
    outcome.and(shell::run(again.env("TEST_STORE", "postgres").args(&args.filter)))
}

/// A test spends about half of its time waiting for a host or a timer, so two share each core.
fn cargo_test() -> Command {
    let mut command = cargo(&["test", "--workspace", "--locked", "--no-fail-fast"]);
    if env::var_os("RUST_TEST_THREADS").is_none() {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        command.env("RUST_TEST_THREADS", (2 * cores).min(cores + 4).to_string());
    }
    command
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
