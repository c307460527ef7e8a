//! The quick form of `cargo xtask fuzz`, with no random choice in it.

mod checks;
mod mended;

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use relay_fuzz::{TARGETS, Target};

#[test]
fn every_seed_is_accepted_and_breaks_nothing() -> Result<()> {
    for Target { name, seeds, check } in TARGETS {
        let seeds = seeds()?;
        ensure!(!seeds.is_empty(), "{name} has no seed");
        for (number, seed) in seeds.iter().enumerate() {
            let accepted = check(seed).with_context(|| format!("{name}, seed {number}"))?;
            ensure!(accepted, "{name} makes nothing of seed {number}");
        }
    }
    Ok(())
}

#[test]
fn no_input_that_broke_a_target_does_so_again() -> Result<()> {
    for folder in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions"))? {
        let folder = folder?.path();
        let target = TARGETS.iter().find(|target| folder.ends_with(target.name));
        let target = target.with_context(|| format!("{} is no target", folder.display()))?;
        for file in fs::read_dir(folder)? {
            let file = file?.path();
            (target.check)(&fs::read(&file)?).with_context(|| file.display().to_string())?;
        }
    }
    Ok(())
}
