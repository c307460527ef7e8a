//! `cargo xtask soak`

use anyhow::{Result, ensure};

use crate::{
    shell::{self, cargo},
    tools,
};

/// The parts of `tests/tests/soak`.
const PARTS: &str = "kills-fast kills-codex kills-opencode kills-browser writes fuzz-importers \
                     fuzz-packs fuzz-targets fuzz-receipts fuzz-redaction";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the parts whose name holds this, such as kills, codex, writes or fuzz
    #[arg(default_value = "", hide_default_value = true)]
    part: String,
    /// Repeat the random choices of an earlier run [default: a new seed, which is printed]
    #[arg(long)]
    seed: Option<u64>,
}

pub fn run(args: &Args) -> Result<()> {
    let chosen: Vec<_> = PARTS.split(' ').filter(|part| part.contains(&args.part)).collect();
    ensure!(!chosen.is_empty(), "no part {}; choose from {PARTS}", args.part);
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
