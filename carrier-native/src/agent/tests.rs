use relay_proto::{
    carrier::{Boundary, Outcome as Fated, TurnEnd, Witness},
    v1::HostOperation,
};
use serde_json::Value;
use tokio::task::JoinHandle;

use super::*;

const TARGET: &str = "chatgpt:c1";
const BOTH: [Tool; 2] = [Tool::Read, Tool::Send];
const LONG: Duration = Duration::from_secs(60);

/// Turn `n` holds the messages `u<n>` and `a<n>`.
fn turn(n: u32) -> Value {
    json!({ "id": format!("t{n}"), "status": "completed", "error": null, "items": [
        { "type": "userMessage", "id": format!("u{n}"), "content": [{ "type": "text", "text": "q" }] },
        { "type": "agentMessage", "id": format!("a{n}"), "text": "answer" },
    ] })
}

fn thread(newest_first: &[u32]) -> Value {
    json!({
        "thread": { "id": "c1", "kind": "chatgpt", "status": { "type": "idle" } },
        "page": { "order": "newest_first", "hasMore": !newest_first.contains(&1) },
        "turns": newest_first.iter().copied().map(turn).collect::<Vec<_>>(),
    })
}

fn after_a1(json: &Value) -> Observation {
    ThreadRead::parse(&json.to_string(), TARGET).unwrap().after("a1")
}

/// What the rules need before they bind the reply of the newest turn.
fn proves_a_reply(seen: &Observation) -> bool {
    let whole = |turn: &relay_proto::carrier::Turn| {
        turn.end() == TurnEnd::Completed && turn.messages.iter().all(|message| !message.cut_off)
    };
    seen.boundary_seen && !seen.cut_off && seen.turns.last().is_some_and(whole)
}

#[test]
fn a_whole_read_gives_what_follows_the_boundary_on_the_agents_word() {
    let bare = thread(&[2, 1]);
    let blocks = json!([{ "type": "text", "text": bare.to_string() }]);
    for json in [json!({ "content": blocks }), blocks, json!({ "structuredContent": bare }), bare] {
        let seen = after_a1(&json);
        let ids: Vec<_> = seen.turns.iter().flat_map(|t| &t.messages).map(|m| &m.id).collect();
        assert_eq!(ids, ["u2", "a2"]);
        assert!(proves_a_reply(&seen) && seen.turns[0].holds_boundary);
        assert_eq!((seen.activity(), seen.turns[1].witness()), (Activity::Idle, Witness::Agent));
    }
}

#[test]
fn cut_off_empty_paged_and_unfinished_reads_prove_no_reply() {
    for (pointer, value) in [
        ("/turns/0/items/1/text", json!("😀".repeat(10_000))),
        ("/turns/0/items/1/text", json!({ "text": "ans", "truncated": true })),
        ("/turns/0/items/1/text", json!("")),
        ("/turns/0/items", json!([])),
        ("/turns/0/status", json!("inProgress")),
        ("/turns/0/error", json!({ "message": "broke" })),
        ("/thread/status/type", json!("active")),
        ("/turns", json!([])),
        ("", thread(&[3, 2])),
    ] {
        let mut json = thread(&[2, 1]);
        *json.pointer_mut(pointer).unwrap() = value;
        assert!(!proves_a_reply(&after_a1(&json)), "{pointer}");
    }
    let mut json = thread(&[2, 1]);
    json["truncated"] = true.into();
    assert!(!proves_a_reply(&after_a1(&json)));
}

#[test]
fn parts_of_an_answer_are_kept_and_an_unknown_item_is_reported() {
    let part =
        json!({ "type": "agentMessage", "id": "p", "text": "One.", "phase": "partial_answer" });
    let mut json = thread(&[2, 1]);
    let items = json["turns"][0]["items"].as_array_mut().unwrap();
    items.splice(1..1, [part, json!({ "type": "canvas", "id": "c", "body": "Two." })]);
    let seen = after_a1(&json);
    let turn = &seen.turns[1];
    assert!(proves_a_reply(&seen) && turn.messages.iter().all(|message| !message.commentary));
    let reported: Vec<_> =
        turn.other_items.iter().map(|it| (it.kind.as_str(), it.class())).collect();
    assert_eq!(reported, [("canvas", relay_proto::carrier::ItemClass::Unspecified)]);

    json["turns"][0]["items"].as_array_mut().unwrap().pop();
    assert!(!proves_a_reply(&after_a1(&json)));
}

#[test]
fn another_conversation_or_a_summary_is_not_a_read() {
    let code = |raw: &str, target| ThreadRead::parse(raw, target).unwrap_err().code();
    assert_eq!(code(&thread(&[1]).to_string(), "chatgpt:c2"), ObstacleCode::IdentityChanged);
    for raw in ["It says hello.", "{}", "7", r#"{"isError":true}"#] {
        assert_eq!(code(raw, TARGET), ObstacleCode::Unavailable);
    }
}

fn attended(tools: &[Tool], patience: Duration) -> Arc<Queue> {
    let queue = Arc::new(Queue::new(patience));
    queue.declare(TARGET, tools);
    queue
}

fn submit(queue: &Arc<Queue>) -> JoinHandle<Fate> {
    let host = AgentHost { queue: queue.clone() };
    let placement = Placement::After(Some("a1".into()));
    let action = Action {
        attachments: Vec::new(),
        target: TARGET.into(),
        attempt_id: "0".repeat(32),
        text: "hi".into(),
        placement,
        env_file: None,
        options: Default::default(),
    };
    tokio::spawn(async move { host.submit(action).await })
}

async fn perform(queue: &Queue, tools: &[Tool], outcome: Outcome) -> HostOperation {
    let operation = queue.take(TARGET, tools, LONG).await.unwrap();
    assert!(queue.report(TARGET, &operation.operation_id, outcome));
    operation
}

fn told(fate: Fate) -> (Fated, Option<ObstacleCode>) {
    (fate.outcome(), fate.obstacle.map(|obstacle| obstacle.code()))
}

#[tokio::test]
async fn only_the_tools_own_success_is_an_acknowledgement() {
    use {Fated::*, ObstacleCode::*};
    for (outcome, expected) in [
        (Outcome::Result(r#"{"threadId":"c1"}"#.into()), (Acknowledged, None)),
        (Outcome::Result("sent".into()), (Unknown, Some(HostError))),
        (Outcome::Error("timed out".into()), (Unknown, Some(HostError))),
        (Outcome::Denial("declined".into()), (NotAccepted, Some(Denied))),
    ] {
        let queue = attended(&[Tool::Send], LONG);
        let fate = submit(&queue);
        let operation = perform(&queue, &[Tool::Send], outcome).await;
        assert_eq!(operation.arguments_json, r#"{"threadId":"c1","prompt":"hi"}"#);
        assert_eq!(told(fate.await.unwrap()), expected);
    }
}

#[tokio::test]
async fn a_send_is_handed_out_once_and_is_unknown_without_a_report() {
    let queue = attended(&[], Duration::from_millis(400));
    let (first, fate) = tokio::join!(biased; queue.take(TARGET, &[Tool::Send], LONG), async { submit(&queue).await.unwrap() });
    assert_eq!(told(fate), (Fated::Unknown, Some(ObstacleCode::Unavailable)));
    assert!(!queue.report(TARGET, &first.unwrap().operation_id, Outcome::Denial("late".into())));

    let queue = attended(&[Tool::Send], LONG);
    let _fate = submit(&queue);
    assert!(queue.take(TARGET, &[Tool::Send], LONG).await.is_some());
    assert_eq!(queue.take(TARGET, &BOTH, Duration::ZERO).await, None);
}

#[tokio::test]
async fn a_send_that_no_agent_took_is_withdrawn() {
    for (tools, code) in
        [(&[][..], ObstacleCode::Unavailable), (&[Tool::Read], ObstacleCode::Incapable)]
    {
        let fate = submit(&attended(tools, LONG)).await.unwrap();
        assert_eq!(told(fate), (Fated::NotAccepted, Some(code)));
    }
    let queue = attended(&[Tool::Send], Duration::from_millis(400));
    let fate = submit(&queue).await.unwrap();
    assert_eq!(told(fate), (Fated::NotAccepted, Some(ObstacleCode::Unavailable)));
    assert_eq!(queue.take(TARGET, &BOTH, Duration::ZERO).await, None);
}

#[tokio::test]
async fn an_agent_that_can_read_checks_the_boundary_before_it_sends() {
    let queue = attended(&BOTH, LONG);
    let fate = submit(&queue);
    let check = perform(&queue, &BOTH, Outcome::Result(thread(&[2]).to_string())).await;
    assert_eq!(check.tool, "read_thread");
    assert_eq!(told(fate.await.unwrap()), (Fated::NotAccepted, Some(ObstacleCode::BoundaryMoved)));
}

#[tokio::test]
async fn a_boundary_beyond_the_first_page_is_looked_for_in_a_longer_one() {
    let queue = attended(&BOTH, LONG);
    let host = AgentHost { queue: queue.clone() };
    let window = Some(Window::After(Boundary { message_id: "a1".into() }));
    let request = ObserveRequest { target: TARGET.into(), window, ..Default::default() };
    let (seen, second) = tokio::join!(host.observe(request), async {
        perform(&queue, &BOTH, Outcome::Result(thread(&[3, 2]).to_string())).await;
        perform(&queue, &BOTH, Outcome::Result(thread(&[3, 2, 1]).to_string())).await
    });
    assert!(second.arguments_json.contains(r#""turnLimit":10"#));
    assert!(proves_a_reply(&seen));
}
