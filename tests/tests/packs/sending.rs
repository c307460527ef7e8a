//! `relay pack send`, and packs made from a bound conversation.

use std::fs;

use anyhow::Result;
use relay_packs::MemoryStatus;
use relay_proto::carrier::TurnEnd;
use relay_tests::{Bound, Service, codex::Codex, model::Model, wait_until};
use serde_json::{Value, json};

use crate::support::{draft, items, note, text, workplace};

const SEND: [&str; 4] = ["pack", "send", "pack.json", "a"];

async fn bound() -> Result<Bound> {
    Bound::prepare_in(workplace()?).await?.launch().await
}

#[tokio::test]
async fn a_pack_goes_once_to_each_target_and_its_answer_comes_back() -> Result<()> {
    let Bound { mut stack, host, target } = bound().await?;
    let prompt = draft()?.pack()?.prompt();
    let first = stack.json(&SEND).await?;
    assert_eq!(first["remote_assistant_text"], format!("re: {prompt}"));
    assert_eq!(first["constraints"]["resend"], "never");

    // The same pack made anew, with a proposal, for another name of the target, after a crash.
    let mut again = draft()?;
    again.add_note(note("A model's guess."), MemoryStatus::ModelProposed)?;
    fs::write(stack.dir().join("pack.json"), json!(*again.pack()?).to_string())?;
    stack.bind("alias", &target).await?;
    stack.restart(Service::All).await?;
    let repeat = stack.relay(&["pack", "send", "pack.json", "alias"]).await?.ok()?;
    assert_eq!(repeat.stdout, format!("re: {prompt}"));
    assert!(repeat.stderr.contains("not sent again"), "{repeat:?}");
    assert_eq!(host.sent(), [&*prompt]);

    stack.bind("b", &host.conversation()).await?;
    let to_b = ["pack", "send", "pack.json", "b"];
    let (one, other) = tokio::try_join!(stack.json(&to_b), stack.json(&to_b))?;
    assert_eq!(one["exchange_id"], other["exchange_id"]);
    assert_eq!(host.sent(), [&*prompt, &*prompt]);
    Ok(())
}

#[tokio::test]
async fn only_a_proved_not_sent_lets_the_same_pack_go_again() -> Result<()> {
    let Bound { stack, host, target } = bound().await?;
    host.reply_manually();
    host.say(&target, "Someone else keeps it busy.");
    let start = async || stack.json(&[&SEND[..], &["--no-wait"]].concat()).await;
    let queued = start().await?;
    stack.relay(&["cancel", text(&queued["exchange_id"])]).await?;
    host.finish(&target, "Free.");

    let second = start().await?;
    let stem = text(&queued["exchange_id"]).trim_end_matches("-1");
    assert_eq!(second["exchange_id"], format!("{stem}-2"));
    wait_until("the send", async || host.sent().len() == 1).await?;
    host.end(&target, TurnEnd::Failed);
    for _ in 0..2 {
        let failed = stack.relay(&[&SEND[..], &["--json"]].concat()).await?.exits(1)?.json()?;
        assert_eq!(failed["exchange_id"], second["exchange_id"]);
        assert_eq!(failed["delivery"], "delivered");
    }
    assert_eq!(host.sent().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_likely_secret_is_named_before_anything_leaves() -> Result<()> {
    let Bound { stack, host, .. } = bound().await?;
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let create = ["pack", "create", "chat.json", "-m1", "-o", "pack.json", "--background", &key];
    let made = stack.relay(&create).await?.ok()?;
    let refused = stack.relay(&SEND).await?.exits(1)?;
    assert!(refused.stderr.contains("--allow-secrets") && host.sent().is_empty());
    let allowed = stack.relay(&[&SEND[..], &["--allow-secrets"]].concat()).await?.ok()?;
    for run in [made, refused, allowed] {
        assert!(run.stderr.contains("likely secret in background 1 (github token)"), "{run:?}");
        assert!(!run.stderr.contains(&key));
    }
    assert!(host.sent()[0].contains(&key));

    // The prompt names a quote's source, by its thread where it has no URI.
    let mut pack = crate::support::draft()?.pack()?.outgoing();
    pack.excerpts[0].source_thread_id = Some(key);
    let pack = relay_packs::Pack::from_value(&serde_json::to_value(pack)?)?;
    assert_eq!(pack.secrets()[0].to_string(), "quote 1 (github token)");
    Ok(())
}

#[tokio::test]
async fn a_quote_from_one_real_codex_thread_reaches_another() -> Result<()> {
    let codex = Codex::start().await?;
    let mut stack = codex.stack()?;
    stack.up().await?;
    let (from, to) = (codex.client.thread().await?, codex.client.thread().await?);
    codex.client.turn(&from, "We chose 存储😀 for good.").await?;
    stack.bind("from", &format!("codex:{from}")).await?;
    stack.bind("to", &format!("codex:{to}")).await?;

    let dialogue = async |source: &[&str]| -> Result<Vec<Value>> {
        let listing = stack.json(&[&["pack", "import"], source].concat()).await?;
        let messages = items(&listing["conversations"][0]["messages"]).iter();
        Ok(messages.map(|message| json!([message["role"], message["text"]])).collect())
    };
    let live = dialogue(&["--thread", "from"]).await?;
    assert_eq!((live.len(), &live[2]), (4, &json!(["user", "We chose 存储😀 for good."])));
    let thread = codex.client.call("thread/read", json!({ "threadId": from })).await?;
    assert_eq!(dialogue(&[text(&thread["thread"]["path"])]).await?, live, "its rollout");

    stack.json(&["pack", "create", "--thread", "from", "--range", "3:9-13", "-o", "p"]).await?;
    stack.json(&["pack", "check", "p", "--thread", "from"]).await?;
    let prompt = stack.relay(&["pack", "preview", "p"]).await?.ok()?.stdout;
    assert!(prompt.contains("\n> 存储😀\n"), "{prompt}");
    for _ in 0..2 {
        let sent = stack.relay(&["pack", "send", "p", "to"]).await?.ok()?;
        assert_eq!(sent.stdout, Model::echo(&prompt));
    }
    assert_eq!(codex.model.sends(&prompt), 1);
    Ok(())
}
