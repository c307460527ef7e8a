//! `relay loop status`, from the loops' own files.

use relay_kit::{
    Failure, Outcome, Output, Reason,
    render::{Fields, word},
};
use relay_service::Home;
use serde_json::{Map, Value, json};

use crate::{
    folder::{Folder, Text},
    lock::Holder,
    state::{State, Step},
};

pub fn show(home: &Home, advisor: Option<&str>, out: &Output) -> Outcome {
    let mut loops = Vec::new();
    for folder in Folder::all(home)? {
        if let Some(state) = folder.load()?.filter(|it| advisor.is_none_or(|a| a == it.advisor)) {
            let pid = Holder::of(home, &state.conversation).map(|holder| holder.pid);
            loops.push((state, folder, pid));
        }
    }
    if let Some(advisor) = advisor.filter(|_| loops.is_empty()) {
        let detail = format!("no loop has run on `{advisor}`");
        let remedy = "`relay loop status` lists them all.";
        return Err(Failure::new(Reason::LoopNotFound, detail, remedy));
    }
    loops.sort_by_key(|(state, ..)| (state.advisor.clone(), state.conversation.clone()));
    let all: Vec<_> = loops.iter().map(|(state, folder, pid)| json(state, folder, *pid)).collect();
    out.result(json!({ "loops": all }), || {
        let all: Vec<_> =
            loops.iter().map(|(state, folder, pid)| text(state, folder, *pid)).collect();
        if all.is_empty() { "No loop has run.".to_owned() } else { all.join("\n") }
    })
}

/// `pid` is that of the loop's process, if it is running.
pub fn json(state: &State, folder: &Folder, pid: Option<u32>) -> Map<String, Value> {
    let handover = Some(folder.path(Text::Handover)).filter(|path| path.exists());
    let fields = [
        ("loop_id", json!(state.id)),
        ("advisor", json!(state.advisor)),
        ("conversation", json!(state.conversation)),
        ("dir", json!(state.dir)),
        ("session", json!(state.session)),
        ("worker", json!(state.worker())),
        ("running", json!(pid.is_some())),
        ("pid", json!(pid)),
        ("stopped", json!(pid.is_none().then(|| stopped(state)))),
        ("round", json!(state.round)),
        ("step", json!(state.step)),
        ("exchange_id", json!(state.exchange_id())),
        ("instruction_sha256", json!(state.consumed.as_ref().map(|it| &it.sha256))),
        ("handover_path", json!(handover.map(|path| path.display().to_string()))),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn text(state: &State, folder: &Folder, pid: Option<u32>) -> String {
    let running = pid.map(|pid| format!("running (pid {pid})"));
    let process = running.unwrap_or_else(|| format!("stopped ({})", stopped(state)));
    let round = match state.step {
        Step::Listening => format!("{} done", state.round),
        step => format!("{}, {}", state.round, word(step)),
    };
    let owed =
        matches!(state.step, Step::Opening | Step::Posting).then(|| folder.path(Text::Handover));
    Fields::default()
        .add("advisor", format!("{} ({})", state.advisor, state.conversation))
        .add("loop", process)
        .add("folder", &state.dir)
        .add("worker", state.worker().unwrap_or_default())
        .add("round", round)
        .add("exchange", state.exchange_id().unwrap_or_default())
        .add("consumed", state.consumed.as_ref().map_or("", |it| &it.sha256))
        .add("handover", owed.map(|path| path.display().to_string()).unwrap_or_default())
        .finish()
}

fn stopped(state: &State) -> &str {
    state.stopped.as_deref().unwrap_or("killed")
}
