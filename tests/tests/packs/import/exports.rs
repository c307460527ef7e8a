//! ChatGPT and Claude.ai exports, and plain lists.

use anyhow::Result;
use serde_json::{Value, json};

use super::{chatgpt, first, left_out, skipped};
use crate::support::{all, one};

/// A question with two answers, of which the second is the newer.
fn regenerated() -> Value {
    let node = |parent: Option<&str>, children: &[&str], role, text, time| {
        let content = json!({ "parts": [text] });
        let message =
            json!({ "author": { "role": role }, "content": content, "create_time": time });
        json!({ "parent": parent, "children": children, "message": message })
    };
    json!({ "id": "c", "current_node": "old", "mapping": {
        "new": node(Some("ask"), &[], "assistant", "New", 30),
        "old": node(Some("ask"), &[], "assistant", "Old", 10),
        "ask": node(None, &["old", "new"], "user", "Ask", 20),
    }})
}

#[test]
fn chatgpt_follows_the_branch_on_show_whichever_links_are_missing() -> Result<()> {
    for missing in ["nothing", "children", "parent"] {
        let mut export = regenerated();
        for node in export["mapping"].as_object_mut().unwrap().values_mut() {
            node.as_object_mut().unwrap().remove(missing);
        }
        let (dialogue, report) = first(&export)?;
        assert_eq!(dialogue, ["user: Ask", "assistant: Old"], "without {missing}");
        assert_eq!(skipped(&report, "message on an abandoned branch"), 1);
        export["current_node"] = Value::Null;
        assert_eq!(first(&export)?.0, ["user: Ask", "assistant: New"], "without {missing}");
    }
    let mut dangling = regenerated();
    dangling["mapping"]["old"]["parent"] = "gone".into();
    assert_eq!(first(dangling)?.0, ["user: Ask", "assistant: Old"]);
    let mut cycle = regenerated();
    cycle["mapping"]["ask"]["parent"] = "old".into();
    assert_eq!(first(cycle)?.0, ["user: Ask", "assistant: Old"]);
    Ok(())
}

#[test]
fn chatgpt_needs_no_times_ids_or_metadata_and_invents_none() -> Result<()> {
    let nulls = json!({ "create_time": null, "metadata": null, "recipient": null });
    let timed = json!({ "id": "m", "create_time": 1750537483.5 });
    let export = chatgpt("c", &[json!(["user", "A", nulls]), json!(["assistant", "B", timed])]);
    let history = one(export.to_string())?;
    let known: Vec<_> =
        history.dialogue().map(|m| (m.message_id.as_deref(), m.timestamp.as_deref())).collect();
    assert_eq!(known, [(Some("n1"), None), (Some("m"), Some("2025-06-21T20:24:43.500Z"))]);
    assert_eq!(history.title, None);
    Ok(())
}

#[test]
fn chatgpt_keeps_voice_turns_and_names_what_is_not_dialogue() -> Result<()> {
    let voice = json!({ "content_type": "multimodal_text", "parts": [
        { "content_type": "audio_transcription", "text": "Spoken words" },
        { "content_type": "audio_asset_pointer", "asset_pointer": "sediment://1" },
    ]});
    let hidden = json!({ "metadata": { "is_visually_hidden_from_conversation": true } });
    let (dialogue, report) = first(chatgpt(
        "c",
        &[
            json!(["user", { "content_type": "user_editable_context", "user_profile": "Me" }]),
            json!(["user", "Hidden", hidden]),
            json!(["user", voice]),
            json!(["assistant", { "content_type": "thoughts", "thoughts": [] }]),
            json!(["assistant", "search(1)", { "recipient": "web" }]),
            json!(["tool", "Results"]),
            json!(["assistant", "Heard you"]),
        ],
    ))?;
    assert_eq!(dialogue, ["user: Spoken words", "assistant: Heard you"]);
    let reasons = ["hidden or injected context", "reasoning", "tool call or result"];
    assert_eq!(reasons.map(|reason| skipped(&report, reason)), [2, 1, 2]);
    Ok(())
}

#[test]
fn citation_markers_become_what_the_page_shows() -> Result<()> {
    let cite = "\u{e200}cite\u{e202}turn0search0\u{e201}";
    let link = json!({ "content_references": [
        { "matched_text": " ", "alt": "WRONG" },
        { "matched_text": cite, "alt": "([A](https://a.example))" },
    ]});
    let old = json!({ "citations": [{ "metadata": { "url": "https://b.example" } }] });
    for (raw, metadata, shown) in [
        (format!("😀 It is. {cite}"), link, "😀 It is. ([A](https://a.example))"),
        (format!("It \u{e203}is\u{e204}.{cite} Yes"), Value::Null, "It is. Yes"),
        ("See \u{e200}url\u{e202}the docs\u{e202}x\u{e201}.".into(), Value::Null, "See the docs."),
        ("\u{e200}entity\u{e202}[\"city\",\"Oslo\"]\u{e201} is".into(), Value::Null, "Oslo is"),
        ("It is【3:0†source】.".into(), old, "It is (https://b.example)."),
        ("【注意†重要】".into(), Value::Null, "【注意†重要】"),
        ("【注意】 stays【1†x】".into(), Value::Null, "【注意】 stays"),
    ] {
        let export = chatgpt("c", &[json!(["assistant", raw, { "metadata": metadata }])]);
        assert_eq!(first(export)?.0, [format!("assistant: {shown}")]);
    }
    Ok(())
}

#[test]
fn claude_ai_reads_blocks_pasted_text_and_the_newest_branch() -> Result<()> {
    let root = "00000000-0000-4000-8000-000000000000";
    let export = json!([{ "uuid": "c", "name": "", "chat_messages": [
        { "uuid": "1", "parent_message_uuid": root, "sender": "human", "text": "",
          "content": [
              { "type": "injected_prompt_block", "text": "Injected" },
              { "type": "text", "text": "Read this" },
          ],
          "attachments": [{ "extracted_content": "Pasted" }] },
        { "uuid": "2", "parent_message_uuid": "1", "sender": "assistant", "text": "Retried" },
        { "uuid": "3", "parent_message_uuid": "1", "sender": "assistant",
          "text": "This block is not supported on your current device yet.",
          "content": [
              { "type": "thinking", "thinking": "Hmm" },
              { "type": "tool_use", "name": "search" },
              { "type": "text", "text": "Done" },
          ] },
    ]}]);
    let (dialogue, report) = first(export)?;
    assert_eq!(dialogue, ["user: Read this\nPasted", "assistant: Done"]);
    let parts = ["1 × hidden or injected context", "1 × reasoning", "1 × tool call or result"];
    assert_eq!(left_out(&report), [&parts[..], &["1 × message on an abandoned branch"]].concat());
    Ok(())
}

#[test]
fn plain_lists_keep_system_turns_and_unknown_speakers_but_not_tools() -> Result<()> {
    let (dialogue, report) = first(json!([
        { "role": "system", "content": "Be brief" },
        { "role": "user", "content": [{ "type": "text", "text": "A" }, { "type": "image_url" }, "B"] },
        { "role": "assistant", "content": null, "tool_calls": [{ "id": "1" }] },
        { "role": "tool", "content": "42" },
        { "role": "bing", "content": "Hello" },
    ]))?;
    assert_eq!(dialogue, ["system: Be brief", "user: A\nB", "unknown: Hello"]);
    assert_eq!(left_out(&report), ["1 × image or file", "2 × tool call or result"]);
    assert!(report.warnings[0].contains("\"bing\""));
    Ok(())
}

#[test]
fn every_export_warns_of_a_speaker_that_it_does_not_know() -> Result<()> {
    for export in [
        chatgpt("c", &[json!(["critic", "Hi"])]),
        json!({ "chat_messages": [{ "sender": "critic", "text": "Hi" }] }),
        json!([{ "info": { "role": "critic" }, "parts": [{ "type": "text", "text": "Hi" }] }]),
    ] {
        let (dialogue, report) = first(export)?;
        assert_eq!(dialogue, ["unknown: Hi"]);
        assert!(report.warnings[0].contains("\"critic\""));
    }
    Ok(())
}

#[test]
fn a_line_with_messages_is_a_conversation_of_its_own() -> Result<()> {
    let line = |text| json!({ "messages": [{ "role": "user", "content": text }] });
    let (histories, report) = all(format!("{}\n{}\n", line("A"), line("B")))?;
    let texts: Vec<_> = histories.iter().map(|history| &history.messages[0].text).collect();
    assert_eq!(texts, ["A", "B"]);
    assert_eq!((report.conversations, report.messages), (2, 2));
    Ok(())
}
