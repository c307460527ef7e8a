//! What a model wrote beside the chat: artifacts, canvases and research reports.

use anyhow::Result;
use serde_json::{Value, json};

use super::{chatgpt, first, left_out};

#[test]
fn a_reply_holds_each_artifact_as_that_reply_left_it() -> Result<()> {
    let call = |input| json!({ "type": "tool_use", "name": "artifacts", "input": input });
    let update =
        |old, new| call(json!({ "id": "s", "command": "update", "old_str": old, "new_str": new }));
    let reply = |content| json!({ "sender": "assistant", "content": content });
    let file = |name, input| json!({ "type": "tool_use", "name": name, "input": input });
    let path = "/mnt/user-data/outputs/a.md";
    let (dialogue, report) = first(json!({ "chat_messages": [
        reply(json!([
            { "type": "text", "text": "Here." },
            call(json!({ "id": "s", "command": "create", "title": "b.sh", "language": "sh", "content": "tar a" })),
            { "type": "text", "text": "Run it." },
        ])),
        reply(json!([update("tar a", "tar b"), update("tar", "gtar"), update("absent", "x")])),
        reply(json!([update("gtar", "refused"), { "type": "tool_result", "is_error": true }])),
        reply(json!([call(json!({ "id": "s", "command": "rewrite", "content": "```\nx" }))])),
        reply(json!([
            file("create_file", json!({ "path": "/tmp/scratch", "file_text": "Not shown" })),
            file("create_file", json!({ "path": path, "file_text": "One" })),
            file("str_replace", json!({ "path": path, "old_str": "One", "new_str": "Two" })),
        ])),
    ]}))?;
    let expected = [
        "Here.\nb.sh\n```sh\ntar a\n```\nRun it.",
        "b.sh\n```sh\ngtar b\n```",
        "b.sh\n````sh\n```\nx\n````",
        "a.md\n```\nTwo\n```",
    ];
    assert_eq!(dialogue, expected.map(|text| format!("assistant: {text}")));
    assert_eq!(
        left_out(&report),
        ["1 × document edit that does not fit", "3 × tool call or result"]
    );
    Ok(())
}

#[test]
fn a_canvas_is_shown_after_each_edit() -> Result<()> {
    let call = |tool: &str, arguments: Value| json!(["assistant", arguments.to_string(), { "recipient": format!("canmore.{tool}_textdoc") }]);
    let update = |pattern, replacement| {
        call("update", json!({ "updates": [{ "pattern": pattern, "replacement": replacement }] }))
    };
    let (dialogue, report) = first(chatgpt(
        "c",
        &[
            call("create", json!({ "name": "hi", "type": "code/python", "content": "f(a)\nf(b)" })),
            update(r"f\((\w)\)", r"g(\1, '$1\n')"),
            update("(?<=look)behind", "x"),
            update(".*", "new"),
        ],
    ))?;
    let shown = ["f(a)\nf(b)", "g(a, '$1\\n')\nf(b)", "new"];
    assert_eq!(dialogue, shown.map(|code| format!("assistant: hi\n```python\n{code}\n```")));
    assert_eq!(left_out(&report), ["1 × document edit that does not fit"]);
    Ok(())
}

#[test]
fn a_research_report_is_the_assistants_once_wherever_it_is_stored() -> Result<()> {
    let content = json!({ "parts": ["# Report\u{e200}cite\u{e202}1\u{e201}"] });
    let state = json!({ "report_message": { "content": content } });
    let in_metadata = |metadata| json!(["tool", "Shown", { "metadata": metadata }]);
    let carriers = [
        in_metadata(json!({ "chatgpt_sdk": { "widget_state": state.to_string() } })),
        in_metadata(
            json!({ "chatgpt_sdk": { "tool_response_metadata": { "venus_widget_state": state } } }),
        ),
        in_metadata(json!({ "venus_widget_state": state })),
        json!(["tool", format!("The latest state of the widget is: {state}")]),
    ];
    for carrier in &carriers {
        let messages = [json!(["user", "Research"]), carrier.clone(), carriers[0].clone()];
        assert_eq!(first(chatgpt("c", &messages))?.0, ["user: Research", "assistant: # Report"]);
    }
    Ok(())
}
