//! `cargo xtask fuzz`: builds `tests/fuzz` with counters for libFuzzer, and runs its targets in turn.
//!
//! All of it stays in `target/fuzz`. The corpus there grows from run to run.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, cargo, command};

/// How long each target is fuzzed for, unless the user says.
pub const SECONDS: u32 = 60;

/// Has a check of the workspace take in the fuzzer's program, without compiling libFuzzer.
pub const CHECK_PROGRAM: &str = "--features=relay-fuzz/program";

/// For one input: its size in bytes, its time in seconds, and the memory of the whole process.
const LIMITS: [&str; 3] = ["-max_len=200000", "-timeout=60", "-rss_limit_mb=512"];

#[derive(clap::Args)]
pub struct Args {
    /// Fuzz only the targets whose name holds this, such as codex, events or redaction
    #[arg(default_value = "", hide_default_value = true)]
    target: String,
    /// How long to fuzz each target for
    #[arg(long, default_value_t = SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Start the random choices as an earlier run did [default: a new seed, which is printed]
    #[arg(long)]
    seed: Option<u64>,
}

pub fn run(args: &Args) -> Result<()> {
    fuzz(&args.target, args.seconds, args.seed)
}

/// Fuzzes each target whose name holds `wanted`, also after one has failed.
pub fn fuzz(wanted: &str, seconds: u32, seed: Option<u64>) -> Result<()> {
    let seed = seed.unwrap_or(UNIX_EPOCH.elapsed()?.as_secs());
    build()?;
    let all = write_seeds()?;
    let chosen: Vec<_> = all.iter().filter(|name| name.contains(wanted)).collect();
    ensure!(!chosen.is_empty(), "no target {wanted}; choose from {}", all.join(", "));
    let mut failed = Vec::new();
    for name in chosen {
        let figures = fuzz_one(name, seconds, seed).unwrap_or_else(|error| {
            failed.push(name.as_str());
            format!("FAILED: {error:#}")
        });
        println!("{name} (seed {seed}): {figures}");
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn place(name: &str) -> PathBuf {
    shell::root().join("target/fuzz").join(name)
}

fn build() -> Result<()> {
    ensure!(shell::which("c++").is_some(), "libFuzzer needs a C++ compiler; install g++ or clang");
    let mut build = cargo(&["build", "--locked", "--profile=fuzz", "--package=relay-fuzz"]);
    build.args(["--features=libfuzzer", "--target-dir=target"]);
    shell::run(build.env("RUSTC_WORKSPACE_WRAPPER", shell::root().join("tests/fuzz/instrument.sh")))
}

/// Returns the names of the targets.
fn write_seeds() -> Result<Vec<String>> {
    let seeds = place("seeds");
    if seeds.exists() {
        fs::remove_dir_all(&seeds)?;
    }
    shell::read(command(place("fuzz")).env("FUZZ_SEEDS", &seeds))?;
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let mut names = fs::read_dir(seeds)?.map(|it| it.map(name)).collect::<Result<Vec<_>, _>>()?;
    names.sort();
    Ok(names)
}

fn fuzz_one(name: &str, seconds: u32, seed: u64) -> Result<String> {
    let [seeds, corpus, runs] = ["seeds", "corpus", "runs"].map(|folder| place(folder).join(name));
    for folder in [&corpus, &runs] {
        fs::create_dir_all(folder)?;
    }
    let run = |limit: String, folders: &[&Path]| {
        let [input, log] = ["input", "log"].map(|it| runs.join(format!("{seed}.{it}")));
        let mut fuzzer = command(place("fuzz"));
        fuzzer.env("FUZZ_TARGET", name).env("FUZZ_INPUT", &input).stderr(File::create(&log)?);
        // libFuzzer's seed has 32 bits, and 0 would have it choose one.
        fuzzer.args(LIMITS).arg(limit).arg(format!("-seed={}", seed % u64::from(u32::MAX) + 1));
        fuzzer.arg(format!("-artifact_prefix={}/", runs.display()));
        let status = fuzzer.args(folders).status()?;
        ensure!(
            status.success(),
            "it ended with {status} on {}; see {}. Once that is mended, keep the input in \
             tests/fuzz/regressions/{name}/",
            input.display(),
            log.display()
        );
        fs::remove_file(input)?;
        figures(&fs::read_to_string(log)?).context("libFuzzer gave no figures")
    };
    let (_, at_first) = run("-runs=0".into(), &[&seeds])?;
    // What is new goes into the first folder.
    let (inputs, at_last) = run(format!("-max_total_time={seconds}"), &[&corpus, &seeds])?;
    Ok(format!("{inputs} inputs reach {at_last} edges, the seeds alone {at_first}"))
}

/// The inputs run and the edges reached, from a line such as `#900 DONE cov: 120 ft: 300`.
fn figures(log: &str) -> Option<(u64, u64)> {
    log.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [inputs, "DONE", "cov:", edges, ..] => {
            Some((inputs.strip_prefix('#')?.parse().ok()?, edges.parse().ok()?))
        }
        _ => None,
    })
}
