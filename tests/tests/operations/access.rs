//! Several callers on one coordinator: tokens, rights and limits.

use std::{fs, time::Duration};

use anyhow::Result;
use relay_proto::{
    carrier::{DescribeRequest, carrier_service_client::CarrierServiceClient},
    time::span,
    v1::*,
};
use relay_tests::{Bound, PATIENCE, Service, Stack, request, wait_for};
use serde_json::{Value, json};
use tokio::time::timeout;
use tonic::Code;
use tonic_types::StatusExt;

use crate::support::{files, holds, text};

#[tokio::test]
async fn a_token_is_stored_hashed_and_lasts_until_it_is_revoked() -> Result<()> {
    let mut rig = Bound::start().await?;
    let secret = rig.caller("ci", &["--send", "a", "--read", "*"]).await?;
    let again = rig.stack.relay(&["token", "create", "ci", "--read", "a", "--json"]).await?;
    assert_eq!(again.exits(1)?.json()?["reason"], "token_exists");

    rig.stack.restart(Service::All).await?;
    let listed = rig.stack.json(&["token", "list"]).await?;
    let grants = json!([{"binding": "*", "right": "read"}, {"binding": "a", "right": "send"}]);
    assert_eq!(listed["tokens"][0]["name"], "ci");
    assert_eq!(listed["tokens"][0]["grants"], grants);
    let asked = rig.run_as(&secret, &["ask", "a", "hello"]).await?.ok()?.json()?;
    let receipt: Value = serde_json::from_slice(&fs::read(text(&asked["receipt_path"])?)?)?;
    assert_eq!(receipt["caller"], "ci");

    rig.stack.json(&["backup", "backup"]).await?;
    let all = files(rig.stack.dir())?;
    if let Some(database) = rig.stack.database() {
        let rows =
            database.sql("SELECT name, secret, encode(body, 'escape') FROM relay.callers")?;
        assert!(rows.contains("\"ci\"") && !rows.contains(&secret), "{rows}");
    } else {
        assert!(all.iter().any(|file| file.ends_with("store.redb") && holds(file, "\"ci\"")));
    }
    assert_eq!(all.iter().find(|file| holds(file, &secret)), None);

    rig.stack.json(&["token", "revoke", "ci"]).await?;
    assert_eq!(rig.refusal(&secret, &["bindings"]).await?, "unauthenticated");
    rig.stack.restart(Service::All).await?;
    assert_eq!(rig.refusal(&secret, &["bindings"]).await?, "unauthenticated");

    // The name owns the ids, so a replaced token does not send them again.
    let next = rig.caller("ci", &["--send", "a"]).await?;
    rig.run_as(&next, &["ask", "a", "hello", "--id", text(&asked["exchange_id"])?]).await?.ok()?;
    assert_eq!(rig.host.sent(), ["hello"]);
    Ok(())
}

#[tokio::test]
async fn revoking_ends_open_streams_and_waits_but_not_the_exchange() -> Result<()> {
    let rig = Bound::start().await?;
    rig.host.reply_manually();
    let mut api = rig.stack.api(&rig.caller("ci", &["--send", "a"]).await?.try_into().unwrap())?;
    api.start_exchange(request("a", "one")).await?;
    let watch = WatchExchangeRequest { exchange_id: "one".into(), ..Default::default() };
    let mut changes = api.watch_exchange(watch).await?.into_inner();
    let (exchange_id, long) = ("one".into(), Some(span(PATIENCE * 2)));
    let wait = WaitExchangeRequest { exchange_id, timeout: long, ..Default::default() };
    let waiting = tokio::spawn(async move { api.wait_exchange(wait).await });
    while changes.message().await?.unwrap().exchange.unwrap().state() != ExchangeState::Awaiting {}

    rig.stack.json(&["token", "revoke", "ci"]).await?;
    let end = timeout(PATIENCE, async {
        while changes.message().await?.is_some() {}
        Ok::<_, tonic::Status>(())
    });
    assert_eq!(end.await?.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(timeout(PATIENCE, waiting).await??.unwrap_err().code(), Code::Unauthenticated);

    rig.host.finish(&rig.target, "late");
    let finished = rig.stack.json(&["wait", "one", "--caller", "ci"]).await?;
    assert_eq!(finished["remote_assistant_text"], "late");
    Ok(())
}

#[tokio::test]
async fn each_right_allows_what_it_names_and_no_more() -> Result<()> {
    let rig = Bound::start().await?;
    let (target, other) = (rig.target.as_str(), rig.host.conversation());
    rig.stack.bind("b", &other).await?;
    let mut callers = Vec::new();
    for (right, binding) in [("--read", "a"), ("--send", "a"), ("--admin", "a"), ("--admin", "*")] {
        callers.push(rig.caller(&format!("c{}", callers.len()), &[right, binding]).await?);
    }

    // Each command, and the first of those callers who may run it.
    let commands: [(&[&str], usize); 14] = [
        (&["read", "a"], 0),
        (&["lock", "diagnose", "a"], 0),
        (&["ask", "a", "hello"], 1),
        (&["bind", "a", target, "--allow-send"], 2),
        (&["unbind", "a"], 2),
        (&["bind", "a", &other, "--allow-send"], 3),
        (&["read", "b"], 3),
        (&["ask", "b", "elsewhere"], 3),
        (&["token", "create", "more", "--admin", "*"], 3),
        (&["token", "list"], 3),
        (&["token", "revoke", "more"], 3),
        (&["backup", "backup"], 3),
        (&["verify", "--all"], 3),
        (&["prune", "--older-than", "1d"], 3),
    ];
    for (command, first) in commands {
        if let Some(lesser) = first.checked_sub(1) {
            let reason = rig.refusal(&callers[lesser], command).await?;
            assert_eq!(reason, "permission_denied", "{command:?}");
        }
        rig.run_as(&callers[first], command).await?.ok()?;
    }
    assert_eq!(rig.host.sent(), ["hello", "elsewhere"]);

    let steer = rig.refusal(&callers[0], &["steer", "a", "left", "--key", "k"]).await?;
    let adopt = rig.refusal(&callers[0], &["adopt", "a", "never said"]).await?;
    assert_eq!([steer, adopt], ["permission_denied"; 2]);
    let seen = rig.run_as(&callers[0], &["bindings"]).await?.json()?;
    assert_eq!(seen["bindings"].as_array().unwrap().len(), 1);
    Ok(())
}

#[tokio::test]
async fn callers_neither_see_nor_collide_with_each_others_exchanges() -> Result<()> {
    let rig = Bound::start().await?;
    let ann = rig.caller("ann", &["--send", "a"]).await?;
    let bob = rig.caller("bob", &["--send", "a"]).await?;
    let admin = rig.caller("admin", &["--admin", "a"]).await?;
    for (secret, words) in [(&ann, "from ann"), (&bob, "from bob")] {
        let asked = rig.run_as(secret, &["ask", "a", words, "--id", "same"]).await?.ok()?;
        assert_eq!(asked.json()?["remote_assistant_text"], format!("re: {words}"));
    }

    rig.host.reply_manually();
    rig.run_as(&ann, &["ask", "a", "open", "--id", "open", "--no-wait"]).await?.ok()?;
    for command in ["show", "wait", "inspect", "cancel"] {
        let reason = rig.refusal(&bob, &[command, "open", "--caller", "ann"]).await?;
        assert_eq!(reason, "exchange_not_found", "{command}");
    }
    let mut api = rig.stack.api(&bob.clone().try_into().unwrap())?;
    let (exchange_id, caller) = ("same".to_owned(), "ann".to_owned());
    let watch = WatchExchangeRequest { exchange_id, caller, after_revision: 0 };
    assert_eq!(api.watch_exchange(watch.clone()).await.unwrap_err().code(), Code::NotFound);
    let evidence = GetEvidenceRequest { exchange_id: watch.exchange_id, caller: watch.caller };
    assert_eq!(api.get_evidence(evidence).await.unwrap_err().code(), Code::NotFound);
    for (secret, visible) in [(&bob, 1), (&admin, 3)] {
        let listed = rig.run_as(secret, &["list", "--all-callers"]).await?.json()?;
        assert_eq!(listed["exchanges"].as_array().unwrap().len(), visible);
    }

    let cancelled = rig.run_as(&admin, &["cancel", "open", "--caller", "ann"]).await?.ok()?;
    assert_eq!(cancelled.json()?["state"], "cancelled");
    Ok(())
}

#[tokio::test]
async fn a_caller_at_its_limit_is_told_when_to_retry_and_starves_nobody() -> Result<()> {
    let rig = Bound::start_with_env(&[("RELAY_CALLER_LIMIT", "2")]).await?;
    rig.host.say(&rig.target, "someone keeps the conversation busy");
    let mut busy =
        rig.stack.api(&rig.caller("busy", &["--send", "a"]).await?.try_into().unwrap())?;
    let other = rig.stack.client_as(&rig.caller("other", &["--send", "a"]).await?).await?;
    for id in ["one", "two", "two"] {
        busy.start_exchange(request("a", id)).await?;
    }
    let refusal = busy.start_exchange(request("a", "three")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_eq!(refusal.get_details_error_info().unwrap().reason, "CALLER_LIMIT");
    assert!(refusal.get_details_retry_info().unwrap().retry_delay > Some(Duration::ZERO));

    // Twice the limit and 100 more calls may be open.
    let watch = WatchExchangeRequest { exchange_id: "two".into(), ..Default::default() };
    let mut open = Vec::new();
    for _ in 0..104 {
        open.push(busy.watch_exchange(watch.clone()).await?);
    }
    let refusal = busy.watch_exchange(watch).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert!(refusal.get_details_retry_info().is_some());
    other.start(request("a", "mine")).await?;

    drop(open);
    rig.host.finish(&rig.target, "done");
    assert_eq!(other.wait("mine", Some(PATIENCE)).await?.state(), ExchangeState::Completed);
    assert_eq!(rig.host.sent(), ["one", "two", "mine"]);
    wait_for("room", async || Ok(busy.start_exchange(request("a", "three")).await.ok())).await?;
    Ok(())
}

#[tokio::test]
async fn carriers_obey_only_the_coordinators_token_and_it_opens_nothing_else() -> Result<()> {
    let mut stack = Stack::new()?;
    stack.serve_separately().await?;
    let (local, coordinators) = (stack.token()?, stack.carrier_token()?);
    let host_route = format!("http://{}", stack.address(7443));
    for url in [stack.url(Service::Native), stack.url(Service::Browser), host_route] {
        for (token, obeyed) in [(None, false), (Some(&local), false), (Some(&coordinators), true)] {
            let mut carrier = CarrierServiceClient::new(stack.channel(&url, token)?);
            let refusal =
                carrier.describe(DescribeRequest::default()).await.err().map(|it| it.code());
            assert_eq!(refusal, (!obeyed).then_some(Code::Unauthenticated), "{url}");
        }
    }
    let refusal = stack.api(&coordinators)?.list_bindings(ListBindingsRequest::default()).await;
    assert_eq!(refusal.unwrap_err().code(), Code::Unauthenticated);
    Ok(())
}
