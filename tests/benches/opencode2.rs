//! What an exchange costs over a direct prompt to OpenCode 2's service, with an instant model.

use anyhow::{Result, ensure};
use relay_sdk::{Client, v1::ExchangeState};
use relay_tests::{model::Model, opencode2::OpenCode2};

use crate::report::{Report, Samples};

/// A debug build only shows that the benchmark works.
const ROUNDS: usize = if cfg!(debug_assertions) { 10 } else { 30 };

pub async fn run(report: &mut Report) -> Result<()> {
    let opencode = OpenCode2::start().await?;
    let mut stack = opencode.stack()?;
    stack.quiet().up().await?;
    let client = stack.client().await?;

    let (mut direct, mut relayed, mut first) = <(Samples, Samples, Samples)>::default();
    for round in 0..ROUNDS {
        // A round adds turns, which would soon make a short session a longer one.
        let session = opencode.session().await?;
        for _ in 0..4 {
            prompt_directly(&opencode, &session).await?;
        }
        stack.bind(&session, &format!("opencode:{session}")).await?;
        first.time(exchange(&client, &session)).await?;
        // Whichever goes second may pay for what the first left unfinished, so they take turns.
        for is_relayed in [round.is_multiple_of(2), !round.is_multiple_of(2)] {
            match is_relayed {
                true => relayed.time(exchange(&client, &session)).await?,
                false => direct.time(prompt_directly(&opencode, &session)).await?,
            }
        }
    }
    let against = |times: &Samples| format!("{times}, {:.2}x", times.over(&direct));
    report.figure("direct prompt", &direct);
    report.target("exchange", against(&relayed), "at most 1.5x", relayed.over(&direct) <= 1.5);
    report.figure("a session's first exchange, which runs the login shell", against(&first));
    Ok(())
}

/// From the post until the session is idle and the reply has been read.
async fn prompt_directly(opencode: &OpenCode2, session: &str) -> Result<()> {
    let prompt = prompt();
    opencode.turn(session, &prompt).await?;
    let newest = opencode.get(&format!("/session/{session}/message?limit=2")).await?;
    ensure!(newest[1]["content"][0]["text"] == Model::echo(&prompt), "{newest}");
    Ok(())
}

/// From the call to the finished exchange, its receipt written.
async fn exchange(client: &Client, session: &str) -> Result<()> {
    let (id, prompt) = (uuid::Uuid::new_v4().to_string(), prompt());
    let exchange = client.ask(session, &id, &prompt).await?;
    ensure!(exchange.state() == ExchangeState::Completed, "{exchange:?}");
    ensure!(exchange.remote_assistant_text() == Model::echo(&prompt), "{exchange:?}");
    Ok(())
}

/// About 1 KB, and never the same.
fn prompt() -> String {
    format!("{} {}", uuid::Uuid::new_v4(), "Please carry on. ".repeat(60))
}
