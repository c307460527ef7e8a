//! The program that `cargo xtask fuzz` runs. libFuzzer has its `main` and takes its arguments, so
//! ours come in variables.
//!
//! With `FUZZ_SEEDS`, it writes a folder of seeds for each target there and ends. Otherwise it
//! fuzzes `FUZZ_TARGET`, and keeps the input that it is trying in the file `FUZZ_INPUT`.

#![no_main]

use std::{
    env,
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
    process,
    sync::LazyLock,
};

use anyhow::{Context, Result};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use relay_fuzz::{TARGETS, Target, mangle::Mangler};

struct Run {
    target: &'static Target,
    mangler: Mangler,
    /// After a stack overflow libFuzzer cannot save the input itself.
    input: File,
}

static RUN: LazyLock<Run> = LazyLock::new(|| or_exit(Run::new()));

impl Run {
    fn new() -> Result<Self> {
        if let Some(folder) = env::var_os("FUZZ_SEEDS") {
            write_seeds(folder.as_ref())?;
            process::exit(0);
        }
        let name = env::var("FUZZ_TARGET").context("run this with `cargo xtask fuzz`")?;
        let target = TARGETS.iter().find(|it| it.name == name).context("no such target")?;
        let input = File::create(env::var_os("FUZZ_INPUT").context("FUZZ_INPUT is not set")?)?;
        Ok(Self { target, mangler: Mangler::new(&(target.seeds)()?), input })
    }

    fn check(&self, input: &[u8]) -> Result<bool> {
        self.input.write_all_at(input, 0)?;
        self.input.set_len(input.len() as u64)?;
        (self.target.check)(input)
    }
}

fn write_seeds(folder: &Path) -> Result<()> {
    for target in TARGETS {
        let folder = folder.join(target.name);
        fs::create_dir_all(&folder)?;
        for (number, seed) in (target.seeds)()?.iter().enumerate() {
            fs::write(folder.join(number.to_string()), seed)?;
        }
    }
    Ok(())
}

fn or_exit<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| {
        eprintln!("FAILED: {error:#}");
        process::abort()
    })
}

fuzz_target!(init: LazyLock::force(&RUN), |input: &[u8]| {
    or_exit(RUN.check(input));
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let Some(mangled) = RUN.mangler.mangle(&data[..size], &mut random) else {
        return fuzzer_mutate(data, size, most.min(size + 256));
    };
    let length = mangled.len().min(most);
    data[..length].copy_from_slice(&mangled[..length]);
    length
});
