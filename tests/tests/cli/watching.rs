//! A reply as it is written: on a terminal, and through `relay tail` into a pipe.

use anyhow::Result;
use relay_tests::{Bound, Run, says, screen::Screen, terminal, wait_until};
use tokio::io::AsyncReadExt;

use crate::printed;

const REPLY: &str = "## Verdict\nIt is **safe**:\n- no `unsafe`\n";

#[tokio::test]
async fn a_terminal_shows_the_reply_grow_and_then_only_the_bound_one() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    let mut ask = relay.command(&["ask", "a", "Safe?", "--id", "x"]);
    ask.env_remove("NO_COLOR");
    let mut screen = Screen::start(ask)?;
    let live = relay.host.live(&relay.target).await;
    live.append("a", "Let me look.\x1b[2J");
    live.tool("b", "run cargo\ntest");
    live.append("c", "It **seems** so");
    screen.shows("Let me look.␛[2J\n→ run cargo test\n\nIt seems so\n\n").await?;
    screen.shows("1s  delivered; waiting for the reply").await?;
    screen.press("\r\r\r")?;
    // Longer than the screen, so that only its end can be shown.
    live.append("c", &(0..300).map(|line| format!("\nline {line}")).collect::<String>());
    screen.shows("line 299").await?;

    relay.host.finish(&relay.target, REPLY);
    assert!(screen.exit().await?.success());
    let bound = "Verdict\n\nIt is safe:\n\n• no unsafe";
    screen.until("only the reply is left", |shown| shown.trim() == bound).await?;
    Screen::start(relay.command(&["wait", "x", "--raw"]))?.shows(REPLY.trim()).await?;
    assert_eq!(printed(&relay, &["wait", "x"]).await?, REPLY);
    Ok(())
}

#[tokio::test]
async fn a_long_wait_ends_with_a_notification() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.set(|host| host.reply_delay = std::time::Duration::from_secs(12));
    let (screen, output) = terminal::open()?;
    let ask = |output: std::fs::File| {
        let mut ask = relay.command(&["ask", "a", "hi"]);
        ask.env("TERM", "xterm").stdout(output.try_clone()?).stderr(output).spawn()
    };
    let _running = ask(output)?;
    says(&String::from_utf8(terminal::shown(screen).await?)?, "\x1b]9;Relay: a has replied\x07");
    Ok(())
}

#[tokio::test]
async fn tail_streams_into_a_pipe_while_wait_stays_exact() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    relay.begin("x").await?;
    let live = relay.host.live(&relay.target).await;
    live.append("a", "Looking.");
    live.tool("b", "run ls");
    live.append("c", "It is");
    let (mut tail, wait) = (relay.command(&["tail"]).spawn()?, relay.command(&["wait"]).spawn()?);
    let (pipe, mut so_far) = (tail.stdout.as_mut().unwrap(), Vec::new());
    wait_until("the text so far", async || {
        pipe.read_buf(&mut so_far).await.is_ok() && so_far == b"Looking.\n\nIt is"
    })
    .await?;

    relay.host.finish(&relay.target, "It is **safe**.");
    let rest = Run::wait(tail).await?.ok()?;
    assert_eq!(rest.stdout, " **safe**.");
    says(&rest.stderr, "→ run ls");
    assert_eq!(Run::wait(wait).await?.ok()?.stdout, "It is **safe**.");
    assert_eq!(printed(&relay, &["tail", "x"]).await?, "It is **safe**.");
    assert_eq!(relay.json(&["tail", "x"]).await?, relay.json(&["wait", "x"]).await?);
    Ok(())
}
