//! What records add up to, for the cases that the real program cannot be brought to on demand.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc, time::Duration};

use relay_proto::carrier::{
    Activity, Boundary, ItemClass, Observation, Role, TurnEnd, observe_request::Window,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    inbox::{self, Posted, Status},
    launch::Grant,
    session::Session,
};

/// A closed session, whose records are added one by one.
struct Files {
    session: Session,
    lines: String,
    dir: TempDir,
}

impl Files {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        fs::create_dir_all(dir.path().join("projects/work")).unwrap();
        fs::create_dir(dir.path().join("sessions")).unwrap();
        let session = Session::new("s", dir.path(), dir.path(), Arc::default());
        Self { session, lines: String::new(), dir }
    }

    fn add(&mut self, uuid: &str, parent: &str, mut record: Value) -> &mut Self {
        (record["uuid"], record["parentUuid"]) = (uuid.into(), parent.into());
        self.line(record)
    }

    fn line(&mut self, record: impl ToString) -> &mut Self {
        self.lines += &(record.to_string() + "\n");
        fs::write(self.dir.path().join("projects/work/s.jsonl"), &self.lines).unwrap();
        self
    }

    /// Registers this process as one that has the session open.
    fn open(&mut self, fields: Value) -> &mut Self {
        let file = self.dir.path().join(format!("sessions/{}.json", std::process::id()));
        fs::write(file, with(json!({"sessionId": "s", "entrypoint": "cli"}), fields).to_string())
            .unwrap();
        self
    }

    fn after(&mut self, message_id: &str) -> Observation {
        self.session.look().unwrap();
        self.session.observation(&Window::After(Boundary { message_id: message_id.into() }))
    }

    fn flags(&mut self, options: &[(&str, &str)]) -> String {
        self.session.look().unwrap();
        let options: BTreeMap<_, _> = options.iter().map(|&(k, v)| (k.into(), v.into())).collect();
        let launch = &self.session.transcript.launch;
        launch.flags(&launch.rights(&Grant::of(&options).unwrap())).join(" ")
    }
}

fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

fn asks(text: &str) -> Value {
    json!({"type": "user", "promptSource": "typed", "entrypoint": "cli", "message": {"content": text}})
}

fn says(text: &str, stop: &str) -> Value {
    let content = [json!({"type": "text", "text": text})];
    json!({"type": "assistant", "message": {"id": text, "content": content, "stop_reason": stop}})
}

fn ends() -> Value {
    json!({"type": "system", "subtype": "turn_duration"})
}

fn answers(seen: &Observation) -> Vec<&str> {
    let messages = seen.turns.iter().flat_map(|turn| &turn.messages);
    let parts = messages.filter(|it| it.role() == Role::Assistant && !it.commentary);
    parts.map(|message| message.text.as_str()).collect()
}

#[test]
fn a_fork_is_read_by_parents_and_follows_the_process_that_left_last() {
    let mut files = Files::new();
    files.add("q", "", asks("Q")).add("a", "q", says("A", "end_turn")).add("e", "a", ends());
    files.add("q1", "e", asks("One")).add("q2", "e", asks("Two"));
    files.add("a1", "q1", says("For one", "end_turn")).add("a2", "q2", says("For two", "end_turn"));
    assert_eq!(answers(&files.after("a")), ["For two"]);
    files.line(json!({"type": "last-prompt", "leafUuid": "a1"}));
    assert_eq!(answers(&files.after("a")), ["For one"]);
    assert!(!files.after("unknown").boundary_seen);
}

#[test]
fn idle_is_no_end_until_the_last_records_have_had_time_to_come() {
    let mut files = Files::new();
    let now = crate::private::unix_millis(std::time::SystemTime::now());
    files.add("q", "", asks("Q")).add("a", "q", says("A", "end_turn"));
    for status in ["busy", "idle"] {
        let seen = files.open(json!({"status": status, "statusUpdatedAt": now + 60_000})).after("");
        assert_eq!(
            (seen.activity(), seen.turns[0].end()),
            (Activity::Generating, TurnEnd::Unspecified)
        );
    }
    assert_eq!(files.open(json!({"status": "novel"})).after("").activity(), Activity::Unspecified);
    let seen = files.open(json!({"status": "idle", "statusUpdatedAt": now - 60_000})).after("");
    assert_eq!((seen.activity(), seen.turns[0].end()), (Activity::Idle, TurnEnd::Completed));

    // Idleness does not make a whole answer of one that states no end.
    files.add("q2", "a", asks("Q2")).add("a2", "q2", says("Ha", ""));
    assert_eq!(files.after("a").turns[1].end(), TurnEnd::Interrupted);
}

#[test]
fn idle_between_a_turn_and_a_queued_message_is_not_idle() {
    let now = crate::private::unix_millis(std::time::SystemTime::now());
    let steer = json!({"type": "queued_command", "prompt": "Steer"});
    for (has_joined, idle_since, activity) in [
        (false, now + 60_000, Activity::Generating),
        (false, now - 60_000, Activity::Idle),
        (true, now + 60_000, Activity::Idle),
    ] {
        let mut files = Files::new();
        files.add("q", "", asks("Q"));
        files.line(json!({"type": "queue-operation", "operation": "enqueue", "content": "Steer"}));
        if has_joined {
            files.add("s", "q", json!({"type": "attachment", "attachment": steer}));
        }
        files.add("a", "q", says("A", "end_turn")).add("e", "a", ends());
        files.open(json!({"status": "idle", "statusUpdatedAt": idle_since}));
        assert_eq!(files.after("").activity(), activity);
    }
}

#[test]
fn an_entry_counts_unless_its_process_is_known_to_be_gone() {
    let mut files = Files::new();
    files.add("q", "", asks("Q")).open(json!({"status": "busy", "procStart": "1"}));
    assert_eq!(files.after("").turns[0].end(), TurnEnd::Crashed);
    files.open(json!({"status": "idle", "procStart": "1", "pidDomain": "linux:elsewhere"}));
    assert!(files.after("").host_warning.contains("another container"));
    files.open(json!({"sessionId": ""}));
    assert!(files.session.look().unwrap_err().detail.contains("names no session"));
}

#[test]
fn what_could_be_text_or_input_and_is_not_recognised_is_reported() {
    let block =
        json!({"type": "assistant", "message": {"id": "A", "content": [{"type": "novel"}]}});
    for record in [
        block,
        json!({"type": "novel", "message": {}}),
        json!({"type": "attachment", "attachment": {"type": "novel", "origin": {}}}),
        with(says("Ab", ""), json!({"isAbortedMidStream": true})),
    ] {
        let mut files = Files::new();
        files.add("q", "", asks("Q")).add("x", "q", record).add("a", "x", says("A", "end_turn"));
        assert_eq!(files.after("").turns[0].other_items[0].class(), ItemClass::Unspecified);
    }
    let mut files = Files::new();
    files.add("q", "", asks("Q")).line(json!({"type": "novel"}));
    assert!(files.after("").turns[0].other_items.is_empty());
    assert_eq!(files.line("{torn").after("").turns[0].other_items[0].kind, "unreadable line");
}

#[test]
fn a_visit_that_the_registry_missed_shows_in_the_answer_that_it_made_up() {
    let mut filler = says("No response requested.", "stop_sequence");
    filler["message"]["model"] = "<synthetic>".into();
    let mut files = Files::new();
    files.add("q", "", asks("Q")).add("f", "q", filler).add("a", "q", says("A", "end_turn"));
    let seen = files.after("");
    assert_eq!(answers(&seen), ["A"]);
    assert!(seen.turns[0].notes[0].starts_with("Someone opened"));
}

#[test]
fn rights_that_the_transcript_does_not_show_are_the_narrower_ones() {
    let mut files = Files::new();
    files.add("q", "", with(asks("Q"), json!({"permissionMode": "novel"})));
    let reading = "--tools=Glob,Grep,Read --strict-mcp-config";
    assert_eq!(files.flags(&[]), format!("--permission-mode=default {reading}"));
    assert_eq!(
        files.flags(&[("tools", "all"), ("permission_mode", "auto")]),
        "--permission-mode=auto"
    );

    // The terminal's own record of a mode counts, and a headless run's copy of it does not.
    let mode = json!({"type": "permission-mode", "permissionMode": "auto"});
    let plans = with(asks("Plan."), json!({"permissionMode": "plan"}));
    files.add("p", "q", plans.clone()).line(&mode);
    assert!(files.flags(&[]).starts_with("--permission-mode=default"));
    files.add("h", "p", with(plans, json!({"entrypoint": "sdk-cli"}))).line(&mode);
    assert!(files.flags(&[]).starts_with("--permission-mode=plan"));
}

#[test]
fn only_the_servers_that_the_last_launch_had_are_allowed() {
    let mut files = Files::new();
    let attach = |attachment: Value| json!({"type": "attachment", "attachment": attachment});
    let tools = json!([{"name": "Read"}, {"name": "mcp__shown__a__b"}]);
    files.add("q", "", asks("Q"));
    files.add("s", "q", attach(json!({"type": "prompt_snapshot", "tools": tools})));
    let delta = json!({
        "type": "deferred_tools_delta",
        "addedNames": ["mcp__deferred__a", "mcp__gone__a"],
        "removedNames": ["mcp__gone__a"],
        "pendingMcpServers": ["slow", "plugin:a:b"],
        "failedMcpServers": [{"name": "broken"}],
    });
    files.add("d", "s", attach(delta));
    let allowed = ["broken", "deferred", "shown", "slow"].map(|name| json!({"serverName": name}));
    let settings = json!({"allowedMcpServers": allowed});
    assert_eq!(
        files.flags(&[]),
        format!("--permission-mode=default --tools=Read --settings={settings}")
    );
}

#[test]
fn the_folder_is_where_the_session_was_opened_and_not_where_its_shell_went() {
    let mut files = Files::new();
    let mut asks_in = |uuid: &str, folder: &str, was_left: bool| {
        if was_left {
            files.line(json!({"type": "cost-state"}));
        }
        files.add(uuid, "", with(asks("Q"), json!({"cwd": folder}))).after("").folder
    };
    assert_eq!([asks_in("a", "/one", false), asks_in("b", "/two", false)], ["/one", "/one"]);
    assert_eq!([asks_in("c", "/one/in", true), asks_in("d", "/two", true)], ["/one", "/two"]);
}

#[test]
fn messages_are_paced_below_what_the_inbox_takes() {
    let (mut now, mut last) = (1_000_000, None::<Posted>);
    let mut tokens = 30.0_f64;
    for number in 0..200 {
        let digest = number.to_string();
        let pause =
            last.as_ref().map_or(Duration::ZERO, |it| it.pause_before((1, 1), &digest, now));
        assert!(pause.is_zero() || number >= 25);
        now += pause.as_millis() as u64;
        // Claude Code's own count.
        tokens = (tokens + pause.as_secs_f64() / 2.0).min(30.0) - 1.0;
        assert!(tokens >= 0.0 && pause < Duration::from_secs(3));
        last = Some(Posted {
            attempt: String::new(),
            is_steer: false,
            process: (1, 1),
            reply_to: Path::new("").into(),
            digest,
            at: now,
            rested_at: inbox::rested_at(last.as_ref(), now),
            status: Status::Passed,
            is_released: false,
        });
    }
    let pause = |process, at| last.as_ref().unwrap().pause_before(process, "199", at).as_secs();
    assert_eq!([pause((1, 1), now), pause((2, 2), now), pause((1, 1), now - 1)], [35, 0, 0]);
}
