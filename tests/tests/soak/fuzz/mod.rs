//! Seeded fuzzing: sound inputs, mangled, in a process of its own under a memory cap.
//!
//! It needs no nightly compiler, and so is not guided by coverage.

mod mangle;
mod parsers;

use std::{
    env, fs,
    process::{self, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
pub use parsers::{Importers, Packs, Receipts, Redaction, Targets};
use rustix::process::{Resource, Rlimit, setrlimit};
use tempfile::NamedTempFile;

const MEMORY_BYTES: u64 = 512 << 20;
/// For one input, which is at most about a megabyte.
const DEADLINE: Duration = Duration::from_secs(60);
/// Names the file that holds the input being tried, as a crash leaves nothing else.
const INPUT_FILE: &str = "SOAK_INPUT_FILE";

pub trait Parser: Sized {
    fn new() -> Result<Self>;
    fn input(&self, random: &mut Rng) -> Result<Vec<u8>>;
    /// Returns whether the input was accepted. Fails if a property of the parser does not hold.
    fn check(&self, input: &[u8]) -> Result<bool>;
}

pub fn is_this_one() -> bool {
    env::var_os(INPUT_FILE).is_some()
}

/// Runs this program once more, for the part `name` alone.
pub fn apart(name: &str, seed: u64) -> Result<String> {
    let input = NamedTempFile::with_prefix(format!("{name}-"))?;
    let mut command = Command::new(env::current_exe()?);
    command.arg(name).env(INPUT_FILE, input.path()).env("SOAK_SEED", seed.to_string());
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        bail!("it ended with {} on the input in {}", output.status, input.keep()?.1.display());
    }
    Ok(String::from_utf8(output.stdout)?)
}

pub fn run<P: Parser>(seed: u64, inputs: usize) -> Result<String> {
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY_BYTES), maximum: Some(MEMORY_BYTES) })?;
    let (alive, signs) = mpsc::channel();
    thread::spawn(move || {
        let silence = std::iter::repeat_with(|| signs.recv_timeout(DEADLINE)).find_map(Result::err);
        if silence == Some(RecvTimeoutError::Timeout) {
            eprintln!("one input took over {DEADLINE:?}");
            process::exit(1);
        }
    });

    let file = fs::File::create(env::var_os(INPUT_FILE).context(INPUT_FILE)?)?;
    let (parser, mut random, mut accepted) = (P::new()?, Rng::with_seed(seed), 0);
    for _ in 0..inputs {
        let input = parser.input(&mut random)?;
        std::os::unix::fs::FileExt::write_all_at(&file, &input, 0)?;
        file.set_len(input.len() as u64)?;
        alive.send(())?;
        accepted += usize::from(parser.check(&input)?);
    }
    let figures = format!("{inputs} inputs, {accepted} accepted");
    ensure!(0 < accepted && accepted < inputs, "{figures}: both sides must be reached");
    Ok(figures)
}
