//! Backup and restore, the check of the whole store, pruning, and the journals' bound.

use std::{fs, path::Path};

use anyhow::Result;
use relay_proto::carrier::{DescribeRequest, ReleaseRequest};
use relay_tests::{Bound, Service, Stack, conformance::attempt, request, says, wait_until};
use serde_json::{Value, json};

use crate::support::{SHORT_GRACE, files, holds, text};

/// Loses the coordinator's home and store, and starts anew from the file `backup`.
async fn restore(rig: &mut Bound) -> Result<Value> {
    rig.stack.kill(Service::All)?;
    rig.stack.lose_home_and_store()?;
    let restored = rig.stack.json(&["restore", "backup"]).await?;
    rig.stack.up().await?;
    Ok(restored)
}

#[tokio::test]
async fn a_restore_keeps_what_was_finished_and_only_looks_for_the_rest() -> Result<()> {
    let mut rig = Bound::start_with_env(&[SHORT_GRACE]).await?;
    let secret = rig.caller("ci", &["--send", "a"]).await?;
    let done = rig.stack.json(&["ask", "a", "done", "--id", "done"]).await?;
    rig.host.reply_manually();
    for id in ["running", "sent-since", "never-sent"] {
        rig.begin(id).await?;
    }
    rig.reaches("running", "state", "awaiting").await?;
    rig.stack.json(&["backup", "backup"]).await?;
    rig.host.finish(&rig.target, "first");
    rig.reaches("sent-since", "state", "awaiting").await?;

    let restored = restore(&mut rig).await?;
    assert_eq!([&restored["exchanges"], &restored["unfinished"]], [4, 3]);
    rig.host.finish(&rig.target, "second");
    rig.reaches("running", "remote_assistant_text", "first").await?;
    let found = rig.reaches("sent-since", "remote_assistant_text", "second").await?;
    assert_eq!(found["transport_evidence"]["attempts"][0]["adopted"], true);
    assert_eq!(rig.reaches("never-sent", "state", "uncertain").await?["delivery"], "unknown");
    rig.stack.json(&["cancel", "never-sent"]).await?;

    let again = rig.stack.json(&["ask", "a", "done", "--id", "done"]).await?;
    assert_eq!(again["receipt_sha256"], done["receipt_sha256"]);
    assert!(text(&again["receipt_path"])?.contains("/restored/"));
    assert_eq!(rig.stack.json(&["verify", "--all"]).await?["checked"], 4);
    rig.host.reply_with(|_| Some("third".into()));
    rig.run_as(&secret, &["ask", "a", "new"]).await?.ok()?;
    assert_eq!(rig.host.sent(), ["done", "running", "sent-since", "new"]);
    Ok(())
}

#[tokio::test]
async fn a_restore_names_the_tokens_and_grants_that_it_brings_back() -> Result<()> {
    let mut rig = Bound::start().await?;
    let secret = rig.caller("ci", &["--send", "a"]).await?;
    rig.stack.json(&["bind", "read-only", &rig.host.conversation()]).await?;
    rig.stack.json(&["backup", "backup"]).await?;
    rig.stack.json(&["token", "revoke", "ci"]).await?;

    let restored = restore(&mut rig).await?;
    let (revoke, withdraw) = ("relay token revoke ci", &*format!("relay bind a {}", rig.target));
    assert_eq!(restored["tokens"], json!([{ "name": "ci", "revoke": revoke }]));
    let grant = json!({ "binding": "a", "target": rig.target, "revoke": withdraw });
    assert_eq!(restored["send_grants"], json!([grant]));
    for (command, reason) in [(withdraw, "send_not_granted"), (revoke, "unauthenticated")] {
        rig.stack.json(&command.split(' ').skip(1).collect::<Vec<_>>()).await?;
        assert_eq!(rig.run_as(&secret, &["ask", "a", "hi"]).await?.json()?["reason"], reason);
    }

    let backup = rig.stack.dir().join("backup");
    let printed = Stack::new()?.relay(&["restore", &backup.to_string_lossy()]).await?.ok()?.stdout;
    says(&printed, &format!("\n  the token ci: {revoke}\n  sending to a: {withdraw}\n"));
    Ok(())
}

#[tokio::test]
async fn an_id_newer_than_the_backup_is_looked_up_at_its_host() -> Result<()> {
    let mut rig = Bound::start().await?;
    rig.stack.json(&["backup", "backup"]).await?;
    let other = rig.host.conversation();
    rig.stack.bind("newer", &other).await?;
    let asks: [&[&str]; 3] = [
        &["ask", "a", "pinned", "--id", "pinned", "--after", ""],
        &["ask", "a", "plain", "--id", "plain"],
        &["ask", "newer", "elsewhere", "--id", "elsewhere"],
    ];
    for ask in asks {
        rig.stack.json(ask).await?;
    }
    let steer = ["steer", "a", "left", "--key", "k"];
    rig.host.reply_manually();
    rig.host.say(&rig.target, "someone's work");
    rig.stack.json(&steer).await?;
    rig.host.finish(&rig.target, "done");
    rig.begin("running").await?;
    rig.reaches("running", "state", "awaiting").await?;

    restore(&mut rig).await?;
    rig.stack.bind("newer", &other).await?;
    rig.begin("running").await?;
    assert_ne!(rig.stack.json(&["cancel", "running"]).await?["delivery"], "not_sent");
    for ask in asks {
        let again = rig.stack.json(ask).await?;
        assert_eq!(again["remote_assistant_text"], format!("re: {}", ask[2]));
        assert_eq!(again["transport_evidence"]["match_grade"], "client_id");
    }
    assert_eq!(rig.stack.json(&steer).await?["reason"], "steer_seen");
    assert_eq!(rig.host.sent(), ["pinned", "plain", "elsewhere", "left", "running"]);
    assert_eq!(rig.host.submits(), 5);
    Ok(())
}

#[tokio::test]
async fn where_no_ids_are_stored_the_text_since_the_backup_is_held_in_doubt() -> Result<()> {
    let rig = Bound::prepare(&[]).await?;
    rig.host.set(|switches| switches.route.stores_attempt_id = false);
    let mut rig = rig.launch().await?;
    rig.stack.json(&["ask", "a", "older"]).await?;
    rig.stack.json(&["backup", "backup"]).await?;
    let newer = ["--json", "ask", "a", "newer", "--id", "newer"];
    rig.stack.relay(&newer).await?.ok()?;

    restore(&mut rig).await?;
    for text in ["older", "since", "since"] {
        rig.stack.json(&["ask", "a", text]).await?;
    }
    rig.stack.restart(Service::All).await?;
    let held = rig.stack.relay(&newer).await?.exits(4)?.json()?;
    assert_eq!([&held["reason"], &held["delivery"]], ["restored", "unknown"]);
    assert_eq!(rig.stack.json(&["cancel", "newer"]).await?["delivery"], "unknown");
    assert_eq!(rig.host.sent(), ["older", "newer", "older", "since", "since"]);
    Ok(())
}

#[tokio::test]
async fn a_backup_taken_under_load_is_whole() -> Result<()> {
    let mut rig = Bound::start().await?;
    let client = rig.stack.client().await?;
    let (host, stack) = (&rig.host, &rig.stack);
    let load = async {
        for number in 0.. {
            client.ask("a", &format!("x{number}"), "load").await?;
        }
        anyhow::Ok(())
    };
    let backup = async {
        wait_until("some exchanges", async || host.submits() > 3).await?;
        stack.json(&["backup", "backup"]).await
    };
    tokio::select! {
        failed = load => failed?,
        done = backup => drop(done?),
    }
    let restored = restore(&mut rig).await?;
    assert!(restored["exchanges"].as_u64() > Some(3));
    assert_eq!(rig.stack.json(&["verify", "--all"]).await?["checked"], restored["exchanges"]);
    Ok(())
}

#[tokio::test]
async fn a_restore_takes_only_a_whole_backup_and_overwrites_nothing() -> Result<()> {
    let mut rig = Bound::start().await?;
    rig.stack.json(&["ask", "a", "hello"]).await?;
    rig.stack.json(&["backup", "backup"]).await?;
    let reason = async |rig: &Bound, args: [&str; 2]| {
        let run = rig.stack.relay(&[args[0], args[1], "--json"]).await?;
        anyhow::Ok(run.exits(1)?.json()?["reason"].take())
    };
    assert_eq!(reason(&rig, ["backup", "backup"]).await?, "file_exists");
    assert_eq!(reason(&rig, ["restore", "backup"]).await?, "home_in_use");
    rig.stack.kill(Service::All)?;
    assert_eq!(reason(&rig, ["restore", "backup"]).await?, "store_exists");

    let (dir, whole) = (rig.stack.dir().to_owned(), rig.stack.dir().join("backup"));
    rig.stack.lose_home_and_store()?;
    let whole = fs::read_to_string(whole)?;
    let without_end = &whole[..=whole.trim_end().rfind('\n').unwrap()];
    for broken in ["", &whole[..whole.len() / 2], without_end, &whole.replace("hello", "jello")] {
        fs::write(dir.join("broken"), broken)?;
        assert_eq!(reason(&rig, ["restore", "broken"]).await?, "bad_backup");
    }
    for unreadable in ["missing", "home"] {
        assert_eq!(reason(&rig, ["restore", unreadable]).await?, "bad_backup");
    }
    assert_eq!(rig.stack.json(&["restore", "backup"]).await?["exchanges"], 1);
    Ok(())
}

#[tokio::test]
async fn verify_all_names_each_file_that_was_changed_or_stays_lost() -> Result<()> {
    let rig = Bound::start().await?;
    let client = rig.stack.client().await?;
    let (changed, lost) =
        (client.ask("a", "changed", "1").await?, client.ask("a", "lost", "2").await?);
    client.ask("a", "sound", "3").await?;
    assert_eq!(rig.stack.json(&["verify", "--all"]).await?["checked"], 3);

    let receipt = fs::read(lost.receipt_path())?;
    for path in [changed.response_path(), lost.receipt_path()] {
        fs::remove_file(path)?;
    }
    fs::write(changed.response_path(), "re: 0")?;
    let report = rig.stack.relay(&["verify", "--all", "--json"]).await?.exits(1)?.json()?;
    let mut expected = vec![("changed", changed.response_path())];
    if rig.stack.database().is_some() {
        // Any of its coordinators may lack a file, so one that is missing is written again.
        assert_eq!(fs::read(lost.receipt_path())?, receipt);
    } else {
        expected.insert(0, ("lost", lost.receipt_path()));
    }
    assert_eq!([&report["checked"], &report["failed"]], [3, expected.len()]);
    for (index, (id, path)) in expected.into_iter().enumerate() {
        assert_eq!(report["problems"][index]["exchange_id"], id);
        assert!(text(&report["problems"][index]["detail"])?.contains(path), "{report}");
    }
    Ok(())
}

#[tokio::test]
async fn prune_deletes_finished_content_and_keeps_the_id_spent() -> Result<()> {
    let mut rig = Bound::start().await?;
    let ask = ["ask", "a", "quince jelly", "--id", "old", "--annotate", "fruit=quince"];
    let old = rig.stack.json(&ask).await?;
    rig.host.reply_manually();
    rig.begin("open").await?;
    let open = rig.reaches("open", "state", "awaiting").await?;
    assert_eq!(rig.stack.json(&["prune", "--older-than", "1h"]).await?["pruned"], 0);
    assert_eq!(rig.stack.json(&["prune", "--older-than", "0s"]).await?["pruned"], 1);
    assert!(!Path::new(text(&old["receipt_path"])?).exists());
    assert!(Path::new(text(&open["request_path"])?).exists());

    rig.stack.restart(Service::All).await?;
    rig.stack.json(&["backup", "backup"]).await?;
    restore(&mut rig).await?;
    let mut kept = files(rig.stack.dir())?;
    // The old store's freed pages are reused, not wiped.
    kept.retain(|file| !file.ends_with("home/store.redb"));
    assert_eq!(kept.iter().find(|file| holds(file, "quince")), None);

    let again = rig.stack.relay(&[&ask[..], &["--json"]].concat()).await?.exits(1)?.json()?;
    assert_eq!([&again["reason"], &again["state"]], ["pruned", "completed"]);
    assert_eq!(again["receipt_sha256"], old["receipt_sha256"]);
    let other_bytes = rig.stack.client().await?.start(request("a", "old")).await;
    assert_eq!(other_bytes.unwrap_err().reason(), "id_conflict");
    assert_eq!(rig.stack.json(&["verify", "--all"]).await?["checked"], 1);
    assert_eq!(rig.host.sent(), ["quince jelly", "open"]);
    Ok(())
}

#[tokio::test]
async fn an_attempt_that_a_bounded_journal_has_forgotten_is_no_proof() -> Result<()> {
    let mut rig = Bound::start_with_env(&[SHORT_GRACE, ("RELAY_JOURNAL_CAPACITY", "3")]).await?;
    rig.host.set(|switches| (switches.stall_after_send, switches.lose_message) = (true, true));
    rig.begin("forgotten").await?;
    wait_until("the send", async || rig.host.sent().len() == 1).await?;
    rig.stack.kill(Service::All)?;
    rig.host.set(|switches| (switches.stall_after_send, switches.lose_message) = (false, false));

    let mut carrier = rig.stack.carrier("test")?.client()?;
    for _ in 0..3 {
        let journal_seen = carrier.describe(DescribeRequest::default()).await?.into_inner().journal;
        let target = rig.target.clone();
        let attempt_id = attempt(&target, "other", "", Default::default()).attempt_id;
        carrier
            .release(ReleaseRequest { target, attempt_id, journal_seen, keep_hold: true })
            .await?;
    }

    rig.stack.up().await?;
    let doubted = rig.reaches("forgotten", "state", "uncertain").await?;
    let attempt = &doubted["transport_evidence"]["attempts"][0];
    assert_eq!([&attempt["outcome"], &attempt["reason"]], ["unknown", "journal_lost"]);
    assert_eq!(rig.stack.json(&["cancel", "forgotten"]).await?["delivery"], "unknown");
    assert_eq!(rig.host.submits(), 1);
    Ok(())
}
