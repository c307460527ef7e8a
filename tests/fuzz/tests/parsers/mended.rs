//! The right result for inputs that once broke a target.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use relay_carrier_native::fuzz::{claude::Transcript, opencode};
use relay_fuzz::rows;
use relay_proto::carrier::{ItemClass, TurnEnd, observe_request::Window};
use relay_redact::{KnownValues, Redactor};

fn regression(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions").join(name)
}

/// The reply to the unknown input was added to that of the turn before it, with nothing to show it.
#[test]
fn an_unknown_record_after_an_exit_is_reported_once_the_model_answers_it() -> Result<()> {
    let records =
        rows::parse(&fs::read(regression("claude-transcript/unknown-input-after-an-exit"))?);
    let items = |count: usize| -> Result<Vec<_>> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(file.path(), rows::lines(&records[..count]))?;
        let turn = Transcript::new(file.path()).read(&Window::LastTurns(1))?.turns.remove(0);
        Ok(turn.other_items.iter().map(|item| (item.kind.clone(), item.class())).collect())
    };
    assert_eq!(items(4)?, []);
    assert_eq!(items(5)?, [("novel".to_owned(), ItemClass::Unspecified)]);
    Ok(())
}

/// What the model said after the compaction passed for a whole turn, and so for the newest answer.
#[test]
fn a_page_that_begins_with_a_summary_holds_no_whole_turn() -> Result<()> {
    let list =
        rows::raw_list(&fs::read(regression("opencode-messages/page-begins-with-a-summary"))?);
    let count = |unread| opencode::turns(&list, unread, false).map(|turns| turns.len());
    assert_eq!([0, 2, 3, 4].map(count), [1, 0, 0, 0].map(Some));
    Ok(())
}

/// It was taken for a person's shell command, whose one step has no finish either.
#[test]
fn a_cut_answer_to_a_synthetic_prompt_ends_no_turn() -> Result<()> {
    let file = regression("opencode-messages/cut-answer-to-a-synthetic-prompt");
    let mut history = rows::parse(&fs::read(file)?);
    let end = |history: &[_]| opencode::turns(&rows::list(history), 0, false).map(|it| it[0].end());
    assert_eq!(end(&history), Some(TurnEnd::Unspecified));
    history[1]["parts"] = serde_json::json!([{"type": "tool"}]);
    assert_eq!(end(&history), Some(TurnEnd::Completed));
    Ok(())
}

#[test]
fn a_value_with_escapes_or_after_a_stray_quote_is_known_as_programs_get_it() -> Result<()> {
    for (name, value) in [("escapes", r"otter$weir\reed"), ("quote-in-a-comment", "otter-weir")] {
        let mut known = KnownValues::default();
        known.add_dotenv(&fs::read_to_string(regression("env-files").join(name)).context(name)?);
        let redacted = Redactor::new(&known, &[])?.redact(&format!("I tried {value} there"));
        assert_eq!(redacted.text, "I tried [REDACTED:known_value] there", "{name}");
    }
    Ok(())
}
