//! `cargo xtask demo`: one exchange through a real Codex survives `kill -9` of Relay.
//!
//! The model behind Codex is scripted, so no account is used, and all is kept in scratch folders.

use anyhow::{Context, Result, ensure};
use relay_tests::{Run, Service, Stack, codex::Codex, gate::Gate, model::Reply};

const QUESTION: &str = "Is the patch safe to merge?";
const ANSWER: [&str; 2] = ["Yes. The migration is reversible", " and the tests cover both paths."];

#[tokio::main]
async fn main() -> Result<()> {
    tell("Start the real Codex on a scripted model, and make a thread.");
    let codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    println!("thread {thread}");

    tell("Start Relay, and let it send to that thread.");
    let mut stack = codex.stack()?;
    up(stack.quiet()).await?;
    relay(&stack, &["bind", "reviewer", &format!("codex:{thread}"), "--allow-send"]).await?;

    tell("Ask. The model will stall in the middle of its reply.");
    let stall = Gate::new();
    codex.model.on(QUESTION, Reply::new().stream(ANSWER[0]).wait(&stall).answer(ANSWER[1]));
    let ask = ["ask", "reviewer", QUESTION, "--id", "review-42"];
    relay(&stack, &[&ask[..], &["--no-wait"]].concat()).await?;
    codex.client.event("item/agentMessage/delta", |event| event["delta"] == ANSWER[0]).await?;

    tell(&format!("Codex has got as far as {:?}. Kill the coordinator.", ANSWER[0]));
    println!("$ kill -9 {}", stack.process(Service::All)?.id());
    stack.kill(Service::All)?;
    stall.open();

    tell("Start it again and repeat the command, as a workflow engine would.");
    up(&mut stack).await?;
    let reply = relay(&stack, &ask).await?.stdout;
    ensure!(reply == ANSWER.concat(), "that is not the model's reply");

    tell("Check the receipt. This needs only the files.");
    let exchange = stack.json(&["show", "review-42"]).await?;
    let receipt = exchange["receipt_path"].as_str().context("there is no receipt")?;
    stack.terminate(Service::All).await?;
    relay(&stack, &["verify", receipt]).await?;

    tell("Count the sends in the model's own log.");
    let sends = codex.model.sends(QUESTION);
    println!("After two asks and one crash, the number of sends is {sends}.");
    ensure!(sends == 1, "the question was not sent exactly once");
    Ok(())
}

fn tell(step: &str) {
    println!("\n# {step}");
}

async fn up(stack: &mut Stack) -> Result<()> {
    println!("$ relay up &");
    stack.up().await
}

/// Shows a command and its output, as a terminal would.
async fn relay(stack: &Stack, args: &[&str]) -> Result<Run> {
    let quoted = |arg: &&str| if arg.contains(' ') { format!("{arg:?}") } else { arg.to_string() };
    println!("$ relay {}", args.iter().map(quoted).collect::<Vec<_>>().join(" "));
    let run = stack.relay(args).await?.ok()?;
    run.stderr.lines().chain(run.stdout.lines()).for_each(|line| println!("{line}"));
    Ok(run)
}
