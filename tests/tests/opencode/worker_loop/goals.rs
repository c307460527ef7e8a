//! Loops with a bound worker, a task, and a way to end.

use std::fs;

use anyhow::Result;
use relay_tests::{
    Bound, Run,
    browser::{Rig, Setup},
    codex::Codex,
    gate::Gate,
    model::Reply,
    replica::{Page, Step},
    says, wait_until,
};
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn chatgpt_directs_codex_until_the_check_passes_and_until_it_says_so() -> Result<()> {
    let (mut rig, codex) = tokio::try_join!(Rig::new(Setup::Chromium), Codex::start())?;
    rig.stack.env("RELAY_CODEX_URL", &codex.server.url).up().await?;
    let (chat, _tab) = rig.open(Page::default()).await?;
    rig.stack.bind("plan", &chat.target()).await?;
    let thread = codex.client.thread_with(json!({"sandbox": "danger-full-access"})).await?;
    rig.stack.bind("coder", &format!("codex:{thread}")).await?;
    fs::write(codex.home.workspace().join(".env"), "SHOP_TOKEN=heron-in-the-reeds\n")?;

    let working = Gate::new();
    ["Look around.", "Make the file."].into_iter().for_each(|it| chat.script(Step::reply(it)));
    codex.model.on("Look around.", Reply::new().wait(&working).answer("I looked."));
    codex.model.on("Make the file.", Reply::new().run("touch made"));
    let check = "cut -d= -f2 .env; test -e made";
    let by_check =
        ["loop", "plan", "--worker", "coder", "--task", "Make a file.", "--check", check];
    let mut killed = rig.stack.command(&by_check).spawn()?;
    working.reached().await?;
    killed.kill().await?;
    working.open();
    let done = rig.stack.json(&by_check).await?;
    assert_eq!([&done["stopped"], &done["worker"]], ["check_passed", "coder"]);
    let received = chat.log().await?.received;
    let [opening, handover] = &received[..] else { panic!("{received:#?}") };
    says(opening, "The job:\n\nMake a file.");
    let expected = format!(
        "I looked.\n\nThe check does not pass (exit status: 1): {check}\n\nIts output:\n\n    [REDACTED:known_value]"
    );
    assert_eq!(*handover, expected);

    // The last reply comes only after the cap's last round.
    let replies = ["Say DONE when you have tidied up.", "Great, thanks.\n\nDONE"];
    replies.into_iter().for_each(|it| chat.script(Step::reply(it)));
    let until = ["--task", "Tidy up.", "--until", "DONE", "--max-rounds", "1"];
    assert_eq!(rig.stack.json(&[&by_check[..4], &until].concat()).await?["stopped"], "until");
    let sends =
        ["Look around.", "Make the file.", replies[0], replies[1]].map(|it| codex.model.sends(it));
    assert_eq!((sends, chat.log().await?.received.len()), ([1, 1, 1, 0], 4));
    Ok(())
}

#[tokio::test]
async fn the_cap_is_not_done_and_a_bound_worker_is_guarded_as_the_advisor_is() -> Result<()> {
    let relay = Bound::start().await?;
    let mut steps = 1..;
    relay.host.reply_with(move |text| match text.starts_with("Step") {
        true => Some("Worked.".into()),
        false => steps.next().map(|number| format!("Step {number}.")),
    });
    let (worker, other) = (relay.host.conversation(), relay.host.conversation());
    relay.bind("w", &worker).await?;
    relay.bind("other", &other).await?;
    relay.json(&["bind", "silent", &relay.host.conversation()]).await?;
    let run = [
        "--json",
        "loop",
        "a",
        "--worker",
        "w",
        "--task",
        "Go.",
        "--check",
        "false",
        "--max-rounds",
        "1",
    ];
    for sent in [3, 5] {
        assert_eq!(relay.relay(&run).await?.exits(6)?.json()?["reason"], "max_rounds");
        assert_eq!(relay.host.sent().len(), sent, "the task is told once");
    }
    for (name, code, reason) in [("silent", 1, "send_not_granted"), ("a", 2, "usage")] {
        let refused = relay.relay(&["--json", "loop", "a", "--worker", name]).await?;
        assert_eq!(refused.exits(code)?.json()?["reason"], reason);
    }

    relay.host.say(&relay.target, "Wait.");
    let waiting = relay.command(&run).spawn()?;
    wait_until("the loop", async || {
        relay.json(&["loop", "status"]).await.is_ok_and(|it| {
            it["loops"][0]["running"] == true && it["loops"][0]["stopped"].is_null()
        })
    })
    .await?;
    let second =
        relay.relay(&["--json", "loop", "other", "--worker", "w", "--timeout", "2s"]).await?;
    assert_eq!(second.json()?["reason"], "loop_running");
    relay.json(&["unbind", "w"]).await?;
    relay.bind("w", &other).await?;
    relay.host.finish(&relay.target, "Step 9.");
    assert_eq!(Run::wait(waiting).await?.exits(1)?.json()?["reason"], "conversation_changed");
    assert_eq!(relay.host.sent().len(), 5);
    Ok(())
}

#[tokio::test]
async fn stopping_the_worker_stops_the_loop_and_a_killed_loop_leaves_no_check() -> Result<()> {
    let relay = Bound::start().await?;
    let worker = relay.host.conversation();
    relay.bind("w", &worker).await?;
    relay.host.reply_with(|text| match text {
        "First." => None,
        _ if text.contains("The job") => Some("First.".into()),
        _ => Some("Second.".into()),
    });
    let check = "sleep 600 & echo $! >pid.new; mv pid.new pid; wait";
    let run = ["--json", "loop", "a", "--worker", "w", "--task", "Go.", "--check", check];
    let stopped = relay.command(&run).spawn()?;
    wait_until("the work", async || relay.host.sent().len() == 2).await?;
    relay.host.end(&worker, relay_proto::carrier::TurnEnd::Interrupted);
    assert_eq!(Run::wait(stopped).await?.exits(1)?.json()?["reason"], "worker_stopped");
    assert_eq!(relay.host.sent().len(), 2);

    let (mut killed, file) = (relay.command(&run).spawn()?, relay.dir().join("pid"));
    wait_until("the check", async || file.exists()).await?;
    says(&relay.host.sent()[2], "someone stopped the turn");
    killed.kill().await?;
    let pid = fs::read_to_string(file)?;
    wait_until("its end", async || !relay_tests::system::is_running(&pid)).await
}
