//! `cargo xtask soak`

use std::{collections::VecDeque, iter, sync::Mutex, thread, time::Instant};

use anyhow::{Result, anyhow, ensure};

use crate::{
    fuzz, mutants,
    shell::{self, cargo},
    tools,
};

/// The hosts of `tests/tests/soak/kills`, each with the group of tests that has its programs.
const HOSTS: [(&str, Option<&str>); 7] = [
    ("fast", None),
    ("claude", Some("claude")),
    ("codex", Some("codex")),
    ("opencode", Some("opencode")),
    ("opencode2", Some("opencode2")),
    ("browser", Some("browser")),
    ("extension", Some("browser")),
];

#[derive(clap::Args)]
pub struct Args {
    /// Run only the parts whose name holds this, such as model, mutants, kills, codex, postgres, writes or fuzz
    #[arg(default_value = "", hide_default_value = true)]
    part: String,
    /// Repeat the random choices of an earlier run [default: a new seed, which is printed]
    #[arg(long)]
    seed: Option<u64>,
}

/// A name, and how to run it.
type Part<'a> = (String, Box<dyn Fn() -> Result<()> + Send + 'a>);

pub fn run(args: &Args) -> Result<()> {
    let (chosen, others): (Vec<_>, Vec<_>) =
        parts(args).into_iter().partition(|(name, _)| name.contains(&args.part));
    let others = Vec::from_iter(others.into_iter().map(|(name, _)| name)).join(" ");
    ensure!(!chosen.is_empty(), "no part {}; choose from {others}", args.part);
    run_all(chosen)
}

/// The first parts mostly wait, and the last ones only compute, so one runs from each end at a time.
/// The whole soak takes hours, so one failure does not keep the rest from being heard.
fn run_all<'a>(parts: Vec<Part<'a>>) -> Result<()> {
    let left = Mutex::new(VecDeque::from(parts));
    let work = |take: fn(&mut VecDeque<Part<'a>>) -> Option<Part<'a>>| {
        Vec::from_iter(iter::from_fn(|| take(&mut *left.lock().ok()?)).filter_map(name_if_it_fails))
    };
    let (mut failed, from_the_end) = thread::scope(|scope| {
        let from_the_end = scope.spawn(|| work(VecDeque::pop_back));
        (work(VecDeque::pop_front), from_the_end.join())
    });
    failed.extend(from_the_end.map_err(|_| anyhow!("a part panicked"))?.into_iter().rev());
    ensure!(failed.is_empty(), "these parts failed: {}", failed.join(", "));
    Ok(())
}

fn name_if_it_fails((name, run): Part<'_>) -> Option<String> {
    let began = Instant::now();
    run()
        .inspect(|()| eprintln!("{name} passed in {:.0?}", began.elapsed()))
        .inspect_err(|error| eprintln!("{name} failed: {error:#}"))
        .err()
        .map(|_| name)
}

fn parts(args: &Args) -> Vec<Part<'_>> {
    let judge = || random_part(args, "kills-judge", "redb");
    let large = || random_part(args, "kills-large-fast", "redb");
    let mut parts: Vec<Part<'_>> = vec![
        ("kills-judge".into(), Box::new(judge)),
        ("kills-large-fast-redb".into(), Box::new(large)),
    ];
    for store in ["redb", "postgres"] {
        for (host, group) in HOSTS {
            for mix in ["plain", "mixed"] {
                let kills = move || {
                    tools::install_for(|it| it == store || Some(it) == group)?;
                    random_part(args, &format!("kills-{mix}-{host}"), store)
                };
                parts.push((format!("kills-{mix}-{host}-{store}"), Box::new(kills)));
            }
        }
    }
    parts.push(("writes".into(), Box::new(|| writes(args))));
    parts.push(("fuzz".into(), Box::new(|| fuzz::fuzz("", fuzz::SECONDS, args.seed))));
    parts.push(("model".into(), Box::new(model)));
    parts.push(("mutants".into(), Box::new(mutants::run)));
    parts
}

fn model() -> Result<()> {
    let mut test =
        cargo(&["test", "--locked", "--profile=optimised", "-p", "relay-rules", "--test", "rules"]);
    test.env("DEPARTURES", "3").env("SEEDS", "0..200000");
    // Each search uses every core by itself.
    test.args(["--", "--nocapture", "--test-threads=1"]);
    shell::run(test.args(["model_check", "simulation", "wake_ups::"]))
}

fn writes(args: &Args) -> Result<()> {
    let alone =
        long_test(args, "redb", &["--lib", "--test", "store", "--", "whichever_write_fails"]);
    alone.and(random_part(args, "writes", "redb"))
}

fn random_part(args: &Args, name: &str, store: &str) -> Result<()> {
    shell::run(&mut cargo(&[
        "build",
        "--quiet",
        "--workspace",
        "--locked",
        "--bins",
        "--test",
        "soak",
    ]))?;
    long_test(args, store, &["--test", "soak", "--", "--exact", name])
}

fn long_test(args: &Args, store: &str, selection: &[&str]) -> Result<()> {
    let mut test = cargo(&["test", "--quiet", "--workspace", "--locked"]);
    test.env("SOAK", "1").env("TEST_STORE", store);
    test.envs(args.seed.map(|seed| ("SOAK_SEED", seed.to_string())));
    shell::run(test.args(selection))
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    #[test]
    fn every_part_runs_and_the_failed_ones_are_named() {
        let fails = |name: &str| -> Part<'static> { (name.into(), Box::new(|| bail!("it broke"))) };
        let parts = vec![fails("a"), ("b".into(), Box::new(|| Ok(()))), fails("c")];
        assert_eq!(run_all(parts).unwrap_err().to_string(), "these parts failed: a, c");
    }
}
