//! Orders of rows that the real program writes only in a race, and names that it does not write yet.

use relay_opencode::v2::Row;
use relay_proto::carrier::{ItemClass, Turn, TurnEnd};
use serde_json::{Value, json};

use super::{read::describe_all, turns, verdict::Standing};

fn ours(after: &str) -> Value {
    let mark = json!({"sender": "s", "place": {"row": after, "boundary": ""}});
    json!({"type": "user", "id": "msg_relay_1", "text": "ours", "metadata": {"relay": mark}})
}

fn user(text: &str) -> Value {
    json!({"type": "user", "id": text, "text": text})
}

fn step(text: &str, finish: &str) -> Value {
    let mut content = vec![json!({"type": "text", "text": text})];
    content.extend(
        (finish == "tool-calls").then(|| json!({"type": "tool", "state": {"status": "completed"}})),
    );
    json!({"type": "assistant", "id": text, "content": content, "finish": finish, "time": {"completed": 1}})
}

fn synthetic(metadata: &Value) -> Value {
    json!({"type": "synthetic", "id": "synthetic", "text": "synthetic", "metadata": metadata})
}

fn idle(outcome: &str) -> Value {
    json!({"type": "idle", "id": "idle", "outcome": outcome})
}

fn read(rows: &[Value], standing: Standing) -> Vec<Turn> {
    let rows: Vec<Row> = serde_json::from_str(&json!(rows).to_string()).unwrap();
    describe_all(&turns::split(&rows), standing)
}

fn ids(turns: &[Turn]) -> Vec<String> {
    let ids = |turn: &Turn| turn.messages.iter().map(|it| it.text.clone()).collect::<Vec<_>>();
    turns.iter().map(|turn| ids(turn).join(" ")).collect()
}

#[test]
fn a_prompt_joins_a_turn_only_if_the_model_still_owed_it_a_step() {
    let (call, answer) = (|| step("call", "tool-calls"), || step("answer", "stop"));
    for (rows, expected) in [
        (vec![user("theirs"), answer(), ours("")], vec!["theirs answer", "ours"]),
        (vec![user("theirs"), ours("")], vec!["theirs ours"]),
        (vec![ours(""), call(), user("theirs")], vec!["ours call theirs"]),
        (vec![user("theirs"), call(), ours("")], vec!["theirs call ours"]),
        // Relay had found the session idle there, so that turn had died.
        (vec![user("theirs"), call(), ours("call")], vec!["theirs call", "ours"]),
        (
            vec![user("theirs"), call(), synthetic(&json!({})), ours("call")],
            vec!["theirs call synthetic ours"],
        ),
        (
            vec![ours(""), answer(), synthetic(&json!({"notice": "restart"}))],
            vec!["ours answer", "synthetic"],
        ),
    ] {
        assert_eq!(ids(&read(&rows, Standing::Last)), expected);
    }
}

#[test]
fn only_a_step_that_stopped_is_an_answer_and_only_a_recorded_end_is_an_end() {
    use {Standing::*, TurnEnd::*};
    for (rows, standing, end) in [
        (vec![idle("succeeded")], Last, Failed),
        (vec![step("a", "tool-calls"), idle("succeeded")], Last, Failed),
        (vec![step("a", "unknown"), idle("succeeded")], Last, Failed),
        (vec![step("a", "length"), idle("succeeded")], Last, Truncated),
        (vec![step("a", "error"), idle("interrupted"), idle("succeeded")], Last, Interrupted),
        (vec![step("a", "stop")], Last, Unspecified),
        (vec![step("a", "stop")], Abandoned, Completed),
        (vec![step("a", "tool-calls")], Abandoned, Unspecified),
        (vec![step("a", "tool-calls")], Past, Crashed),
        (vec![step("a", "error"), idle("suspended")], Past, Unspecified),
    ] {
        let rows = [vec![ours("")], rows].concat();
        assert_eq!(read(&rows, standing)[0].end(), end, "{rows:?}");
    }
}

#[test]
fn what_is_not_known_to_be_the_models_own_is_listed() {
    let with = |mut step: Value, pointer: &str, value: Value| {
        *step.pointer_mut(pointer).unwrap() = value;
        step
    };
    let job = |id| json!({"source": "shell", "shellID": id});
    let call =
        || with(step("a", "tool-calls"), "/content/1/state", json!({"metadata": job("mine")}));
    for (row, expected) in [
        (json!({"type": "voice", "id": "v"}), Some(ItemClass::Unspecified)),
        (with(step("b", "stop"), "/content/0/type", "audio".into()), Some(ItemClass::Unspecified)),
        (step("b", "paused"), Some(ItemClass::Unspecified)),
        (synthetic(&json!({"source": 7})), Some(ItemClass::Input)),
        (synthetic(&job("earlier")), Some(ItemClass::Input)),
        (synthetic(&job("mine")), None),
        (synthetic(&json!({"instruction": {"paths": []}})), None),
    ] {
        let turns = read(&[ours(""), call(), row.clone()], Standing::Last);
        assert_eq!(turns[0].other_items.first().map(|item| item.class()), expected, "{row}");
    }
}
