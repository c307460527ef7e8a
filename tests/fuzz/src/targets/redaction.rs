//! The search for secrets.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use relay_redact::{KnownValues, Redactor};
use relay_rules::Digest;

use crate::Target;

pub const REDACTION: Target = Target { name: "redaction", seeds: || Ok(seeds()), check };

const KNOWN: &str = "otter-under-the-bridge";

const PASSAGES: [&str; 2] =
    [include_str!("../../../data/handovers.txt"), include_str!("../../../data/syntaxes.txt")];

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let mut known = KnownValues::default();
    known.add(KNOWN);
    Redactor::new(&known, &[r"ticket-\d*".into()]).expect("the pattern is valid")
});

fn seeds() -> Vec<Vec<u8>> {
    let passages = PASSAGES.into_iter().flat_map(|set| set.split("\n=== ").skip(1));
    passages.map(|passage| format!("{} {KNOWN}", filled(passage)).into()).collect()
}

/// Each stand-in for random characters becomes some.
fn filled(passage: &str) -> String {
    let part = |(at, part): (usize, &str)| match at % 2 {
        0 => part.replace(['«', '»'], ""),
        _ => {
            let count = part.rsplit(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0);
            Digest::of(passage).to_string().chars().cycle().skip(at).take(count).collect()
        }
    };
    passage.split(['⟨', '⟩']).enumerate().map(part).collect()
}

/// Findings are in order and whole, a known secret never stays, and nothing else changes.
fn check(input: &[u8]) -> Result<bool> {
    let text = String::from_utf8_lossy(input);
    let (findings, redacted) = (REDACTOR.find(&text), REDACTOR.redact(&text).text);
    ensure!(!redacted.contains(KNOWN), "a known secret was left");
    let mut end = 0;
    for span in findings.iter().map(|finding| &finding.span) {
        ensure!(end <= span.start && text.get(span.clone()).is_some(), "a bad span: {span:?}");
        end = span.end;
    }
    ensure!(redacted.ends_with(&text[end..]), "text outside any finding changed");
    Ok(!findings.is_empty())
}
