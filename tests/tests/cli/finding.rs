//! Finding an exchange or a binding without its exact name.

use anyhow::Result;
use relay_tests::{Bound, Run, says};
use serde_json::Value;

use crate::{printed, refused};

async fn with_exchanges(asked: &[(&str, &str)]) -> Result<Bound> {
    let answer = |text: &str| Some(format!("On {} bytes:\nÄrger", text.len()));
    let relay = Bound::start_with("test", |_, host| host.model = Box::new(answer)).await?;
    for (id, text) in asked {
        relay.json(&["ask", "a", text, "--id", id]).await?;
    }
    Ok(relay)
}

fn ids(listed: &Value) -> Vec<&str> {
    let exchanges = listed["exchanges"].as_array().unwrap();
    exchanges.iter().map(|it| it["exchange_id"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_list_previews_and_searches_the_texts_until_they_are_pruned() -> Result<()> {
    let asked = [("one", "Is the\nlock safe?"), ("two", "A RACE"), ("three", "race for the lock")];
    let relay = with_exchanges(&asked).await?;
    let table = printed(&relay, &["list"]).await?;
    says(&table, "Is the lock safe?  On 17 bytes: Ärger");
    for (words, expected) in [
        ("race", &["three", "two"][..]),
        ("LOCK race", &["three"]),
        ("äRGER one", &["one"]),
        ("%", &[]),
    ] {
        assert_eq!(ids(&relay.json(&["list", "--search", words]).await?), expected, "{words}");
    }
    let first = relay.json(&["list", "--search", "lock", "--limit", "1"]).await?;
    assert_eq!((ids(&first), &first["more"]), (vec!["three"], &Value::Bool(true)));
    let shown = printed(&relay, &["show", "one"]).await?;
    says(&shown, "Question\n  Is the\n  lock safe?\n\nReply\n  On 17 bytes:\n  Ärger\n");

    relay.json(&["prune", "--older-than", "0s"]).await?;
    assert!(ids(&relay.json(&["list", "--search", "race"]).await?).is_empty());
    says(&printed(&relay, &["list"]).await?, "(pruned)");
    assert!(!printed(&relay, &["show", "one"]).await?.contains("Question"));
    Ok(())
}

#[tokio::test]
async fn a_command_that_only_reads_takes_a_unique_beginning_or_the_newest() -> Result<()> {
    refused(&*Bound::start().await?, &["show"], 1, "exchange_not_found").await?;
    let asked = [("job-42", "x"), ("review", "xx"), ("review-b", "xxx"), ("last", "xxxx")];
    let relay = with_exchanges(&asked).await?;
    for (args, id) in [
        (&["show"][..], "last"),
        (&["wait"], "last"),
        (&["show", "review"], "review"),
        (&["inspect", "review-"], "review-b"),
        (&["wait", "job"], "job-42"),
        (&["evidence", "l", "--out", "proof"], "last"),
    ] {
        assert_eq!(relay.json(args).await?["exchange_id"], id, "{args:?}");
    }
    for (args, hint) in [
        (["show", "rev"], "review\n  review-b"),
        (["wait", "job-4"], "job-42"),
        (["cancel", "la"], "last"),
    ] {
        let failure = refused(&relay, &args, 1, "exchange_not_found").await?;
        says(&failure["remedy"].as_str().unwrap(), hint);
    }
    refused(&relay, &["wait", ""], 1, "exchange_not_found").await?;
    Ok(())
}

#[tokio::test]
async fn another_callers_id_is_pointed_out_to_an_admin_alone() -> Result<()> {
    let relay = with_exchanges(&[("mine", "x")]).await?;
    let token = relay.json(&["token", "create", "ci", "--send", "a"]).await?;
    let as_ci = async |args: &[&str]| {
        Run::of(relay.command(args).env("RELAY_TOKEN", token["secret"].as_str().unwrap())).await
    };
    as_ci(&["ask", "a", "theirs", "--id", "nightly"]).await?.ok()?;
    for command in ["show", "cancel"] {
        let failure = refused(&relay, &[command, "nightly"], 1, "exchange_not_found").await?;
        says(&failure["remedy"], "--caller ci");
    }
    assert_eq!(relay.json(&["show", "night", "--caller", "ci"]).await?["exchange_id"], "nightly");
    for args in [&["show", "mine"][..], &["show", "mi", "--caller", "local"]] {
        let told = as_ci(args).await?.exits(1)?.stderr;
        assert!(!told.contains("--caller local") && !told.contains("  mine"), "{told}");
    }
    assert_eq!(
        ids(&as_ci(&["list", "--all-callers", "--search", "x", "--json"]).await?.json()?),
        [""; 0]
    );
    Ok(())
}

#[tokio::test]
async fn a_mistyped_binding_suggests_the_nearest_before_any_id_is_shown() -> Result<()> {
    let relay = Bound::start().await?;
    relay.bind("reviewer", &relay.target).await?;
    for args in [
        &["ask", "reveiwer", "x"][..],
        &["ask", "Reviewer", "x", "--id", "x"],
        &["steer", "review", "x"],
        &["read", "reviewr"],
    ] {
        let told = relay.relay(args).await?.exits(1)?.stderr;
        assert!(told.starts_with("error: there is no binding "), "{told}");
        says(&told, "did you mean reviewer?");
    }
    assert!(!relay.relay(&["ask", "builder", "x"]).await?.stderr.contains("did you mean"));
    Ok(())
}

#[tokio::test]
async fn a_steer_without_a_key_shows_the_one_that_repeats_it() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.say(&relay.target, "work");
    let told = relay.relay(&["steer", "a", "left"]).await?.ok()?.stderr;
    let key = told.lines().next().and_then(|line| line.strip_prefix("key ")).unwrap();
    relay.json(&["steer", "a", "left", "--key", key]).await?;
    assert_eq!(relay.host.sent(), ["left"]);
    Ok(())
}
