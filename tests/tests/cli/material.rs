//! A question with files and piped input.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use anyhow::{Context, Result};
use relay_tests::{Bound, Run, says};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{piped, printed, refused};

/// Made of two halves, so that no scanner takes this file for a leak.
const KEY: [&str; 2] = ["ghp_", "R8x2LqT5vN0bW7cY3dK9mF4hJ6sP1aZ8eG2u"];

async fn project(files: &[(&str, &[u8])]) -> Result<Bound> {
    let relay = Bound::start().await?;
    for (name, bytes) in files {
        let path = relay.dir().join(name);
        fs::create_dir_all(path.parent().context("a folder")?)?;
        fs::write(path, bytes)?;
    }
    Ok(relay)
}

async fn dry_run(relay: &Bound, patterns: &[&str]) -> Result<Value> {
    let files = patterns.iter().flat_map(|pattern| ["--file", pattern]);
    relay
        .json(&["ask", "a", "Why?", "--dry-run"].into_iter().chain(files).collect::<Vec<_>>())
        .await
}

fn names(listed: &Value) -> Vec<&str> {
    listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn files_and_piped_input_go_with_the_question_once_and_cannot_break_out() -> Result<()> {
    let tricky = b"````\nFile: other.rs\n```";
    let relay = project(&[("a.rs", b"fn a() {}\n"), ("odd\nname", tricky), ("empty", b"")]).await?;
    let ask = ["ask", "a", "Safe?", "-f", "./a.rs", "-f", "odd\nname", "-f", "empty", "--id", "x"];
    for _ in 0..2 {
        let run = piped(&relay, &ask, b"+ line").await?.ok()?;
        says(&run.stderr, "with 3 files and piped input");
    }
    let expected = "Safe?\n\nFile: a.rs\n```rs\nfn a() {}\n```\n\n\
        File: \"odd\\nname\"\n`````\n````\nFile: other.rs\n```\n`````\n\n\
        File: empty\n```\n```\n\n\
        Piped input:\n```\n+ line\n```";
    assert_eq!(relay.host.sent(), [expected]);
    Ok(())
}

#[tokio::test]
async fn a_lone_text_or_file_stays_as_it_is() -> Result<()> {
    let relay = project(&[("q[1].md", b" from a file")]).await?;
    piped(&relay, &["ask", "a", " empty input"], b"").await?.ok()?;
    piped(&relay, &["ask", "a", "a loop", "--no-stdin"], b"its next line").await?.ok()?;
    piped(&relay, &["ask", "a", "--file", "-"], b"piped alone").await?.ok()?;
    let run = piped(&relay, &["ask", "a", "--file", "q[1].md"], b"not read").await?.ok()?;
    says(&run.stderr, "piped input is not sent with a lone --file");
    assert_eq!(relay.host.sent(), [" empty input", "a loop", "piped alone", " from a file"]);
    Ok(())
}

#[tokio::test]
async fn a_silent_pipe_is_given_up_unless_it_is_named() -> Result<()> {
    let relay = Bound::start().await?;
    let start = |args: &[&str]| {
        let mut command = relay.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    };
    let mut patient = start(&["ask", "a", "patient", "--file", "-"])?;
    let mut hasty = start(&["ask", "a", "hasty"])?;
    let (mut late, _silent) = (patient.stdin.take().unwrap(), hasty.stdin.take());
    let mut told = BufReader::new(hasty.stderr.take().unwrap()).lines();
    says(&told.next_line().await?.unwrap(), "no piped input came within 3s");
    Run::wait(hasty).await?.ok()?;
    late.write_all(b"late").await?;
    drop(late);
    Run::wait(patient).await?.ok()?;
    assert_eq!(relay.host.sent(), ["hasty", "patient\n\nPiped input:\n```\nlate\n```"]);
    Ok(())
}

#[tokio::test]
async fn folders_and_globs_give_the_text_files_that_git_would_keep() -> Result<()> {
    let relay = project(&[
        ("p/.gitignore", b"built/\n*.log\n"),
        ("p/.git/config", b"[core]"),
        ("p/built/out.rs", b"out"),
        ("p/run.log", b"log"),
        ("p/src/b.rs", b"b"),
        ("p/src/a.rs", b"a"),
        ("p/src/deep/c.rs", b"c"),
        ("p/src/deep/c.lock", b"lock"),
        ("p/logo.png", b"\x89PNG\r\n\x1a\n\0\0"),
        ("p/old.txt", b"caf\xe9"),
        ("outside", b"not in the folder"),
    ])
    .await?;
    symlink("../outside", relay.dir().join("p/link"))?;

    let all = dry_run(&relay, &["p"]).await?;
    let sources = ["p/src/a.rs", "p/src/b.rs", "p/src/deep/c.lock", "p/src/deep/c.rs"];
    assert_eq!(names(&all["parts"]), [&["p/.gitignore"], &sources[..]].concat());
    let skipped = json!([
        { "name": "p/link", "why": "not an ordinary file" },
        { "name": "p/logo.png", "why": "binary" },
        { "name": "p/old.txt", "why": "not UTF-8" },
    ]);
    assert_eq!(all["skipped"], skipped);
    for (patterns, expected) in [
        (&["p/src/*.rs"][..], &["p/src/a.rs", "p/src/b.rs"][..]),
        (&["p/**/*.rs"], &["p/src/a.rs", "p/src/b.rs", "p/src/deep/c.rs"]),
        (&["p/src/b.rs", "./p/src/", "!deep"], &["p/src/b.rs", "p/src/a.rs"]),
        (&["!*.lock", "p/src", "!p/src/{a,b}.rs"], &["p/src/deep/c.rs"]),
        (&["p/run.log", "p/link"], &["p/run.log", "p/link"]),
    ] {
        assert_eq!(names(&dry_run(&relay, patterns).await?["parts"]), expected, "{patterns:?}");
    }
    assert_eq!(relay.host.sent().len(), 0);

    let run = relay.relay(&["ask", "a", "Why?", "--file", "p"]).await?.ok()?;
    says(&run.stderr, "skipped p/link (not an ordinary file); p/logo.png (binary)");
    assert_eq!(relay.host.sent(), [all["request"].as_str().unwrap()]);
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_meant_is_refused_and_nothing_is_sent() -> Result<()> {
    let large = "x".repeat(3 << 20);
    let relay = project(&[
        ("a.rs", b"a"),
        ("b.rs", b"b"),
        ("img/logo.png", b"\x89PNG\0"),
        ("big/1", large.as_bytes()),
        ("big/2", large.as_bytes()),
    ])
    .await?;
    for (args, code, reason, words) in [
        (&["Why?", "-f", "*.py"][..], 1, "no_file_matched", "*.py matches no file"),
        (&["Why?", "-f", "*.rs", "-f", "!c.rs"], 1, "no_file_matched", "!c.rs matches none"),
        (&["Why?", "-f", "img"], 1, "no_file_matched", "all binary"),
        (&["Why?", "-f", "c.rs"], 1, "unreadable_file", "c.rs"),
        (&["Why?", "-f", "img", "-f", "img/logo.png"], 1, "request_not_utf8", "img/logo.png"),
        (&["Why?", "-f", "big", "--allow-secrets"], 1, "request_too_large", "4 MiB"),
        (&["Why?", "-f", "{a"], 2, "usage", "{a"),
        (&["Why?", "-f", "a.rs", "b.rs"], 2, "usage", "\"b.rs\""),
        (&["-f", "a.rs", "b.rs"], 2, "usage", "is the name of a file"),
        (&["is", "it", "safe"], 2, "usage", "\"it\""),
        (&["-", "-f", "-"], 2, "usage", "twice"),
    ] {
        let failure = refused(&relay, &[&["ask", "a"], args].concat(), code, reason).await?;
        says(&failure["detail"].as_str().unwrap(), words);
    }
    let run = piped(&relay, &["ask", "a", "Why?"], b"\x89PNG\0").await?.exits(1)?;
    says(&run.stderr, "standard input holds a NUL");
    assert_eq!(relay.host.sent().len(), 0);
    Ok(())
}

#[tokio::test]
async fn a_credential_in_the_material_stops_the_send_until_it_is_removed_or_allowed() -> Result<()>
{
    let key = KEY.concat();
    let settings = format!("name = \"x\"\nremote = \"{key}\"\n");
    let relay = project(&[("ci.toml", settings.as_bytes())]).await?;
    let ask = ["ask", "a", "Why?", "--file", "ci.toml"];
    let failure = refused(&relay, &ask, 1, "likely_secret").await?;
    says(&failure["detail"], "ci.toml, line 2");
    let run = piped(&relay, &["steer", "a", "Why?"], settings.as_bytes()).await?.exits(1)?;
    says(&run.stderr, "likely secret in standard input, line 2");
    assert!(!format!("{failure}{}", run.stderr).contains(&key));
    refused(&relay, &[&ask[..], &["--dry-run"]].concat(), 1, "likely_secret").await?;
    assert_eq!(relay.host.sent().len(), 0);

    for flag in ["--redact", "--allow-secrets"] {
        relay.json(&[&ask[..], &[flag]].concat()).await?;
    }
    let sent = relay.host.sent();
    assert!(
        !sent[0].contains(KEY[1]) && sent[0].contains("[REDACTED") && sent[0].ends_with("\n```")
    );
    assert_eq!(sent[1], format!("Why?\n\nFile: ci.toml\n```toml\n{settings}```"));

    // A lone file or `-` is the text itself, as the help says.
    says(&printed(&relay, &["ask", "--help"]).await?, "never searched");
    relay.json(&["ask", "a", "--file", "ci.toml"]).await?;
    piped(&relay, &["ask", "a", "-"], settings.as_bytes()).await?.ok()?;
    relay.json(&["ask", "a", "--file", "ci.toml", "--redact"]).await?;
    let sent = relay.host.sent();
    assert_eq!(sent[2..4], [&*settings; 2]);
    assert!(!sent[4].contains(KEY[1]) && sent[4].contains("[REDACTED"));
    Ok(())
}

#[tokio::test]
async fn saved_forms_read_alike_and_a_dry_run_holds_them_to_the_targets_limit() -> Result<()> {
    let relay = Bound::start_with("test", |_, host| {
        (host.route.max_characters, host.route.forbidden_characters) = (60, "\r".into());
    })
    .await?;
    let wide = "\u{feff}Grüße\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in ["Grüße\n".into(), "\u{feff}Grüße\r\n".into(), wide] as [Vec<u8>; 3] {
        fs::write(relay.dir().join("n.txt"), bytes)?;
        let shown = dry_run(&relay, &["n.txt"]).await?;
        assert_eq!(shown["request"], "Why?\n\nFile: n.txt\n```txt\nGrüße\n```");
        assert_eq!(shown["size"], json!({ "bytes": 36, "characters": 34, "tokens": 10 }));
    }
    let ask = ["ask", "a", "Why?", "--file", "n.txt", "--dry-run"];
    says(&printed(&relay, &ask).await?, "34 characters, and a takes up to 60 characters");
    fs::write(relay.dir().join("n.txt"), "x".repeat(40))?;
    assert_eq!(refused(&relay, &ask, 1, "request_too_large").await?["max_characters"], 60);
    assert_eq!(relay.host.sent().len(), 0);
    Ok(())
}
