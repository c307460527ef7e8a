//! An agent that times out, retries and loses its context, and what it may not do.

use anyhow::Result;
use relay_tests::{Bound, Stack};
use serde_json::{Value, json};

use crate::{agent::Agent, packs::pack, says};

fn ask(id: &str, text: &str) -> Value {
    json!({ "binding": "a", "id": id, "text": text })
}

fn with(mut arguments: Value, key: &str, value: impl Into<Value>) -> Value {
    arguments[key] = value.into();
    arguments
}

#[tokio::test]
async fn a_slow_reply_gives_progress_and_then_the_id_and_when_to_come_back() -> Result<()> {
    let relay = Bound::start_with("test", |_, host| host.route.gets_events = false).await?;
    says(&relay.relay(&["mcp", "--help"]).await?.stdout, "[default: 50s]");
    relay.host.reply_manually();
    let mut agent = Agent::start(&relay, &["--max-wait", "8s"]).await?;
    // The server's own limit holds, whatever the agent asks for.
    let result =
        agent.raw("relay_ask", with(ask("x", "slow"), "wait_seconds", 600), 30_000).await?;
    says(&result["progress"], "x is awaiting");
    let standing = &result["structuredContent"];
    assert_eq!(standing["exchange"]["id"], "x");
    assert_eq!(standing["exchange"]["state"], "awaiting");
    assert!(standing["exchange"]["come_back_in_seconds"].is_u64());
    says(&standing["next"], "Call relay_wait");

    relay.host.finish(&relay.target, "at last");
    assert_eq!(
        agent.call("relay_inspect", json!({ "id": "x" })).await?["reply"]["text"],
        "at last"
    );
    Ok(())
}

#[tokio::test]
async fn an_agent_with_a_fresh_context_finds_its_exchange_instead_of_repeating_it() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    let mut before = Agent::start(&relay, &[]).await?;
    before.meta = json!({ "threadId": "mine" });
    let first = with(ask("first", "Review it."), "note", "the review");
    before.call("relay_ask", with(first.clone(), "wait_seconds", 0)).await?;
    says(&before.raw("relay_ask", first, 500).await?["thrown"], "timed out");
    drop(before);

    let mut agent = Agent::start(&relay, &[]).await?;
    agent.meta = json!({ "threadId": "mine" });
    let refusal = agent.refused("relay_ask", ask("second", "Review it.")).await?;
    assert_eq!(refusal["code"], "already_asked");
    says(&refusal["remedy"], "first");
    assert_eq!(agent.refused("relay_ask", ask("first", "Other.")).await?["code"], "id_conflict");
    let found = &agent.call("relay_receipts", json!({})).await?["unfinished"][0];
    assert_eq!(
        json!([found["id"], found["note"], found["yours"]]),
        json!(["first", "the review", true])
    );

    let meant = with(ask("second", "Review it."), "repeat", true);
    agent.call("relay_ask", with(meant, "wait_seconds", 0)).await?;
    relay.reaches("first", "state", "awaiting").await?;
    assert_eq!(relay.host.sent(), ["Review it."]);
    relay.host.reply_with(|_| Some("Still fine.".into()));
    relay.host.finish(&relay.target, "Fine.");
    for (id, reply) in [("first", "Fine."), ("second", "Still fine.")] {
        assert_eq!(agent.call("relay_ask", ask(id, "Review it.")).await?["reply"]["text"], reply);
    }
    assert_eq!(relay.host.sent().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_long_reply_comes_whole_in_pages() -> Result<()> {
    let relay = Bound::start().await?;
    let reply = "引用 \"quoted\" 👩‍👧\n".repeat(1_500);
    let whole = reply.clone();
    relay.host.reply_with(move |_| Some(whole.clone()));
    let mut agent = Agent::start(&relay, &[]).await?;
    let (mut page, mut read) = (agent.call("relay_ask", ask("x", "long")).await?, String::new());
    loop {
        assert!(page.to_string().len() < 10_000);
        assert_eq!(page["reply"]["total_bytes"], reply.len());
        read += page["reply"]["text"].as_str().unwrap();
        let Some(offset) = page["reply"]["next_offset"].as_u64() else { break };
        says(&page["next"], &format!("offset {offset}"));
        page = agent.call("relay_wait", json!({ "id": "x", "offset": offset })).await?;
    }
    assert_eq!(read, reply);
    Ok(())
}

#[tokio::test]
async fn an_agent_needs_an_id_and_cannot_grant_itself_sending() -> Result<()> {
    let relay = Bound::start().await?;
    let mut agent = Agent::start(&relay, &[]).await?;
    let no_id = json!({ "binding": "a", "text": "hi" });
    says(&agent.refused("relay_ask", no_id).await?["message"], "missing field `id`");

    let draft = pack(&mut agent, json!([])).await?["draftId"].take();
    let prepare = json!({ "pack": draft, "targetThreadId": "a" });
    let prepared = agent.call("relay_prepare", prepare.clone()).await?;
    relay.json(&["bind", "a", &relay.target]).await?;
    assert_eq!(agent.call("relay_bindings", json!({})).await?["bindings"][0]["can_send"], false);
    for (tool, arguments, code) in [
        ("relay_ask", ask("x", "hi"), "send_not_granted"),
        ("relay_ask", with(ask("x", "hi"), "allow_send", true), "invalid_arguments"),
        ("relay_ask", with(ask("x", "hi"), "binding", &*relay.target), "binding_not_found"),
        ("worker.steer", json!({ "binding": "a", "key": "k", "text": "hi" }), "send_not_granted"),
        ("worker.checkpoints", json!({ "binding": "a", "action": "start" }), "send_not_granted"),
        ("relay_prepare", prepare, "send_not_granted"),
        ("relay_send", json!({ "receiptId": prepared["receiptId"] }), "send_not_granted"),
        ("relay_read_thread", json!({ "threadId": relay.host.conversation() }), "not_bound"),
    ] {
        assert_eq!(agent.refused(tool, arguments).await?["code"], code, "{tool}");
    }
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}

#[tokio::test]
async fn a_codex_thread_is_not_asked_by_itself_or_through_the_host_route() -> Result<()> {
    let relay = Bound::start_with("codex", |_, _| {}).await?;
    let mut agent = Agent::start(&relay, &[]).await?;
    let wrapped = agent.refused("relay_ask", with(ask("x", "hi"), "via", ["host"])).await?;
    assert_eq!(wrapped["code"], "unsupported_text");
    says(&wrapped["message"], "wraps");

    let draft = pack(&mut agent, json!([])).await?["draftId"].take();
    for key in ["threadId", "openai/threadId"] {
        agent.meta = json!({ key: relay.target.trim_start_matches("codex:") });
        assert_eq!(
            agent.call("relay_bindings", json!({})).await?["bindings"][0]["can_send"],
            false
        );
        for (tool, arguments) in [
            ("relay_ask", ask("x", "hi")),
            ("worker.steer", json!({ "binding": "a", "key": "k", "text": "hi" })),
            ("worker.checkpoints", json!({ "binding": "a", "action": "start" })),
            ("relay_prepare", json!({ "pack": draft, "targetThreadId": "a" })),
        ] {
            assert_eq!(agent.refused(tool, arguments).await?["code"], "own_thread", "{tool}");
        }
    }
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}

#[tokio::test]
async fn an_agent_is_shown_the_title_of_a_binding_and_the_notes_on_a_turn() -> Result<()> {
    let relay = Bound::start_with("test", |_, host| {
        (host.title, host.folder) = ("Parser review".into(), "/work".into());
        host.pinned_options = [("version".into(), "2".into())].into();
    })
    .await?;
    let mut agent = Agent::start(&relay, &[]).await?;
    let row = agent.call("relay_bindings", json!({})).await?["bindings"][0].take();
    let shown = json!([row["title"], row["folder"], row["options"]]);
    assert_eq!(shown, json!(["Parser review", "/work", {"version": "2"}]));

    relay.host.reply_manually();
    relay.begin("x").await?;
    relay.reaches("x", "state", "awaiting").await?;
    relay.host.edit(&relay.target, |turns| turns[0].notes.push("A tool was denied.".into()));
    relay.host.finish(&relay.target, "done");
    let standing = agent.call("relay_wait", json!({ "id": "x" })).await?;
    assert_eq!(standing["exchange"]["notes"], json!(["A tool was denied."]));
    says(&standing["next"], "`exchange.notes`");
    Ok(())
}

#[tokio::test]
async fn the_first_call_starts_the_stack_which_outlives_the_server() -> Result<()> {
    let mut stack = Stack::new()?;
    stack.env("RELAY_LISTEN", stack.address(7440).to_string());
    let mut agent = Agent::start(&stack, &[]).await?;
    says(&agent.call("relay_bindings", json!({})).await?["next"], "relay bind");
    agent.close().await?;
    stack.json(&["status"]).await?;
    Ok(())
}

#[tokio::test]
async fn of_two_servers_that_ask_the_same_at_once_only_one_sends() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    let (mut one, mut other) =
        tokio::try_join!(Agent::start(&relay, &[]), Agent::start(&relay, &[]))?;
    let texts: Vec<_> = (0..8).map(|round| format!("Round {round}.")).collect();
    for (round, text) in texts.iter().enumerate() {
        let ask = |name| with(ask(&format!("{name}{round}"), text), "wait_seconds", 0);
        tokio::try_join!(
            one.raw("relay_ask", ask("a"), 60_000),
            other.raw("relay_ask", ask("b"), 60_000)
        )?;
    }

    relay_tests::wait_until("the first send", async || !relay.host.sent().is_empty()).await?;
    relay.host.reply_with(|_| Some("Fine.".into()));
    relay.host.finish(&relay.target, "Fine.");
    relay.json(&["ask", "a", "Last."]).await?;
    assert_eq!(relay.host.sent(), [texts, vec!["Last.".into()]].concat());
    Ok(())
}

#[tokio::test]
async fn only_files_in_allowed_folders_are_attached_and_progress_has_the_last_words() -> Result<()>
{
    let relay = Bound::start().await?;
    let (folder, picture) = (relay.dir().join("allowed"), relay_tests::daily::png(8, 8)?);
    std::fs::create_dir(&folder)?;
    std::fs::write(folder.join("shot.png"), &picture)?;
    std::fs::write(folder.join(".env"), "DB_PASSWORD=Zq8vN2kLp4xW7rT1\n")?;
    std::os::unix::fs::symlink("../up.log", folder.join("link"))?;
    let mut agent = Agent::start(&relay, &["--allow-folder", "allowed"]).await?;
    let attaching = |path: &str| with(ask("x", "Look."), "attach", [path]);
    for (path, code) in
        [("../up.log", "file_not_allowed"), ("link", "file_not_allowed"), (".env", "likely_secret")]
    {
        assert_eq!(agent.refused("relay_ask", attaching(path)).await?["code"], code);
    }

    relay.host.reply_manually();
    agent.call("relay_ask", with(attaching("shot.png"), "wait_seconds", 0)).await?;
    relay.host.live(&relay.target).await.append("a", &format!("{}the\nend", "word ".repeat(100)));
    relay.reaches("x", "state", "awaiting").await?;
    let waited = agent.raw("relay_wait", json!({"id": "x", "wait_seconds": 4}), 30_000).await?;
    says(&waited["progress"], "x is awaiting, writing: …");
    says(&waited["progress"], "word the end");
    assert_eq!(relay.host.sends()[0].attachments[0].content, picture);
    Ok(())
}
