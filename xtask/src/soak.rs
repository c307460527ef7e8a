//! `cargo xtask soak`

use anyhow::{Result, ensure};

use crate::{
    mutants,
    shell::{self, cargo},
    tools,
};

/// The parts of `tests/tests/soak`.
const RANDOM_PARTS: &str = "kills-fast kills-claude kills-codex kills-opencode kills-opencode2 \
                            kills-browser writes fuzz-importers fuzz-packs fuzz-targets \
                            fuzz-receipts fuzz-redaction";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the parts whose name holds this, such as model, mutants, kills, codex, writes or fuzz
    #[arg(default_value = "", hide_default_value = true)]
    part: String,
    /// Repeat the random choices of an earlier run [default: a new seed, which is printed]
    #[arg(long)]
    seed: Option<u64>,
}

pub fn run(args: &Args) -> Result<()> {
    let all = format!("model mutants {RANDOM_PARTS}");
    let is_chosen = |part: &str| part.contains(&args.part);
    ensure!(all.split(' ').any(is_chosen), "no part {}; choose from {all}", args.part);
    let random: Vec<_> = RANDOM_PARTS.split(' ').filter(|part| is_chosen(part)).collect();
    if !random.is_empty() {
        random_trouble(args, &random)?;
    }
    if is_chosen("model") {
        model()?;
    }
    if is_chosen("mutants") { mutants::run() } else { Ok(()) }
}

fn model() -> Result<()> {
    let mut test =
        cargo(&["test", "--locked", "--profile=optimised", "-p", "relay-rules", "--test", "rules"]);
    test.env("DEPARTURES", "3").env("SEEDS", "0..200000");
    shell::run(test.args(["--", "--nocapture", "model_check", "simulation"]))
}

fn random_trouble(args: &Args, chosen: &[&str]) -> Result<()> {
    tools::install_for(|group| chosen.iter().any(|part| part.ends_with(group)))?;
    shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bins", "--tests"]))?;

    let test = |programs: &[&str], filter: &str| {
        let mut test = cargo(&["test", "--quiet", "--workspace", "--locked"]);
        test.env("SOAK", "1").envs(args.seed.map(|seed| ("SOAK_SEED", seed.to_string())));
        shell::run(test.args(programs).args(["--", filter]))
    };
    if chosen.contains(&"writes") {
        test(&["--lib", "--test", "store"], "whichever_write_fails")?;
    }
    test(&["--test", "soak"], &args.part)
}
