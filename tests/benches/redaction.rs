//! Redaction against `detect-secrets` on made-up, model-labelled handovers, and its speed.
//!
//! The comparison leans towards the peer. It has found a secret if it names any of its lines, while
//! Relay has to remove every byte.

use std::{collections::BTreeSet, fs, hint::black_box, path::Path, time::Instant};

use anyhow::{Result, ensure};
use relay_redact::{KnownValues, Redactor};
use relay_tests::{
    Run,
    labelled::{HANDOVERS, Passage, Score},
};
use tokio::process::Command;

use crate::report::{Report, Samples};

/// Each is repeated to fill a text: cues without end, and secrets that never close.
const HOSTILE: [&str; 24] = [
    "a",
    "key",
    "password=",
    "password is ",
    "token: \"",
    "sk-",
    "eyJaaaaaaaaa",
    "://a:",
    "Authorization: ",
    "Cookie: a={",
    "curl -x ",
    "/home/",
    "-----BEGIN PRIVATE\x20KEY-----\n",
    "known-value-",
    "password,a\n",
    "name: password\n",
    " a:5432:a:a:${",
    "INSERT INTO t (password) VALUES (",
    "connect(",
    "password:\\n",
    "PASSWORD  A\n",
    "passwords: [",
    "echo | chpasswd",
    "\x1b[m",
];

pub async fn run(report: &mut Report) -> Result<()> {
    let passages = Passage::all(HANDOVERS)?;
    accuracy(&passages, report).await?;
    speed(&passages, report)
}

async fn accuracy(passages: &[Passage], report: &mut Report) -> Result<()> {
    let (ours, mut theirs) = (Score::of_relay(passages), Score::default());
    for (passage, peers_lines) in passages.iter().zip(detect_secrets(passages).await?) {
        theirs.add(passage, &peers_lines, |secret| {
            passage.lines_around(secret).any(|line| peers_lines.contains(&line))
        });
    }
    let secrets: usize = passages.iter().map(|passage| passage.secrets.len()).sum();
    let clean: usize = passages.iter().map(|passage| passage.clean_lines().len()).sum();
    let (found, flagged) =
        (format!("Secrets found, of {secrets}"), format!("Clean lines flagged, of {clean}"));
    report.figure(&format!("{found}: detect-secrets"), theirs.found);
    report.target(&format!("{found}: Relay"), ours.found, "more", ours.found > theirs.found);
    report.figure(&format!("{flagged}: detect-secrets"), theirs.flagged);
    let no_more = ours.flagged <= theirs.flagged;
    report.target(&format!("{flagged}: Relay"), ours.flagged, "no more", no_more);
    Ok(())
}

fn speed(passages: &[Passage], report: &mut Report) -> Result<()> {
    let bytes = if cfg!(debug_assertions) { 1 << 16 } else { 1 << 22 };
    let mut known = KnownValues::default();
    (0..50).for_each(|number| known.add(&format!("known-value-{number}")));
    let redactor = Redactor::new(&known, &[])?;
    let megabytes_a_second = |piece: &str, bytes: usize| {
        let (text, mut times) = (piece.repeat(bytes.div_ceil(piece.len())), Samples::default());
        for _ in 0..5 {
            let start = Instant::now();
            black_box(redactor.redact(&text));
            times.push(start.elapsed());
        }
        text.len() as f64 / 1e6 / times.percentile(0).as_secs_f64()
    };

    let set: String = passages.iter().map(|passage| passage.text.as_str()).collect();
    let rate = megabytes_a_second(&set, bytes);
    report.target("Speed on the set", format_args!("{rate:.1} MB/s"), "at least 50", rate >= 50.0);

    let (mut slowest, mut growth) = (f64::MAX, 0_f64);
    for piece in HOSTILE {
        let (short, long) =
            (megabytes_a_second(piece, bytes / 8), megabytes_a_second(piece, bytes));
        (slowest, growth) = (slowest.min(long), growth.max(short / long));
    }
    report.figure("Speed on the worst hostile text", format_args!("{slowest:.1} MB/s"));
    let measure = "Time per byte when a hostile text grows eightfold, at worst";
    report.target(measure, format_args!("{growth:.2}x"), "under 2 (quadratic is 8)", growth < 2.0);
    Ok(())
}

/// The lines that the peer flags in each passage, with all of its default plugins and filters.
async fn detect_secrets(passages: &[Passage]) -> Result<Vec<BTreeSet<usize>>> {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/bin/detect-secrets");
    ensure!(program.exists(), "run `cargo xtask install detect-secrets`");
    let folder = tempfile::tempdir()?;
    for (number, passage) in passages.iter().enumerate() {
        fs::write(folder.path().join(format!("{number}.md")), &passage.text)?;
    }
    // Without `--no-verify` it would try each key at its provider.
    let mut scan = Command::new(program);
    scan.args(["scan", "--no-verify", "--all-files", "."]).current_dir(folder.path());
    let results = Run::of(&mut scan).await?.ok()?.json()?["results"].take();
    let lines = |number| {
        let hits = results[format!("{number}.md")].as_array().into_iter().flatten();
        hits.filter_map(|hit| Some(hit["line_number"].as_u64()? as usize - 1)).collect()
    };
    Ok((0..passages.len()).map(lines).collect())
}
