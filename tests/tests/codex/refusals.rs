//! Bad input: a cause, a remedy, and nothing sent.

use std::fs;

use anyhow::Result;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_remedy() -> Result<()> {
    let rig = Rig::start().await?;
    let (thread, archived) = (rig.thread().await?, rig.thread().await?);
    rig.owner().call("thread/archive", json!({"threadId": archived})).await?;
    rig.stack.json(&["bind", "reader", &format!("codex:{thread}")]).await?;
    let file = |name, bytes: &[u8]| fs::write(rig.stack.dir().join(name), bytes);
    file("latin-1", b"caf\xe9")?;
    file("over-codex", &[b'x'; (1 << 20) + 1])?;
    file("over-relay", &vec![b'x'; (4 << 20) + 1])?;

    let (unknown, gone) = (format!("codex:{}", uuid::Uuid::now_v7()), format!("codex:{archived}"));
    let cases: [(&[&str], _, _); 13] = [
        (&["bind", "x", &unknown], "target_not_found", "/status"),
        (&["bind", "x", &gone], "target_archived", "codex unarchive"),
        (&["bind", "x", "codex:latest"], "invalid_target", "/status"),
        (&["bind", "x", "codex:"], "invalid_target", "/status"),
        (&["bind", "x", &thread], "invalid_target", "codex:<thread id>"),
        (&["ask", &archived, "Hi."], "target_archived", "codex unarchive"),
        (&["ask", "reader", "Hi."], "send_not_granted", "--allow-send"),
        (&["steer", "reader", "Hi.", "--key", "k"], "send_not_granted", "--allow-send"),
        (&["ask", &thread, ""], "request_empty", "Give some text"),
        (&["ask", &thread, "--file", "latin-1"], "request_not_utf8", "UTF-8"),
        (&["ask", &thread, "--file", "over-codex"], "request_too_large", "1048576"),
        (&["ask", &thread, "--file", "over-relay"], "request_too_large", "4194304"),
        (&["ask", &thread, "Hi.", "--id", "../x"], "invalid_id", "letters"),
    ];
    for (command, reason, words) in cases {
        let refusal = rig.exits(1, command).await?;
        let (detail, remedy) = (text(&refusal["detail"]), text(&refusal["remedy"]));
        assert_eq!(refusal["reason"], reason, "{command:?}: {refusal}");
        assert!(!detail.is_empty() && !remedy.is_empty(), "{refusal}");
        assert!(detail.contains(words) || remedy.contains(words), "{refusal}");
    }

    let mut from_inside = rig.stack.command(&["--json", "ask", &thread, "Hi."]);
    let own = relay_tests::Run::of(from_inside.env("CODEX_THREAD_ID", &thread)).await?;
    assert_eq!(own.exits(1)?.json()?["reason"], "own_thread");

    assert_eq!((rig.tap.count("turn/start"), rig.tap.count("turn/steer")), (0, 0));
    assert_eq!(standing(&rig.stack.json(&["ask", &thread, "Still here?"]).await?), COMPLETED);
    Ok(())
}
