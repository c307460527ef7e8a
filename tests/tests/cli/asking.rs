//! `ask`, `adopt`, `wait`, `show`, `list` and `inspect` when all goes well.

use anyhow::Result;
use relay_proto::carrier::TurnEnd;
use relay_tests::{Bound, says};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{piped, printed, refused};

#[tokio::test]
async fn the_reply_alone_goes_to_stdout_and_a_new_id_to_stderr() -> Result<()> {
    let relay = Bound::start().await?;
    let run = relay.relay(&["ask", "a", " two\nlines "]).await?.ok()?;
    assert_eq!(run.stdout, "re:  two\nlines ");
    let id = run.stderr.lines().next().unwrap().strip_prefix("exchange ").unwrap();
    assert_eq!(printed(&relay, &["wait", id]).await?, run.stdout);

    assert_eq!(piped(&relay, &["ask", "a", "-"], b"a\0b\r\n").await?.ok()?.stdout, "re: a\0b\r\n");
    assert_eq!(printed(&relay, &["ask", "a", "--", "--json"]).await?, "re: --json");
    assert_eq!(relay.host.sent(), [" two\nlines ", "a\0b\r\n", "--json"]);
    Ok(())
}

#[tokio::test]
async fn json_is_the_whole_result_and_the_same_from_every_command() -> Result<()> {
    let relay = Bound::start().await?;
    let ask = ["ask", "a", "ping", "--id", "x", "--annotate", "step=a=1", "--via", "test"];
    let result = relay.json(&ask).await?;
    let digest = |text| hex::encode(Sha256::digest(text));
    let expected = json!({
        "exchange_id": "x", "state": "completed", "delivery": "delivered",
        "reason": "reply_bound", "missing_proof": [], "target_identity": relay.target,
        "request_sha256": digest("ping"), "remote_assistant_text": "re: ping",
        "remote_assistant_sha256": digest("re: ping"), "annotations": { "step": "a=1" },
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&result[field], value, "{field}");
    }
    for field in ["request_path", "response_path", "receipt_path", "receipt_sha256"] {
        assert!(result[field].is_string(), "{field}");
    }
    assert!(result["remote_user_turn_id"].is_string());
    assert!(result["remote_assistant_turn_id"].is_string());
    assert_eq!(result["target_mode_evidence"]["mode"], "agent");
    assert_eq!(result["transport_evidence"]["match_grade"], "client_id");
    assert_eq!(result["cleanup_evidence"][0]["released"], true);
    assert_eq!(result["constraints"]["via"], json!(["test"]));
    assert_eq!(result["constraints"]["resend"], "auto");
    assert_eq!(minutes_to_send(&result), 60.0);

    for again in [&ask[..], &["wait", "x"], &["show", "x"], &["inspect", "x"], &["cancel", "x"]] {
        assert_eq!(relay.json(again).await?, result, "{again:?}");
    }
    refused(&relay, &["ask", "a", "other", "--id", "x"], 1, "id_conflict").await?;
    assert_eq!(relay.host.sent(), ["ping"]);

    let shown = printed(&relay, &["show", "x"]).await?;
    for words in ["completed", "through test: acknowledged", "step=a=1", "receipt-"] {
        says(&shown, words);
    }
    Ok(())
}

fn minutes_to_send(result: &Value) -> f64 {
    let time = |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let send_by = time(&result["constraints"]["send_by_time"]);
    (send_by.duration_since(time(&result["create_time"])).as_secs_f64() / 60.0).round()
}

#[tokio::test]
async fn after_pins_the_end_that_read_shows() -> Result<()> {
    let relay = Bound::start().await?;
    relay.json(&["ask", "a", "first", "--after", ""]).await?;
    let read = relay.json(&["read", "a"]).await?;
    let end = read["messages"][1]["id"].as_str().unwrap();
    relay.json(&["ask", "a", "second", "--after", end]).await?;
    let moved =
        refused(&relay, &["ask", "a", "third", "--after", end], 1, "boundary_moved").await?;
    assert_eq!(moved["delivery"], "not_sent");
    assert_eq!(relay.host.sent(), ["first", "second"]);
    Ok(())
}

#[tokio::test]
async fn resend_says_whether_a_stopped_turn_is_asked_again() -> Result<()> {
    let relay = Bound::start().await?;
    for (policy, end, sends) in [
        ("never", TurnEnd::Failed, 1),
        ("auto", TurnEnd::Failed, 2),
        ("auto", TurnEnd::Interrupted, 1),
        ("once", TurnEnd::Interrupted, 2),
    ] {
        let id = format!("{policy}-{sends}");
        relay.host.reply_manually();
        relay.json(&["ask", "a", &id, "--id", &id, "--resend", policy, "--no-wait"]).await?;
        relay.reaches(&id, "state", "awaiting").await?;
        relay.host.reply_with(|_| Some("at last".into()));
        relay.host.end(&relay.target, end);
        relay.relay(&["wait", &id]).await?.exits(if sends == 2 { 0 } else { 1 })?;
        assert_eq!(relay.host.sent().iter().filter(|text| **text == id).count(), sends, "{id}");
    }
    Ok(())
}

#[tokio::test]
async fn adopt_prints_the_reply_to_someone_elses_message() -> Result<()> {
    let relay = Bound::start().await?;
    for answer in ["older", "newer"] {
        relay.host.say(&relay.target, "theirs");
        relay.host.finish(&relay.target, answer);
    }
    let read = relay.json(&["read", "a"]).await?;
    let after = read["messages"][1]["id"].as_str().unwrap();
    let adopt = ["adopt", "a", "theirs", "--id", "x", "--after", after, "--acknowledged"];
    assert_eq!(printed(&relay, &[&adopt[..], &["--resends-used", "1"]].concat()).await?, "newer");
    let attempt = &relay.json(&["show", "x"]).await?["transport_evidence"]["attempts"][0];
    assert_eq!((&attempt["adopted"], &attempt["outcome"]), (&json!(true), &json!("acknowledged")));

    relay.host.edit(&relay.target, |turns| turns[0].messages[0].client_id = "c-1".into());
    assert_eq!(printed(&relay, &["adopt", "a", "theirs", "--client-id", "c-1"]).await?, "older");
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}

#[tokio::test]
async fn list_filters_and_says_when_there_is_more() -> Result<()> {
    let relay = Bound::start().await?;
    assert_eq!(printed(&relay, &["list"]).await?, "No exchanges.\n");
    relay.bind("b", &relay.host.conversation()).await?;
    relay.json(&["ask", "a", "one", "--id", "1", "--annotate", "job=7"]).await?;
    relay.json(&["ask", "b", "two", "--id", "2"]).await?;
    relay.host.reply_manually();
    assert_eq!(printed(&relay, &["ask", "a", "three", "--id", "3", "--no-wait"]).await?, "3\n");
    relay.reaches("3", "state", "awaiting").await?;

    for (flags, ids, more) in [
        (&[][..], "321", false),
        (&["--binding", "a"], "31", false),
        (&["--state", "completed,failed"], "21", false),
        (&["--unfinished"], "3", false),
        (&["--annotation", "job=7"], "1", false),
        (&["--limit", "2"], "32", true),
    ] {
        let listed = relay.json(&[&["list"], flags].concat()).await?;
        let found = listed["exchanges"].as_array().unwrap().iter();
        let found: String = found.filter_map(|exchange| exchange["exchange_id"].as_str()).collect();
        assert_eq!((&*found, &listed["more"]), (ids, &json!(more)), "{flags:?}");
    }
    let run = relay.relay(&["list", "--limit", "1"]).await?.ok()?;
    let row: Vec<_> = run.stdout.lines().nth(1).unwrap().split_whitespace().take(3).collect();
    assert_eq!(row, ["3", "a", "awaiting"]);
    says(&run.stdout, "(delivered; ");
    says(&run.stderr, "--limit shows more");
    Ok(())
}

#[tokio::test]
async fn show_gives_the_next_check_and_inspect_makes_it_now() -> Result<()> {
    let relay = Bound::start_with("test", |_, host| host.route.gets_events = false).await?;
    relay.host.reply_manually();
    relay.json(&["ask", "a", "slow", "--id", "x", "--no-wait"]).await?;
    let waiting = &relay.reaches("x", "state", "awaiting").await?["waiting"];
    assert_eq!(waiting["activity"], "generating");
    says(&printed(&relay, &["show", "x"]).await?, "no earlier reply to judge by");
    relay.host.finish(&relay.target, "done");
    assert_eq!(relay.json(&["inspect", "x"]).await?["remote_assistant_text"], "done");
    Ok(())
}
