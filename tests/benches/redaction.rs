//! Redaction against `detect-secrets` on made-up, model-labelled handovers, and its speed.
//!
//! The comparison leans towards the peer. It has found a secret if it names any of its lines, while
//! Relay has to remove every byte.

use std::{collections::BTreeSet, fs, hint::black_box, ops::Range, path::Path, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use relay_redact::{KnownValues, Redactor};
use relay_tests::Run;
use tokio::process::Command;

use crate::report::{Report, Samples};

const HANDOVERS: &str = include_str!("../data/handovers.txt");

/// How many times the set is filled with fresh random characters.
const FILLINGS: u64 = 5;

/// Each is repeated to fill a text: cues without end, and secrets that never close.
const HOSTILE: [&str; 14] = [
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
];

pub async fn run(report: &mut Report) -> Result<()> {
    let mut passages = Vec::new();
    for seed in 0..FILLINGS {
        let mut random = fastrand::Rng::with_seed(seed);
        for template in HANDOVERS.split("\n=== ").skip(1) {
            let (_title, body) = template.split_once('\n').context("an empty passage")?;
            passages.push(Passage::fill(body, &mut random)?);
        }
    }
    accuracy(&passages, report).await?;
    speed(&passages, report)
}

async fn accuracy(passages: &[Passage], report: &mut Report) -> Result<()> {
    let (mut ours, mut theirs) = (Score::default(), Score::default());
    for (passage, peers_lines) in passages.iter().zip(detect_secrets(passages).await?) {
        let mut findings = Redactor::default().find(&passage.text);
        findings.retain(|finding| finding.is_secret());
        let lines = findings.iter().flat_map(|finding| passage.lines(&finding.span)).collect();
        ours.add(passage, &lines, |secret| {
            findings.iter().any(|f| f.span.start <= secret.start && secret.end <= f.span.end)
        });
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

#[derive(Default)]
struct Score {
    found: usize,
    flagged: usize,
}

impl Score {
    fn add(
        &mut self,
        passage: &Passage,
        lines: &BTreeSet<usize>,
        is_found: impl Fn(&Range<usize>) -> bool,
    ) {
        self.found += passage.secrets.iter().filter(|secret| is_found(secret)).count();
        self.flagged += passage.clean_lines().intersection(lines).count();
    }
}

#[derive(Default)]
struct Passage {
    text: String,
    secrets: Vec<Range<usize>>,
}

impl Passage {
    /// The data file's first lines explain the marks.
    fn fill(template: &str, random: &mut fastrand::Rng) -> Result<Self> {
        let (mut passage, mut start) = (Self::default(), 0);
        let mut characters = template.chars();
        while let Some(character) = characters.next() {
            match character {
                '«' => start = passage.text.len(),
                '»' => passage.secrets.push(start..passage.text.len()),
                '⟨' => {
                    let class: String = characters.by_ref().take_while(|&c| c != '⟩').collect();
                    passage.text.push_str(&noise(&class, random)?);
                }
                _ => passage.text.push(character),
            }
        }
        passage.text.push('\n');
        Ok(passage)
    }

    /// The lines that `span` touches, counted from 0.
    fn lines(&self, span: &Range<usize>) -> Range<usize> {
        let line = |at: usize| self.text[..at].matches('\n').count();
        line(span.start)..line(span.end) + 1
    }

    /// As [`Passage::lines`], with a private key's header and footer.
    fn lines_around(&self, secret: &Range<usize>) -> Range<usize> {
        let lines = self.lines(secret);
        let is_armour = |line| self.text.lines().nth(line).is_some_and(|l| l.ends_with("KEY-----"));
        let header = lines.start.checked_sub(1).filter(|&line| is_armour(line));
        header.unwrap_or(lines.start)..lines.end + usize::from(is_armour(lines.end))
    }

    fn clean_lines(&self) -> BTreeSet<usize> {
        let is_clean =
            |line: &usize| !self.secrets.iter().any(|s| self.lines_around(s).contains(line));
        (0..self.text.lines().count()).filter(is_clean).collect()
    }
}

fn noise(class: &str, random: &mut fastrand::Rng) -> Result<String> {
    const ALL: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let (name, length) = class.split_once(' ').unwrap_or((class, "0"));
    let alphabet = match name {
        "" => return Ok(String::new()),
        "uuid" => {
            return Ok(uuid::Builder::from_random_bytes(random.u128(..).to_le_bytes())
                .into_uuid()
                .to_string());
        }
        "hex" => [&ALL[26..32], &ALL[52..]].concat(),
        "digit" => ALL[52..].to_owned(),
        "upper" => [&ALL[..26], "234567"].concat(),
        "lower" => ALL[26..].to_owned(),
        "alnum" => ALL.to_owned(),
        "url" => [ALL, "-_"].concat(),
        "b64" => [ALL, "+/"].concat(),
        _ => bail!("no class {name}"),
    };
    let pick = |_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]);
    Ok((0..length.parse::<usize>()?).map(pick).collect())
}
