//! That the checks can fail.

use fastrand::Rng;
use relay_fuzz::{
    rows::is_made_of,
    turns::{UNKNOWN, Words, check},
};
use relay_proto::carrier::{Message, Role, Turn, TurnEnd, Witness};
use serde_json::{Value, json};

#[test]
fn a_text_that_was_cut_or_added_to_is_not_made_of_the_parts() {
    let parts = ["a", "ab", "é", "cd"];
    assert!(is_made_of("abécda", &parts));
    assert!(!is_made_of("abc", &parts) && !is_made_of("ab cd", &parts));
}

/// What `check` says of a reader that takes `kinds` and `endings` as given, and adds to each text.
fn verdict(kinds: &[&str], endings: &[&str], added: &str) -> String {
    let history = ["One", "Two"].map(|text| json!({"type": "say", "text": text, "end": "done"}));
    let read = |rows: &[Value]| {
        let said = rows.iter().filter(|row| kinds.iter().any(|it| row["type"] == *it));
        let said = said.map(|row| Message {
            role: Role::Assistant.into(),
            text: row["text"].as_str().unwrap_or_default().to_owned() + added,
            ..Message::default()
        });
        let request = Message { role: Role::User.into(), ..Message::default() };
        let mut turn =
            Turn { messages: [request].into_iter().chain(said).collect(), ..Turn::default() };
        if endings.iter().any(|it| rows[1]["end"] == *it) {
            turn.set_end(TurnEnd::Completed);
            turn.set_witness(Witness::Host);
        }
        Some(vec![turn])
    };
    let words = Words { kinds: &["say"], endings: &["done"], separator: "" };
    let outcome = check(&history, &words, &mut Rng::with_seed(1), read);
    outcome.map_or_else(|error| error.to_string(), |_| "sound".into())
}

#[test]
fn each_fault_of_a_reader_is_noticed() {
    assert_eq!(verdict(&["say", UNKNOWN], &["done"], ""), "sound");
    assert!(verdict(&["say", UNKNOWN], &["done"], "!").contains("made up"));
    assert!(verdict(&["say", UNKNOWN], &["done", UNKNOWN], "").contains("no known ending"));
    assert!(verdict(&["say"], &["done"], "").contains("unnoticed"));
}
