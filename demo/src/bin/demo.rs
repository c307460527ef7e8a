//! `cargo xtask demo`: one exchange through a real Codex survives `kill -9` of Relay.
//!
//! It runs the `codex` on the PATH and the `relay` beside itself, with default settings.

use std::{env, time::Duration};

use anyhow::{Context, Result, ensure};
use relay_demo::{Model, ScratchHome, succeed};
use serde_json::Value;
use tokio::{process::Command, time::timeout};

const QUESTION: &str = "Is the patch safe to merge?";

#[tokio::main]
async fn main() -> Result<()> {
    let model = Model::start().await?;
    let home = ScratchHome::new(&model)?;
    // Relay and its Codex server end by themselves once the home is deleted.
    tokio::select! {
        shown = timeout(Duration::from_secs(120), show(&home, &model)) => shown?,
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}

async fn show(home: &ScratchHome, model: &Model) -> Result<()> {
    tell("Make a thread in the real Codex, whose model is scripted to repeat what it is told.");
    let thread = home.new_thread().await?;
    println!("{thread}");

    tell("Let Relay send to that thread. The first command starts Relay.");
    run(home, &["bind", "reviewer", &thread, "--allow-send"]).await?;

    tell("Ask. The model will stall in the middle of its reply.");
    model.set_stalled(true);
    let ask = ["ask", "reviewer", QUESTION, "--id", "review-42"];
    run(home, &[&ask[..], &["--no-wait"]].concat()).await?;
    model.until_asked(QUESTION).await?;

    tell("The model has the question. Kill Relay.");
    let pid = json(home, &["status"]).await?["pid"].to_string();
    println!("$ kill -9 {pid}");
    succeed(home.command("sh").args(["-c", r#"kill -9 "$0""#, &pid])).await?;
    while json(home, &["status"]).await.is_ok() {}
    model.set_stalled(false);

    tell("Repeat the command, as a workflow engine would.");
    ensure!(run(home, &ask).await? == Model::reply_to(QUESTION), "that is not the model's reply");

    tell("Check the receipt. This needs only the files.");
    let exchange = json(home, &["show", "review-42"]).await?;
    json(home, &["down"]).await?;
    run(home, &["verify", exchange["receipt_path"].as_str().context("no receipt")?]).await?;

    tell("Count the sends in the model's own log.");
    let sends = model.times_asked(QUESTION);
    println!("After two asks and one crash, the number of sends is {sends}.");
    ensure!(sends == 1, "the question was not sent exactly once");
    Ok(())
}

fn tell(step: &str) {
    println!("\n# {step}");
}

fn relay(home: &ScratchHome) -> Result<Command> {
    Ok(home.command(env::current_exe()?.with_file_name("relay")))
}

async fn json(home: &ScratchHome, args: &[&str]) -> Result<Value> {
    Ok(serde_json::from_slice(&succeed(relay(home)?.args(args).arg("--json")).await?.stdout)?)
}

/// Shows a command and its output, as a terminal would, and returns its stdout.
async fn run(home: &ScratchHome, args: &[&str]) -> Result<String> {
    let quoted = |arg: &&str| if arg.contains(' ') { format!("{arg:?}") } else { arg.to_string() };
    println!("$ relay {}", args.iter().map(quoted).collect::<Vec<_>>().join(" "));
    let output = succeed(relay(home)?.args(args)).await?;
    let (stderr, stdout) = (String::from_utf8(output.stderr)?, String::from_utf8(output.stdout)?);
    stderr.lines().chain(stdout.lines()).for_each(|line| println!("{line}"));
    Ok(stdout)
}
