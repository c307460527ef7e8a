//! Random trouble: crashes of the real processes, and failing disks.
//!
//! As a test this runs a quick form of each part, and `cargo xtask soak` the long one by setting
//! `SOAK`. An argument chooses the parts whose name holds it, and `SOAK_SEED` sets the seed.

mod kills;
mod writes;

use std::{env, time::Instant};

use anyhow::{Context, Result, ensure};
use kills::{
    hosts::{Browser, Codex, Fast, OpenCode},
    opencode2::OpenCode2,
};
use relay_tests::CarrierProcess;

/// Is given the seed and its size, and returns its figures.
type Part = fn(u64, usize) -> Result<String>;

/// Each with its quick and its long size: how many kills, or the stride over writes.
const PARTS: &[(&str, Part, usize, usize)] = &[
    ("kills-fast", kills::run::<Fast>, 40, 760),
    ("kills-claude", kills::run::<kills::claude::Claude>, 10, 160),
    ("kills-codex", kills::run::<Codex>, 12, 160),
    ("kills-opencode", kills::run::<OpenCode>, 8, 40),
    ("kills-opencode2", kills::run::<OpenCode2>, 6, 60),
    ("kills-browser", kills::run::<Browser>, 8, 40),
    ("writes", writes::run, 3, 1),
];

fn main() -> Result<()> {
    if CarrierProcess::is_this_one() {
        return kills::hosts::carry();
    }
    let long = env::var_os("SOAK").is_some();
    let seed = match env::var("SOAK_SEED") {
        Ok(seed) => seed.parse().context("SOAK_SEED is not a number")?,
        Err(_) if long => fastrand::u32(..).into(),
        Err(_) => 1,
    };
    let wanted = env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let mut failed = Vec::new();
    for (name, part, quick, full) in PARTS.iter().filter(|part| part.0.contains(&wanted)) {
        let (began, size) = (Instant::now(), *if long { full } else { quick });
        let figures = part(seed, size).unwrap_or_else(|error| {
            failed.push(*name);
            format!("FAILED: {error:#}")
        });
        println!("{name} (seed {seed}, {:.0?}): {figures}", began.elapsed());
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
