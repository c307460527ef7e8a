//! `relay redact` and `relay ask --redact`. The rules themselves are tested in their crate.

mod accuracy;
mod files;

use std::fs::{self, File};

use anyhow::Result;
use relay_tests::{Run, Stack, TestHost};
use serde_json::json;

async fn redact(stack: &Stack, flags: &[&str], input: impl AsRef<[u8]>) -> Result<Run> {
    let path = stack.dir().join("input");
    fs::write(&path, input)?;
    Run::of(stack.command(&[&["redact"], flags].concat()).stdin(File::open(path)?)).await
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn only_secrets_change_and_nothing_is_started() -> Result<()> {
    let stack = Stack::new()?;
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let input = format!("  Pushed 9fceb02 with {key}.\r\n\tNo newline follows");
    let expected = input.replace(&key, "[REDACTED:github_token]");

    let run = redact(&stack, &[], &input).await?.ok()?;
    assert_eq!((&run.stdout, run.stderr.as_str()), (&expected, "redacted: github_token (1)\n"));
    let run = redact(&stack, &["--json"], utf16(&input)).await?.ok()?;
    assert_eq!(run.json()?, json!({"text": expected, "redactions": {"github_token": 1}}));
    assert_eq!(redact(&stack, &[], "").await?.ok()?.stdout, "");
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn known_values_and_own_patterns_are_removed_from_plain_prose() -> Result<()> {
    let mut stack = Stack::new()?;
    stack.env("DEPLOY_TOKEN", "walrus").env("RELAY_OPENCODE_PASSWORD", "otter").env("CITY", "Oslo");
    fs::write(stack.dir().join(".env"), utf16("PORT=8080\r\nDB_PASSWORD=\"heron\"\r\n"))?;
    fs::write(stack.dir().join(".env.local"), "\u{feff}export API_KEY=badger # mine")?;
    fs::write(stack.dir().join(".env.joined"), "A=1\n\u{feff}A_TOKEN=`stoat`\nB_TOKEN: marten")?;
    fs::write(stack.dir().join(".env.example"), "API_KEY=example")?;
    fs::create_dir(stack.home())?;
    fs::write(stack.home().join("relay.toml"), r"redact_patterns = ['CASE-\d{2,4}', '(?i)acme']")?;

    fs::write(stack.dir().join("url"), "postgres://relay:beaver@db.example/relay\n")?;
    stack.env("RELAY_DATABASE_URL", "").env("RELAY_DATABASE_URL_FILE", "url");

    let run = redact(
        &stack,
        &[],
        "stoat marten beaver walrus otter heron badger CASE-123 Acme Oslo 8080 example",
    )
    .await?;
    let (known, own) = ("[REDACTED:known_value] ", "[REDACTED:own_pattern] ");
    assert_eq!(run.ok()?.stdout, format!("{}{}Oslo 8080 example", known.repeat(7), own.repeat(2)));
    Ok(())
}

#[tokio::test]
async fn whatever_stands_in_the_way_lets_nothing_through() -> Result<()> {
    let mut stack = Stack::new()?;
    let refusal = async |stack: &Stack, flags: &[&str], input: &[u8], reason: &str| {
        let run = redact(stack, flags, input).await?.exits(1)?;
        assert!(run.stdout.is_empty() && run.stderr.contains(reason), "{run:?}");
        anyhow::Ok(())
    };
    refusal(&stack, &[], b"caf\xe9", "[not_text]").await?;
    refusal(&stack, &["--dir", "missing"], b"text", "[unreadable_file]").await?;

    fs::write(stack.dir().join(".env"), &utf16("TOKEN=walrus")[..9])?;
    refusal(&stack, &[], b"text", "[redaction_failed]").await?;
    fs::remove_file(stack.dir().join(".env"))?;
    stack.env("RELAY_REDACT_PATTERNS", "(open");
    refusal(&stack, &[], b"text", "pattern 1 is not a valid regular expression").await
}

#[tokio::test]
async fn ask_freezes_and_sends_only_the_redacted_text() -> Result<()> {
    let (host, mut stack) = (TestHost::new("test"), Stack::new()?);
    stack.add_carrier("test", host.clone()).await?;
    stack.up().await?;
    stack.bind("a", &host.conversation()).await?;
    fs::write(stack.home().join("relay.toml"), "codex_token = 'walrus'")?;
    let text = format!("Try walrus, or {}.", stack.token()?.expose());

    let asked = stack.json(&["ask", "a", &text, "--redact"]).await?;
    let frozen = fs::read_to_string(asked["request_path"].as_str().unwrap())?;
    assert_eq!(frozen, "Try [REDACTED:known_value], or [REDACTED:relay_token].");

    stack.env("RELAY_REDACT_PATTERNS", "(open");
    stack.relay(&["ask", "a", &text, "--redact"]).await?.exits(1)?;
    assert_eq!(host.sent(), [frozen]);
    Ok(())
}
