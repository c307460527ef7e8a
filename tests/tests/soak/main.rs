//! Random trouble: crashes of the real processes, and failing disks.
//!
//! As a test this runs a quick form of each part, and `cargo xtask soak` the long one by setting
//! `SOAK`. An argument chooses the parts whose name holds it, or with `--exact` is it. `SOAK_SEED`
//! sets the seed, and `SOAK_SIZE` the size.

mod kills;
mod writes;

use std::{env, time::Instant};

use anyhow::{Context, Result, ensure};
use kills::hosts::{Claude, Codex, DevTools, Extension, Fast, OpenCode, OpenCode2};
use relay_tests::CarrierProcess;

/// Is given the seed and its size, and returns its figures.
type Part = fn(u64, usize) -> Result<String>;

/// Each with its quick and its long size: how many kills, or the stride over writes.
/// A part of size 0 is not run.
const PARTS: &[(&str, Part, usize, usize)] = &[
    ("kills-judge", kills::spoiled::run, 1, 1),
    ("kills-plain-fast", kills::plain::<Fast>, 36, 450),
    ("kills-plain-claude", kills::plain::<Claude>, 9, 120),
    ("kills-plain-codex", kills::plain::<Codex>, 12, 150),
    ("kills-plain-opencode", kills::plain::<OpenCode>, 6, 24),
    ("kills-plain-opencode2", kills::plain::<OpenCode2>, 6, 30),
    ("kills-plain-browser", kills::plain::<DevTools>, 6, 18),
    ("kills-plain-extension", kills::plain::<Extension>, 0, 18),
    ("kills-large-fast", kills::large::<Fast>, 0, 150),
    ("kills-mixed-fast", kills::mixed::<Fast>, 6, 90),
    ("kills-mixed-claude", kills::mixed::<Claude>, 0, 36),
    ("kills-mixed-codex", kills::mixed::<Codex>, 0, 48),
    ("kills-mixed-opencode", kills::mixed::<OpenCode>, 0, 12),
    ("kills-mixed-opencode2", kills::mixed::<OpenCode2>, 0, 18),
    ("kills-mixed-browser", kills::mixed::<DevTools>, 0, 12),
    ("kills-mixed-extension", kills::mixed::<Extension>, 0, 12),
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
    let is_exact = env::args().any(|arg| arg == "--exact");
    let is_wanted = |name: &str| if is_exact { name == wanted } else { name.contains(&wanted) };
    let size = env::var("SOAK_SIZE").ok().map(|size| size.parse()).transpose();
    let size = size.context("SOAK_SIZE is not a number")?;
    for (name, part, quick, full) in PARTS.iter().filter(|part| is_wanted(part.0)) {
        let (began, size) = (Instant::now(), size.unwrap_or(*if long { full } else { quick }));
        if size == 0 {
            continue;
        }
        let figures = part(seed, size).unwrap_or_else(|error| {
            failed.push(*name);
            format!("FAILED: {error:#}")
        });
        println!("{name} (seed {seed}, {:.0?}): {figures}", began.elapsed());
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
