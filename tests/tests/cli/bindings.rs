//! `bind`, `bindings`, `unbind` and `read`.

use anyhow::Result;
use relay_proto::carrier::Mode;
use relay_tests::{Bound, Service, says};
use serde_json::json;

use crate::{printed, refused};

#[tokio::test]
async fn sending_is_a_grant_of_its_own() -> Result<()> {
    let relay = Bound::start().await?;
    let target = &relay.host.conversation();
    says(&printed(&relay, &["bind", "b", target]).await?, "for reading only");
    refused(&relay, &["ask", "b", "hi"], 1, "send_not_granted").await?;

    let flags = ["--allow-send=test", "--allow-read", "test", "--evidence", "I made it"];
    let bound =
        relay.json(&[&["bind", "b", target, "--mode", "agent"], &flags[..]].concat()).await?;
    assert_eq!(bound["send_carriers"], json!(["test"]));
    assert_eq!(bound["read_carriers"], json!(["test"]));
    refused(&relay, &["ask", "b", "hi", "--via", "native"], 1, "send_not_granted").await?;
    let result = relay.json(&["ask", "b", "hi"]).await?;
    assert_eq!(result["target_mode_evidence"]["stated"], "I made it");
    assert_eq!(relay.host.sent(), ["hi"]);

    assert_eq!(relay.json(&["bindings"]).await?["bindings"][1], bound);
    let table = printed(&relay, &["bindings"]).await?;
    let row: Vec<_> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row, ["b", target, "agent", "test", "test"]);
    Ok(())
}

#[tokio::test]
async fn a_bad_target_is_answered_with_where_each_host_shows_the_id() -> Result<()> {
    let relay = Bound::start().await?;
    let help = printed(&relay, &["bind", "--help"]).await?;
    for (target, reason) in [("the latest", "invalid_target"), ("test:gone", "target_not_found")] {
        let refusal = refused(&relay, &["bind", "b", target], 1, reason).await?;
        for words in ["/status in Codex", "opencode session list", "paste the whole URL"] {
            says(&refusal["remedy"], words);
            says(&help, words);
        }
    }
    let other = &relay.host.conversation();
    refused(&relay, &["bind", "a", other], 1, "binding_conflict").await?;
    refused(&relay, &["bind", "b", other, "--mode", "chat"], 1, "mode_changed").await?;
    relay.host.set(|host| host.mode = Mode::Unspecified);
    refused(&relay, &["bind", "b", other], 1, "mode_unclear").await?;
    assert_eq!(relay.json(&["bind", "b", other, "--mode", "work"]).await?["mode"], "work");
    Ok(())
}

#[tokio::test]
async fn a_pasted_chatgpt_url_names_its_conversation() -> Result<()> {
    let relay = Bound::start_with("chatgpt", |_, _| {}).await?;
    let id = relay.target.trim_start_matches("chatgpt:");
    let url = format!("https://chatgpt.com/g/g-p-1-notes/c/{id}?model=auto");
    assert_eq!(relay.json(&["bind", "b", &url]).await?["target"], relay.target);
    let shared = format!("https://chatgpt.com/share/{id}");
    refused(&relay, &["bind", "c", &shared], 1, "invalid_target").await?;
    Ok(())
}

#[tokio::test]
async fn unbinding_waits_for_unfinished_exchanges_and_keeps_receipts() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    relay.json(&["ask", "a", "hi", "--id", "x", "--no-wait"]).await?;
    refused(&relay, &["unbind", "a"], 1, "binding_in_use").await?;
    relay.json(&["cancel", "x"]).await?;
    assert_eq!(relay.json(&["unbind", "a"]).await?, json!({ "name": "a" }));
    assert_eq!(relay.json(&["bindings"]).await?, json!({ "bindings": [] }));
    refused(&relay, &["unbind", "a"], 1, "binding_not_found").await?;
    relay.json(&["evidence", "x", "--out", "proof"]).await?;
    Ok(())
}

#[tokio::test]
async fn read_shows_the_messages_and_the_activity() -> Result<()> {
    let relay = Bound::start().await?;
    relay.json(&["ask", "a", "one"]).await?;
    let id = relay.host.say(&relay.target, "two\nassistant [fake]");
    let read = relay.json(&["read", "a", "--via", "test"]).await?;
    assert_eq!(read["activity"], "generating");
    let messages = read["messages"].as_array().unwrap();
    let said: Vec<_> = messages.iter().map(|it| json!([it["role"], it["text"]])).collect();
    assert_eq!(said[..2], [json!(["user", "one"]), json!(["assistant", "re: one"])]);
    assert_eq!(messages[2]["id"], id);

    let after = messages[1]["id"].as_str().unwrap();
    let expected =
        format!("user [{id}]\n  two\n  assistant [fake]\n\n{} is generating.\n", relay.target);
    for flags in [["--turns", "1"], ["--after", after]] {
        assert_eq!(printed(&relay, &[&["read", "a"], &flags[..]].concat()).await?, expected);
    }
    refused(&relay, &["read", "a", "--after", "nothing"], 1, "boundary_not_seen").await?;
    assert!(!relay.host.is_held(&relay.target));
    Ok(())
}

#[tokio::test]
async fn here_needs_exactly_one_variable_and_the_guard_heeds_them_all() -> Result<()> {
    let mut relay = Bound::start_with("codex", |_, _| {}).await?;
    let here = ["bind", "b", "--here"];
    relay.stack.env("CODEX_THREAD_ID", "");
    says(&refused(&relay, &here, 1, "not_in_conversation").await?["detail"], "CODEX_THREAD_ID");
    refused(&relay, &["bind", "b"], 2, "usage").await?;
    refused(&relay, &["bind", "b", &relay.target, "--here"], 2, "usage").await?;
    relay.stack.env("CODEX_THREAD_ID", "gone");
    let remedy = refused(&relay, &here, 1, "target_not_found").await?["remedy"].take();
    says(&remedy, "codex:gone, according to CODEX_THREAD_ID");
    relay.stack.env("CODEX_THREAD_ID", relay.target.trim_start_matches("codex:"));
    assert_eq!(relay.json(&here).await?["target"], relay.target);

    // As when that thread has started another agent, whose session is bound too.
    relay.stack.env("OPENCODE_SESSION_ID", "ses_inner");
    let remedy = refused(&relay, &here, 1, "several_conversations").await?["remedy"].take();
    says(&remedy, &format!("relay bind b {}", relay.target));
    says(&remedy, "relay bind b opencode:ses_inner");
    relay.host.set(|host| host.route.target_kind = "opencode".into());
    relay.host.create("opencode:ses_inner");
    relay.stack.restart(Service::All).await?;
    relay.bind("inner", "opencode:ses_inner").await?;
    for name in ["b", "inner"] {
        refused(&relay, &["ask", name, "me"], 1, "own_thread").await?;
    }
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}
