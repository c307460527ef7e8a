//! The commands that need no coordinator.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use anyhow::Result;
use relay_tests::{Run, Stack, terminal};
use serde_json::{Value, json};

use crate::support::{UNSELECTED, chat, items, json_file, jsonl, read, text, workplace};

async fn pack(stack: &Stack, line: &str) -> Result<Run> {
    let words: Vec<_> = ["pack"].into_iter().chain(line.split(' ')).collect();
    stack.relay(&words).await
}

async fn refusal(stack: &Stack, line: &str) -> Result<Value> {
    pack(stack, &format!("{line} --json")).await?.exits(1)?.json()
}

#[tokio::test]
async fn a_pack_goes_from_import_to_check_with_nothing_started_or_stored() -> Result<()> {
    let stack = workplace()?;
    let listed = pack(&stack, "import chat.json").await?.ok()?.stdout;
    assert!(listed.starts_with("Storage (3 messages)") && listed.contains("Use SQLite."));

    let selections = "--quote outbox -m 1 --range b:0-3";
    let create = format!("create chat.json {selections} --decision Go -q Why? -o new.md");
    pack(&stack, &create).await?.ok()?;
    let made = read(&fs::read_to_string(stack.dir().join("new.md"))?)?;
    let quotes: Vec<_> = made.excerpts.iter().map(|excerpt| &excerpt.exact_text).collect();
    assert_eq!(quotes, ["outbox", "The budget is 300 euros. 预算😀有限。", "Use"]);

    let valid = pack(&stack, "validate new.md --json").await?.ok()?.json()?;
    assert_eq!([&valid["quotes"], &valid["background"]], [3, 1]);
    let preview = pack(&stack, "preview new.md").await?.ok()?.stdout;
    assert_eq!(preview, made.prompt());
    assert!(preview.ends_with("> Go\n\n## Question\n\nWhy?") && !preview.contains(UNSELECTED));
    assert_eq!(read(&pack(&stack, "export new.md").await?.ok()?.stdout)?, made);
    let reimported = pack(&stack, "import new.md --json").await?.ok()?.json()?;
    assert_eq!(reimported["conversations"][0]["messages"][2]["text"], "Use");

    pack(&stack, "check new.md chat.json").await?.ok()?;
    fs::write(stack.dir().join("chat.json"), chat().to_string().replace("300", "900"))?;
    let differs = refusal(&stack, "check new.md chat.json").await?;
    let statuses: Vec<_> = items(&differs["quotes"]).iter().map(|quote| &quote["status"]).collect();
    assert_eq!(statuses, ["unchanged", "changed", "unchanged"]);
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn import_reads_standard_input_and_reports_what_it_skipped() -> Result<()> {
    let stack = Stack::new()?;
    let log = stack.dir().join("log");
    fs::write(&log, "{\"role\":\"user\",\"content\":\"Hi\"}\n{\"role\":\"assi")?;
    let mut command = stack.command(&["pack", "import", "-", "--json"]);
    let run = Run::of(command.stdin(File::open(log)?)).await?.ok()?;
    let message =
        json!({ "number": 1, "id": null, "role": "user", "timestamp": null, "text": "Hi" });
    let expected = json!({
        "format": "messages", "conversation_count": 1, "message_count": 1, "warnings": [],
        "skipped": [{ "reason": "half-written line", "count": 1, "lines": [2] }],
        "conversations": [{ "id": null, "title": null, "messages": [message] }],
    });
    assert_eq!(run.json()?, expected);
    assert_eq!(run.stderr, "skipped 1 × half-written line (from line 2)\n");
    Ok(())
}

#[tokio::test]
async fn every_conversation_can_be_named_even_where_ids_are_numbers() -> Result<()> {
    let stack = Stack::new()?;
    let conversation = |id: usize| {
        let turns = json!([{ "from": "human", "value": format!("text-{id}") }]);
        json!({ "id": id, "title": format!("title-{id}"), "conversations": turns })
    };
    fs::write(stack.dir().join("many"), jsonl(&(0..3).map(conversation).collect()))?;
    let table = pack(&stack, "import many").await?.ok()?.stdout;
    let rows: Vec<_> = table.lines().skip(1).map(str::trim).collect();
    assert_eq!(rows, ["1         1  title-0", "2         1  title-1", "3         1  title-2"]);
    for (name, words) in [("0", "text-0"), ("3", "text-2"), ("title-1", "text-1"), ("#1", "text-0")]
    {
        let made = pack(&stack, &format!("create many -c {name} -m 1")).await?.ok()?.json()?;
        assert_eq!(made["excerpts"][0]["exactText"], words, "{name}");
    }
    for (flag, words) in [(" -c 1", "'#1' or '#2'"), (" -c 9", "none of the 3"), ("", "has 3")] {
        let refused = refusal(&stack, &format!("create many -m 1{flag}")).await?;
        assert!(text(&refused["detail"]).contains(words), "{refused}");
        assert!(text(&refused["remedy"]).contains("--conversation"));
    }
    Ok(())
}

#[tokio::test]
async fn a_thread_has_no_conversations_to_choose_from() -> Result<()> {
    let stack = Stack::new()?;
    for line in ["import --thread from -c 2", "create -c 2 --thread from -m 1"] {
        let said = pack(&stack, line).await?.exits(2)?.stderr;
        for words in ["--conversation", "cannot be used with", "--thread"] {
            assert!(said.contains(words), "{line}: {said}");
        }
    }
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn a_refusal_has_a_code_and_a_remedy_and_overwrites_nothing() -> Result<()> {
    let stack = workplace()?;
    let path = stack.dir().join("pack.json");
    let before = fs::read_to_string(&path)?;
    fs::write(stack.dir().join("altered"), before.replace("SQLite", "Oracle"))?;
    fs::write(stack.dir().join("cut"), format!("[{},\n{{\"messages\"", chat()))?;
    for (line, code) in [
        ("create chat.json -o pack.json -m 2-4", "INVALID_SELECTION"),
        ("create chat.json -o pack.json --quote is", "INVALID_SELECTION"),
        ("create chat.json -o pack.json --quote absent", "INVALID_SELECTION"),
        ("create chat.json -o pack.json --range 1:0-28", "INVALID_RANGE"),
        ("create chat.json -o pack.json -m 1,a", "DUPLICATE_SELECTION"),
        ("export altered -o pack.json", "INTEGRITY_MISMATCH"),
        ("validate chat.json", "INVALID_PACK"),
        ("import cut", "INVALID_HISTORY"),
        ("import absent", "FILE_ERROR"),
    ] {
        let refused = refusal(&stack, line).await?;
        assert_eq!([&refused["code"], &refused["reason"]], [code, &code.to_lowercase()], "{line}");
        assert!(!text(&refused["remedy"]).is_empty());
    }
    pack(&stack, "create chat.json -m 1 -o ./chat.json").await?.exits(2)?;
    fs::create_dir(stack.dir().join("export"))?;
    fs::copy(stack.dir().join("chat.json"), stack.dir().join("export/conversations.json"))?;
    pack(&stack, "create export -m 1 -o export/conversations.json").await?.exits(2)?;
    fs::create_dir(stack.dir().join("linked"))?;
    symlink("../chat.json", stack.dir().join("linked/conversations.json"))?;
    for output in ["linked/conversations.json", "chat.json"] {
        pack(&stack, &format!("create linked -m 1 -o {output}")).await?.exits(2)?;
    }
    assert_eq!(fs::read_to_string(path)?, before);
    for source in ["chat.json", "export/conversations.json"] {
        assert_eq!(json_file(stack.dir().join(source))?, chat());
    }
    Ok(())
}

#[tokio::test]
async fn a_large_import_shows_a_progress_bar_on_a_terminal_only() -> Result<()> {
    let stack = Stack::new()?;
    let line = json!({ "messages": [{ "role": "user", "text": "word ".repeat(20_000) }] });
    fs::write(stack.dir().join("large"), format!("{line}\n").repeat(50))?;
    assert!(!pack(&stack, "import large").await?.ok()?.stderr.contains("reading"));

    let (screen, output) = terminal::open()?;
    let import = ["pack", "import", "large"];
    let child = stack.command(&import).env("TERM", "xterm").stderr(output).spawn()?;
    let shown = terminal::shown(screen).await?;
    Run::wait(child).await?.ok()?;
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.contains("reading") && shown.contains("of 4.77 MiB"), "{shown}");
    Ok(())
}

#[tokio::test]
async fn a_pack_with_two_sources_is_checked_against_both() -> Result<()> {
    let stack = workplace()?;
    let other = json!({ "threadId": "t2", "messages": [{ "role": "user", "text": "Elsewhere" }] });
    fs::write(stack.dir().join("other.json"), other.to_string())?;
    let mut draft = crate::support::draft()?;
    draft.select(
        &crate::support::one(other.to_string())?,
        &[relay_packs::Selection::message("1")],
    )?;
    fs::write(stack.dir().join("pack.json"), draft.pack()?.to_json())?;
    stack.json(&["pack", "check", "pack.json", "chat.json", "other.json"]).await?;
    let partial = stack.relay(&["pack", "check", "pack.json", "chat.json"]).await?.exits(1)?;
    assert!(partial.stderr.contains("Name every source"), "{}", partial.stderr);
    Ok(())
}
