//! Everything that Codex's own schema says a turn can hold is classed, and its version is noted.

use std::fs;

use relay_proto::carrier::ItemClass;
use relay_tests::codex::{Codex, Home, Tap};
use serde_json::{Value, json};

use super::*;

async fn definitions(home: &Home) -> Result<Value> {
    let folder = home.workspace();
    let mut generate = home.command();
    generate.args(["app-server", "generate-json-schema", "--experimental", "--out"]).arg(&folder);
    ensure!(generate.output().await?.status.success(), "Codex wrote no schema");
    let schema = fs::read(folder.join("codex_app_server_protocol.v2.schemas.json"))?;
    Ok(serde_json::from_slice::<Value>(&schema)?["definitions"].take())
}

/// The names of a definition's variants: strings, values of `type`, or an object's only key.
fn names(definition: &Value) -> Vec<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let variants = [list(&definition["oneOf"]), list(&definition["anyOf"])].concat();
    if !variants.is_empty() && definition["properties"]["type"].is_null() {
        return variants.iter().flat_map(names).collect();
    }
    let spellings =
        [&definition["enum"], &definition["properties"]["type"]["enum"], &definition["required"]];
    let found = spellings.into_iter().map(list).find(|names| !names.is_empty()).unwrap_or_default();
    found.iter().filter_map(Value::as_str).map(String::from).collect()
}

#[tokio::test]
async fn every_item_phase_end_and_error_in_the_schema_is_classed() -> Result<()> {
    const NEW: &str = "somethingNew";
    let codex = Codex::start().await?;
    let definitions = definitions(&codex.home).await?;
    // Each list ends with a made-up name, which must be the only one that is not recognised.
    let listed = |name: &str| {
        let listed = names(&definitions[name]);
        assert!(!listed.is_empty(), "the schema has no {name}");
        listed.into_iter().chain([NEW.to_owned()])
    };
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &codex.client.thread().await?)?;
    let read_with = async |fields: Value| {
        tap.rewrite_turns(move |turn| {
            for (name, value) in fields.as_object().into_iter().flatten() {
                turn[name] = value.clone();
            }
        });
        probe.peek().await.turns.pop().context("no turn")
    };

    for (definition, kind, field) in [
        ("ThreadItem", "", "type"),
        ("MessagePhase", "agentMessage", "phase"),
        ("AgentMessageDelivery", "agentMessage", "delivery"),
        ("CommandExecutionSource", "commandExecution", "source"),
    ] {
        for name in listed(definition) {
            let mut item =
                json!({"type": kind, "id": "i", "text": "x", "review": "x", "content": []});
            item[field] = name.as_str().into();
            let turn = read_with(json!({"items": [item]})).await?;
            let is_known = turn.other_items.iter().all(|item| item.class() == ItemClass::Input);
            assert_eq!(is_known, name != NEW, "{definition} {name}");
        }
    }
    for status in listed("TurnStatus") {
        let has_ended = read_with(json!({"status": status})).await?.end() != TurnEnd::Unspecified;
        assert_eq!(has_ended, status != NEW && status != "inProgress", "{status}");
    }
    let mut passing = Vec::new();
    for name in listed("CodexErrorInfo") {
        let error = json!({"message": "x", "codexErrorInfo": name});
        let turn = read_with(json!({"status": "failed", "error": error})).await?;
        let is_unknown = turn.failure.context("no failure")?.detail.contains("does not know");
        assert_eq!(is_unknown, name == NEW, "{name}");
        passing.extend(turn.failure_is_passing.then_some(name));
    }
    passing.sort();
    let expected = [
        "httpConnectionFailed",
        "internalServerError",
        "responseStreamConnectionFailed",
        "responseStreamDisconnected",
        "serverOverloaded",
    ];
    assert_eq!(passing, expected);
    Ok(())
}

#[tokio::test]
async fn a_version_that_is_untested_or_cannot_work_is_named() -> Result<()> {
    let codex = Codex::start().await?;
    let (tap, thread) = (Tap::start(&codex.server.url).await?, codex.client.thread().await?);
    assert_eq!(Probe::new(&tap.url, &thread)?.peek().await.host_warning, "");

    tap.rewrite(|frame| {
        if let Some(agent) = frame.pointer_mut("/result/userAgent") {
            *agent = "relay/9.0.0 (Linux; x86_64) xterm/1 (relay; 1)".into();
        }
    });
    let probe = Probe::new(&tap.url, &thread)?;
    let seen = probe.peek().await;
    assert!(seen.host_warning.starts_with("Codex 9.0.0 is newer") && seen.obstacle.is_none());

    let refusal = codex.client.call("thread/turns/forgotten", json!({})).await.unwrap_err();
    let refusal: Value = refusal.to_string().split_once(": ").context("no error")?.1.parse()?;
    tap.rewrite(move |frame| {
        if frame["result"]["data"].is_array() {
            *frame = json!({"id": frame["id"], "error": refusal});
        }
    });
    assert_eq!(obstacle(&probe.peek().await), Some(ObstacleCode::UnsupportedVersion));
    tap.rewrite_turns(|turn| turn["items"] = "elsewhere".into());
    assert_eq!(obstacle(&probe.peek().await), Some(ObstacleCode::UnsupportedVersion));
    Ok(())
}
