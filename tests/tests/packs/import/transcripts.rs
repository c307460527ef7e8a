//! Plain transcripts, in Markdown or copied from a page.

use anyhow::Result;
use relay_packs::Code;

use super::{first, left_out};
use crate::support::{all, one};

#[test]
fn every_usual_way_of_marking_turns_is_read() -> Result<()> {
    for (user, assistant) in [
        ("## User\n\n", "## Assistant\n\n"),
        ("### 🧑 You (10:02)\n", "### 🤖 **Claude**:\n"),
        ("🧑‍💻 ## USER\n\n", "---\n\n✨ ## MODEL\n\n"),
        ("**User:** ", "**ChatGPT**: "),
        ("_**User**_\n", "_**Assistant**_\n"),
        ("Human: ", "Assistant:\n"),
        ("[10:01] User: ", "[10:02] Assistant:\n"),
        ("You said:\n", "ChatGPT said:\n"),
        ("Vous avez dit\u{a0}:\n", "ChatGPT a dit\u{a0}:\n"),
        ("你说：\n", "ChatGPT 说：\n"),
        ("You\n", "ChatGPT\n"),
        ("[User]\n", "[Assistant]\n"),
    ] {
        let code = format!("Yes:\n\n```\n{user}{{\"ttl\": 60}}\n```\n\n  ## Usage");
        let text = format!("{user}Cache?\n\n{assistant}{code}\n\n{user}Stock?\n{assistant}No.\n");
        let expected =
            ["user: Cache?", &format!("assistant: {code}"), "user: Stock?", "assistant: No."];
        assert_eq!(first(&text)?.0, expected, "{text}");
    }
    Ok(())
}

#[test]
fn what_a_page_shows_around_the_turns_is_counted() -> Result<()> {
    let page = "Skip to content\nChatGPT\nYou\nYou said:\nUser: is a label?\nChatGPT said:\n\
        Thought for 4s\n\nIt is.\n\nChatGPT can make mistakes. Check important info.\n";
    let (dialogue, report) = first(page)?;
    assert_eq!(dialogue, ["user: User: is a label?", "assistant: It is."]);
    assert_eq!(left_out(&report), ["4 × line outside any turn", "1 × reasoning"]);
    assert_eq!(one("# Plan\n\n## User\nA\n## Assistant\nB")?.title.as_deref(), Some("Plan"));
    Ok(())
}

#[test]
fn a_text_whose_speakers_are_in_doubt_is_refused_with_the_place() {
    for (text, code, words) in [
        ("Alice: Hi\nBob: Hello", Code::InvalidHistory, "who speaks"),
        ("Hi\n\nHello", Code::InvalidHistory, "who speaks"),
        ("User: Hi\nBob: Hello", Code::AmbiguousSpeakers, "both the user and the assistant"),
        ("User: A\nAssistant: Say\nUser: quoted\nUser: B", Code::AmbiguousSpeakers, "line 4"),
        (
            "You said:\nA\nChatGPT said:\nB\nYou said:\nC\nScholar GPT said:\nD",
            Code::AmbiguousSpeakers,
            "line 7",
        ),
        ("## User\nA\n## GPT-5\nB\n## User\nC\n## Assistant\nD", Code::AmbiguousSpeakers, "line 3"),
        ("## User\nA\n## Claude\nB\n## Alice\nC\n## Claude\nD", Code::AmbiguousSpeakers, "line 5"),
        (
            "**You:** A\n**ChatGPT:** B\n**Claude:** good\n**Human:** best",
            Code::AmbiguousSpeakers,
            "line 3",
        ),
        ("My request\nChatGPT said:\nA\nYou said:\nB", Code::AmbiguousSpeakers, "line 1"),
        ("## User\nA\n## Assistant\n```\nB\n## User\nC", Code::AmbiguousSpeakers, "line 4"),
    ] {
        let error = all(text).unwrap_err();
        assert!(error.code == code && error.detail.contains(words), "{text}: {error}");
    }
}
