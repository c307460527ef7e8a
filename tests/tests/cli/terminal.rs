//! A model's text on a real terminal.

use std::fs::File;

use anyhow::{Result, ensure};
use relay_tests::{Bound, says, terminal};

use crate::printed;

/// Would set the window's title, clear the screen, write over the line and reverse its end.
const REPLY: &str = "a\x1b]0;title\x07\u{9b}2Jb\rc\u{202e}d\u{2066}";

/// Everything that a command shows on a terminal of its own.
async fn on_terminal(relay: &Bound, args: &[&str]) -> Result<String> {
    let (screen, output) = terminal::open()?;
    let mut child = relay.command(args).stdout(output.try_clone()?).stderr(output).spawn()?;
    let shown = String::from_utf8(terminal::shown(screen).await?)?.replace("\r\n", "\n");
    ensure!(child.wait().await?.success(), "{shown}");
    Ok(shown)
}

#[tokio::test]
async fn control_sequences_are_harmless_on_a_terminal_and_exact_in_a_pipe() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_with(|_| Some(REPLY.into()));
    let ask = ["ask", "a", "hi", "--id", "x", "--annotate", &format!("note={REPLY}")];
    assert_eq!(printed(&relay, &ask).await?, REPLY);
    assert_eq!(on_terminal(&relay, &ask).await?, "a␛]0;title␇�2Jb␍c�d�\n");
    for args in [&["wait", "x"][..], &["read", "a"], &["show", "x"], &["wait", "x", "--json"]] {
        let shown = on_terminal(&relay, args).await?;
        says(&shown, "]0;title");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
        assert!(!shown.contains(['\u{202e}', '\u{2066}']), "{shown:?}");
    }
    assert_eq!(relay.json(&["wait", "x"]).await?["remote_assistant_text"], REPLY);
    Ok(())
}

#[tokio::test]
async fn a_reader_that_has_seen_enough_is_no_error_but_a_full_disk_is() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_with(|_| Some("long ".repeat(100_000)));
    let mut closed = relay.command(&["ask", "a", "hi", "--id", "x"]).spawn()?;
    drop(closed.stdout.take());
    relay_tests::Run::wait(closed).await?.ok()?;

    let full = File::options().write(true).open("/dev/full")?;
    let failed =
        relay_tests::Run::wait(relay.command(&["wait", "x"]).stdout(full).spawn()?).await?;
    says(&failed.exits(1)?.stderr, "cannot write stdout");
    Ok(())
}
