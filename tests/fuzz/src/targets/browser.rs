//! What the page script answers. Each line is one step: a wait, a copy, a send, a change of tab, or
//! else a snapshot, in which fields that have their usual value are left out.

use std::time::Duration;

use anyhow::{Result, ensure};
use relay_carrier_browser::fuzz::Tab;
use relay_proto::carrier::{TextForm, Turn, TurnEnd};
use serde_json::{Value, json};

use crate::{Target, rows, turns};

pub const PAGE: Target = Target {
    name: "browser-page",
    seeds: || rows::seeds(include_str!("../../seeds/browser-page.jsonl")),
    check,
};

fn check(input: &[u8]) -> Result<bool> {
    let steps = rows::parse(input);
    let text = |step: &Value, key| step[key].as_str().map(String::from);
    let mut tab = Tab::new(steps.first().and_then(|step| text(step, "after")));
    let (mut said, mut shown, mut sights) = (Vec::new(), Vec::new(), 0);
    for step in &steps {
        if let Some(millis) = step["wait"].as_u64() {
            tab.wait(Duration::from_millis(millis.min(60_000)));
        } else if let Some(copy) = step.get("copy") {
            tab.copy(text(step, "copy"));
            said.extend(copy.as_str());
        } else if step.get("send_after").is_some() {
            tab.send_after(text(step, "send_after"));
        } else if step.get("change_tab").is_some() {
            tab.change();
        } else if let Some(exchanges) = step["exchanges"].as_array()
            && let Some(snapshot) = filled(step)
            && tab.show(&snapshot.to_string()).is_ok()
        {
            said.extend(rows::texts(exchanges, &["text"]));
            shown.extend(exchanges);
            sights += 1;
        }
        let [after, last] = tab.reports();
        for turn in after.turns.iter().chain(&last.turns) {
            turns::check_end(turn)?;
            let is_said = |text: &str| text.is_empty() || said.contains(&text);
            ensure!(turn.messages.iter().all(|it| is_said(&it.text)), "{turn:?} was made up");
        }
        for turn in after.turns.iter().filter(|turn| turn.end() == TurnEnd::Completed) {
            ensure!(was_shown_finished(turn, &shown), "{turn:?} was never shown finished");
        }
        let has_ended = last.turns.last().is_some_and(|turn| turn.end() != TurnEnd::Unspecified);
        ensure!(sights > 1 || !has_ended, "the newest turn is over after one sight of it");
    }
    Ok(!tab.reports()[1].turns.is_empty())
}

/// Whether the page once showed the turn's last message, with that text, in a turn that had ended well.
fn was_shown_finished(turn: &Turn, shown: &[&Value]) -> bool {
    let Some(last) = turn.messages.last() else { return true };
    let is_same = |message: &Value| {
        let field = |key| message[key].as_str().unwrap_or_default();
        let is_copied = last.form() == TextForm::Source || field("kind") != "answer";
        field("id") == last.id && (is_copied || field("text") == last.text)
    };
    shown.iter().any(|exchange| {
        let has_ended_well = exchange["finished"] == true
            && ["busy", "failed", "stopped"].iter().all(|key| exchange[key] != true);
        has_ended_well
            && exchange["messages"].as_array().and_then(|it| it.last()).is_some_and(is_same)
    })
}

fn filled(snapshot: &Value) -> Option<Value> {
    let page = json!({
        "location": "here", "loading": false, "prompt": "", "shows_start": true, "hides_end": false,
        "mode": "chat", "mode_evidence": "", "stop": false, "draft": false, "hidden": false,
        "frozen": false, "painting": true,
    });
    let turn = json!({
        "id": "", "messages": [], "finished": false, "busy": false, "failed": false,
        "failure_is_passing": false, "stopped": false, "watched": true, "ordinary": true,
        "unknown_label": false, "worked": false, "framed": false, "after_gap": false,
    });
    let message = json!({
        "id": "", "kind": "user", "provisional": false, "text": "", "embedded": false,
        "plain": false, "folded": false, "files": 0,
    });
    let fill = |given: &mut Value, usual: &Value| {
        let given = given.as_object_mut()?;
        for (key, value) in usual.as_object()? {
            given.entry(key).or_insert_with(|| value.clone());
        }
        Some(())
    };
    let mut snapshot = snapshot.clone();
    fill(&mut snapshot, &page)?;
    for exchange in snapshot["exchanges"].as_array_mut()? {
        fill(exchange, &turn)?;
        exchange["messages"].as_array_mut()?.iter_mut().try_for_each(|it| fill(it, &message))?;
    }
    Some(snapshot)
}
