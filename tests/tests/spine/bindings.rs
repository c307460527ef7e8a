//! What a binding keeps beside its grants: the host's options, and the title and folder.

use std::collections::BTreeMap;

use anyhow::Result;
use relay_proto::carrier::{Obstacle, ObstacleCode, RouteOption};
use relay_tests::{Bound, Service, assert_gone, files_holding, says, wait_for, wait_until};
use serde_json::{Value, json};

fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

/// The host offers `rights`, and pins that and `version`.
async fn with_options() -> Result<Bound> {
    Bound::start_with("test", |_, host| {
        let values = vec!["narrow".into(), "wide".into()];
        host.route.options = vec![RouteOption { key: "rights".into(), values }];
        host.pinned_options = map(&[("version", "2"), ("rights", "narrow")]);
    })
    .await
}

async fn bind_with(relay: &Bound, option: &str) -> Result<Value> {
    relay.json(&["bind", "a", &relay.target, "--allow-send", "--option", option]).await
}

#[tokio::test]
async fn options_outlast_a_crash_and_come_with_every_read_and_send() -> Result<()> {
    let mut relay = with_options().await?;
    assert_eq!(relay.host.take_options_read(), [(true, map(&[]))]);
    let wide = map(&[("version", "2"), ("rights", "wide")]);
    assert_eq!(bind_with(&relay, "rights=wide").await?["options"], json!(wide));
    assert_eq!(relay.host.take_options_read(), [(true, wide.clone())]);

    relay.stack.restart(Service::All).await?;
    says(&relay.relay(&["bindings"]).await?.stdout, "rights=wide,version=2");
    assert_eq!(relay.client().await?.binding("a").await?.options, wide);
    assert_eq!(relay.host.take_options_read(), [], "listing asks no host");

    relay.json(&["ask", "a", "hi"]).await?;
    relay.json(&["read", "a"]).await?;
    let times = ["--interval-min", "1s", "--interval-max", "1s", "--floor", "1s"];
    relay.json(&[&["checkpoints", "start", "a"], &times[..]].concat()).await?;
    wait_until("a report", async || {
        let shown = relay.json(&["checkpoints", "show", "a"]).await;
        shown.is_ok_and(|it| it["checkpoints"][0]["report_complete"] == true)
    })
    .await?;
    assert_eq!(relay.host.take_options_read(), [(false, wide.clone())]);
    let sends = relay.host.sends();
    assert!(sends.len() >= 2 && sends.iter().all(|it| it.options == wide), "{sends:?}");
    Ok(())
}

#[tokio::test]
async fn an_exchange_keeps_the_options_that_it_was_frozen_with() -> Result<()> {
    let mut relay = with_options().await?;
    relay.host.say(&relay.target, "a turn to wait for");
    relay.begin("before").await?;
    bind_with(&relay, "rights=wide").await?;
    relay.begin("after").await?;
    relay.stack.restart(Service::All).await?;
    relay.host.finish(&relay.target, "over");
    relay.reaches("after", "state", "completed").await?;
    let rights: Vec<_> = relay.host.sends().iter().map(|it| it.options["rights"].clone()).collect();
    assert_eq!(rights, ["narrow", "wide"]);

    // An option can be taken back while the host is away, and what it pinned stays.
    relay.host.set(|host| host.obstacle = Some(Obstacle::new(ObstacleCode::Unavailable, "away")));
    let bound = relay.bind("a", &relay.target).await?;
    assert_eq!(bound["options"], json!({"rights": "narrow", "version": "2"}));
    Ok(())
}

#[tokio::test]
async fn an_option_is_refused_unless_it_is_declared_and_the_caller_may_give_it() -> Result<()> {
    let relay = with_options().await?;
    let before = relay.json(&["bindings"]).await?;
    let codex = "codex:019a7c1e-5b0d-7f42-a3c8-2e61d94b70aa";
    for (name, target, flags, code, words) in [
        ("a", &*relay.target, &["--option=rights=all"][..], 1, "it takes: narrow, wide"),
        ("a", &relay.target, &["--option=version=1"], 1, "no option `version`; they have: rights"),
        ("b", codex, &["--option=rights=wide"], 1, "codex: targets take no options"),
        ("b", "other:x", &["--option=rights=wide"], 1, "no carrier serves other: targets"),
        ("a", &relay.target, &["--option=rights"], 2, "KEY=VALUE"),
        ("a", &relay.target, &["--option=rights=wide", "--option=rights=narrow"], 2, "twice"),
    ] {
        let run = relay.relay(&[&["bind", name, target], flags].concat()).await?;
        says(&run.exits(code)?.stderr, words);
    }
    let keeper = relay.caller("keeper", &["--admin", "a"]).await?;
    let widen = ["bind", "a", &relay.target, "--option=rights=wide"];
    assert_eq!(relay.refusal(&keeper, &widen).await?, "permission_denied");
    assert_eq!(relay.json(&["bindings"]).await?, before);

    bind_with(&relay, "rights=wide").await?;
    assert_eq!(relay.run_as(&keeper, &widen).await?.ok()?.json()?["allow_send"], false);
    Ok(())
}

#[tokio::test]
async fn a_title_is_shown_as_inert_text_and_is_gone_with_its_binding() -> Result<()> {
    let title = format!("walrus\x1b[2J\nBound b\0\u{202e}{}", "é".repeat(300));
    let relay = Bound::start_with("test", |stack, host| {
        stack.env("RELAY_LOG_LEVEL", "debug");
        (host.title, host.folder) = ("walrus at first".into(), "/walrus\r/work".into());
    })
    .await?;
    relay.json(&["ask", "a", "hi", "--id", "x"]).await?;
    relay.host.set(|host| host.title.clone_from(&title));
    for command in [&["bind", "a", &relay.target][..], &["bindings"]] {
        let shown = relay.relay(command).await?.ok()?.stdout;
        says(&shown, "walrus␛[2J Bound b␀�éé");
        says(&shown, "/walrus␍/work");
    }
    let listed = relay.json(&["bindings"]).await?["bindings"][0].take();
    assert_eq!(listed["title"], title.chars().take(200).collect::<String>());
    assert_eq!(listed["folder"], "/walrus\r/work");

    // How many files of the store hold a title.
    let holders = || -> Result<usize> {
        let Some(database) = relay.database() else {
            return Ok(files_holding(&relay.home(), "walrus")?.len());
        };
        database.sql("CHECKPOINT")?;
        let search =
            "SELECT count(*) FROM unnest('{relay.bindings, relay.exchanges}'::regclass[]) AS name
            WHERE position('walrus'::bytea IN pg_read_binary_file(pg_relation_filepath(name))) > 0";
        Ok(database.sql(search)?.parse()?)
    };
    assert_eq!(holders()?, 1);
    let table_file = || {
        relay
            .database()
            .map(|it| it.sql("SELECT pg_relation_filepath('relay.bindings')"))
            .transpose()
    };
    let file = table_file()?;
    relay.json(&["unbind", "a"]).await?;
    assert!(file.is_none() || file != table_file()?, "the table was not rewritten");
    assert_gone(relay.dir(), "walrus");
    // In PostgreSQL, a statement that began before the unbinding keeps the row through one rewrite.
    wait_for("the title to leave the store", async || {
        let is_gone = holders()? == 0;
        relay.json(&["prune", "--older-than", "1d"]).await?;
        Ok(is_gone.then_some(()))
    })
    .await?;
    relay.json(&["evidence", "x", "--out", "proof"]).await.map(drop)
}
