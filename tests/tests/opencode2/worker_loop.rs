//! `relay loop` and wake-ups, which pass on what a session on the person's service has said.

use std::{fs::File, io::Write};

use anyhow::Result;
use relay_tests::{
    Process, TestHost,
    model::Reply,
    opencode2::{OpenCode2, Server},
    says,
    screen::Screen,
    wait_until,
};

use rustix::process::Signal;

use crate::rig::{answers, text};

#[tokio::test]
async fn the_loop_makes_a_worker_asks_the_person_and_redacts_what_it_can_see() -> Result<()> {
    let (opencode, advisor) = (OpenCode2::start().await?, TestHost::new("test"));
    let mut stack = opencode.stack()?;
    let mut steps = 1..;
    advisor.reply_with(move |_| steps.next().map(|number| format!("Step {number}.")));
    stack.add_carrier("test", advisor.clone()).await?;
    stack.up().await?;
    let target = advisor.conversation();
    advisor.say(&target, "What now?");
    advisor.finish(&target, "Step 0.");
    stack.bind("advisor", &target).await?;

    // Neither the service nor the loop has it, but the worker's commands do.
    let mut profile =
        File::options().append(true).open(opencode.server.home.path().join(".profile"))?;
    profile.write_all(b"export SHOP_TOKEN=heron-in-the-reeds\n")?;
    let model = opencode.model();
    model.on("Step 0.", Reply::new().opencode_shell("touch guarded-0"));
    model.on("Step 0.", answers(&format!("It holds {} and heron-in-the-reeds.", Server::PASSWORD)));
    model.on("Step 1.", Reply::new().opencode_shell("touch guarded-1"));
    let command = ["loop", "advisor", "--dir", opencode.project.dir(), "--max-rounds", "2"];
    let mut screen = Screen::start(stack.command(&[&command[..], &["--confirm"]].concat()))?;
    for (asked, answer) in (1..).zip(["y\r", "y\r", "y\r", "n\r"]) {
        screen.until("it asks", |it| it.matches("[y/N]").count() == asked).await?;
        screen.press(answer)?;
    }
    assert!(screen.exit().await?.success(), "{}", screen.text());

    assert_eq!(advisor.sent().len(), 2);
    assert_eq!(advisor.sent()[0], "It holds [REDACTED:known_value] and [REDACTED:known_value].");
    let made = ["guarded-0", "guarded-1"].map(|file| opencode.project.file(file).exists());
    assert_eq!(made, [true, false]);
    let status = stack.json(&["loop", "status", "advisor"]).await?;
    let session = text(&status["loops"][0]["session"]);
    assert_eq!(opencode.prompts(session).await?, ["Step 0.", "Step 1."]);
    // Without a recorded end, the service would take the refused turn up again when it next starts.
    assert_eq!(opencode.rows(session).await?.last().unwrap()["outcome"], "interrupted");
    Ok(())
}

#[tokio::test]
async fn a_wake_up_is_redacted_of_what_the_service_can_see() -> Result<()> {
    let (opencode, asker) = (OpenCode2::start().await?, TestHost::new("test"));
    let mut stack = opencode.stack()?;
    stack.add_carrier("test", asker.clone()).await?;
    stack.up().await?;
    stack.bind("me", &asker.conversation()).await?;
    let session = opencode.session().await?;
    stack.bind("oc", &format!("opencode:{session}")).await?;
    // Stopped at once, the interface cannot give the session its variables after Relay has.
    let mut command = opencode.server.home.command(opencode.project.dir())?;
    command.args(["--session", &session]).env("DEPLOY_TOKEN", "otter-under-the-weir");
    let interface = Process::spawn(&mut command, &stack.dir().join("interface.log"))?;
    interface.signal(Signal::STOP)?;
    opencode.model().on("Print.", Reply::new().opencode_shell("echo $DEPLOY_TOKEN"));
    stack.json(&["ask", "oc", "Print."]).await?;
    let printed = opencode.model().requests().into_iter().find_map(|it| it.tool_output);
    says(&printed.unwrap_or_default(), "otter-under-the-weir");

    let mut profile =
        File::options().append(true).open(opencode.server.home.path().join(".profile"))?;
    profile.write_all(b"export SHOP_TOKEN=heron-in-the-reeds\n")?;
    let reply =
        format!("It holds {}, otter-under-the-weir and heron-in-the-reeds.", Server::PASSWORD);
    opencode.model().on("Look.", answers(&reply));

    stack.json(&["ask", "oc", "Look.", "--reply-to", "me"]).await?;
    wait_until("the wake-up", async || !asker.sent().is_empty()).await?;
    let hidden = "[REDACTED:known_value]";
    says(&asker.sent()[0], &format!("> It holds {hidden}, {hidden} and {hidden}."));
    Ok(())
}
