//! The built-in rules on the labelled sets.

use anyhow::Result;
use relay_tests::{
    Stack,
    labelled::{HANDOVERS, Passage, SYNTAXES, Score},
};

use crate::redact;

#[test]
fn nearly_all_labelled_secrets_are_found_and_few_clean_lines_flagged() -> Result<()> {
    let passages = Passage::all(HANDOVERS)?;
    let secrets: usize = passages.iter().map(|passage| passage.secrets.len()).sum();
    let Score { found, flagged } = Score::of_relay(&passages);
    assert!(found * 100 >= secrets * 98 && flagged <= 5, "{found} of {secrets}, and {flagged}");
    Ok(())
}

#[tokio::test]
async fn in_every_syntax_exactly_the_secret_goes() -> Result<()> {
    let (mut input, mut expected) = (String::new(), String::new());
    for Passage { text, secrets } in Passage::all(SYNTAXES)? {
        let mut copied = 0;
        for secret in secrets {
            expected.extend([&text[copied..secret.start], "[]"]);
            copied = secret.end;
        }
        expected.extend([&text[copied..], "\n"]);
        input.extend([&text, "\n"]);
    }
    let redacted = redact(&Stack::new()?, &[], input).await?.ok()?.stdout;
    let redacted = without_rule_names(&redacted);
    for (line, expected) in redacted.lines().zip(expected.lines()) {
        assert_eq!(line, expected);
    }
    assert_eq!(redacted.len(), expected.len());
    Ok(())
}

#[tokio::test]
async fn colours_and_line_ends_hide_nothing() -> Result<()> {
    let stack = Stack::new()?;
    for text in [
        "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=swordfish",
        "\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"swordfish\"\x1b[0m",
        "user,password\rana,swordfish\r",
        "- name: DB_PASSWORD\r\n  value: swordfish\r\n",
    ] {
        let redacted = redact(&stack, &[], text).await?.ok()?.stdout;
        assert_eq!(without_rule_names(&redacted), text.replace("swordfish", "[]"));
    }
    Ok(())
}

fn without_rule_names(redacted: &str) -> String {
    let parts = redacted.split("[REDACTED:").enumerate();
    let parts =
        parts.map(|(n, part)| part.find(']').filter(|_| n > 0).map_or(part, |at| &part[at..]));
    parts.collect::<Vec<_>>().join("[")
}
