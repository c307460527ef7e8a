//! Made-up, model-labelled text with secrets in it, and the score of a redactor on it.

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Context, Result, bail};
use relay_redact::Redactor;

pub const HANDOVERS: &str = include_str!("../data/handovers.txt");
pub const SYNTAXES: &str = include_str!("../data/syntaxes.txt");

/// How many times a set is filled with fresh random characters.
const FILLINGS: u64 = 5;

#[derive(Default)]
pub struct Score {
    pub found: usize,
    pub flagged: usize,
}

impl Score {
    /// Relay has found a secret only if it removes every byte of it.
    pub fn of_relay(passages: &[Passage]) -> Self {
        let mut score = Self::default();
        for passage in passages {
            let mut findings = Redactor::default().find(&passage.text);
            findings.retain(|finding| finding.is_secret());
            let lines = findings.iter().flat_map(|finding| passage.lines(&finding.span)).collect();
            score.add(passage, &lines, |secret| {
                findings.iter().any(|f| f.span.start <= secret.start && secret.end <= f.span.end)
            });
        }
        score
    }

    /// `lines` are those that were flagged.
    pub fn add(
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
pub struct Passage {
    pub text: String,
    pub secrets: Vec<Range<usize>>,
}

impl Passage {
    /// Every passage of `set`, filled several times over.
    pub fn all(set: &str) -> Result<Vec<Self>> {
        let mut passages = Vec::new();
        for seed in 0..FILLINGS {
            let mut random = fastrand::Rng::with_seed(seed);
            for template in set.split("\n=== ").skip(1) {
                let (_title, body) = template.split_once('\n').context("an empty passage")?;
                passages.push(Self::fill(body, &mut random)?);
            }
        }
        Ok(passages)
    }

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
    pub fn lines_around(&self, secret: &Range<usize>) -> Range<usize> {
        let lines = self.lines(secret);
        let is_armour = |line| self.text.lines().nth(line).is_some_and(|l| l.ends_with("KEY-----"));
        let header = lines.start.checked_sub(1).filter(|&line| is_armour(line));
        header.unwrap_or(lines.start)..lines.end + usize::from(is_armour(lines.end))
    }

    pub fn clean_lines(&self) -> BTreeSet<usize> {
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
        "letter" => ALL[..52].to_owned(),
        "alnum" => ALL.to_owned(),
        "url" => [ALL, "-_"].concat(),
        "b64" => [ALL, "+/"].concat(),
        _ => bail!("no class {name}"),
    };
    let pick = |_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]);
    Ok((0..length.parse::<usize>()?).map(pick).collect())
}
