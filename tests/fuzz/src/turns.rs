//! What must hold of the turns that any host's reader makes of a history.

use anyhow::{Result, ensure};
use fastrand::Rng;
use relay_proto::carrier::{ItemClass, Message, Role, Turn, TurnEnd, Witness};
use serde_json::{Map, Value};

use crate::rows;

/// A name that no host uses.
pub const UNKNOWN: &str = "novel";

/// The keys under which hosts store what was said.
const TEXT_KEYS: [&str; 3] = ["text", "content", "review"];

/// The words of one host's records.
pub struct Words {
    /// The types and roles of what can be answer text or someone's input.
    pub kinds: &'static [&'static str],
    /// The values that prove that a turn ran to its end.
    pub endings: &'static [&'static str],
    /// What the reader may put between the parts of a text.
    pub separator: &'static str,
}

/// Returns the turns, unless `read` refuses the history.
pub fn check(
    history: &[Value],
    words: &Words,
    random: &mut Rng,
    read: impl Fn(&[Value]) -> Option<Vec<Turn>>,
) -> Result<Option<Vec<Turn>>> {
    let Some(turns) = read(history) else { return Ok(None) };
    let mut said = rows::texts(history, &TEXT_KEYS);
    said.push(words.separator);
    check_texts(&turns, &said)?;
    turns.iter().try_for_each(check_end)?;
    if turns.iter().all(|turn| reply(turn).is_none()) {
        return Ok(Some(turns));
    }

    let unproven = read(&with_unknown_endings(history, words)).unwrap_or_default();
    let given = unproven.iter().find_map(reply);
    ensure!(given.is_none(), "{given:?} is a reply although its turn has no known ending");

    let changed = with_one_unknown_kind(history, words, random);
    let after = read(&changed).unwrap_or_default();
    // No exchange takes its reply from a turn that holds no request.
    for turn in turns.iter().filter(|turn| turn.messages.iter().any(|it| it.role() == Role::User)) {
        let reply_in = |turns| the_one(turns, &turn.id).and_then(reply);
        if let Some((before, after)) = reply_in(&turns).zip(reply_in(&after)) {
            let changed = || String::from_utf8_lossy(&rows::lines(&changed)).into_owned();
            ensure!(before == after, "{before:?} became {after:?} unnoticed in\n{}", changed());
        }
    }
    Ok(Some(turns))
}

/// Nothing is taken for the model's words that did not stand in the input.
pub fn check_texts(turns: &[Turn], said: &[&str]) -> Result<()> {
    let messages = turns.iter().flat_map(|turn| &turn.messages);
    for Message { text, .. } in messages.filter(|it| it.role() == Role::Assistant) {
        ensure!(rows::is_made_of(text, said), "{text:?} was made up");
    }
    Ok(())
}

/// An end has a witness, and only a turn that failed can call for a resend.
pub fn check_end(turn: &Turn) -> Result<()> {
    let (end, witness) = (turn.end(), turn.witness());
    ensure!(end == TurnEnd::Unspecified || witness != Witness::Unspecified, "no witness: {turn:?}");
    ensure!(end == TurnEnd::Failed || !turn.failure_is_passing, "it did not fail: {turn:?}");
    ensure!(end != TurnEnd::Completed || turn.failure.is_none(), "it failed: {turn:?}");
    Ok(())
}

/// The answer texts of a turn that completed and holds nothing that would fail its exchange.
fn reply(turn: &Turn) -> Option<Vec<&str>> {
    let answers = turn.messages.iter().filter(|it| it.role() == Role::Assistant && !it.commentary);
    let texts = answers.map(|it| it.text.as_str()).filter(|text| !text.trim().is_empty());
    let texts: Vec<_> = texts.collect();
    let is_plain = turn.other_items.iter().all(|item| item.class() == ItemClass::Harmless);
    (turn.end() == TurnEnd::Completed && is_plain && !texts.is_empty()).then_some(texts)
}

fn the_one<'a>(turns: &'a [Turn], id: &str) -> Option<&'a Turn> {
    let mut same = turns.iter().filter(|turn| turn.id == id);
    same.next().filter(|_| same.next().is_none())
}

fn with_unknown_endings(history: &[Value], words: &Words) -> Vec<Value> {
    let mut history = history.to_vec();
    rows::change(&mut history, |fields| {
        // Serde also takes `{"name": null}` for the name of a variant.
        let is_named =
            |value: &Value, name: &str| value == name || value.get(name) == Some(&Value::Null);
        let is_ending = |value: &&mut Value| words.endings.iter().any(|it| is_named(value, it));
        fields.values_mut().filter(is_ending).for_each(|value| *value = UNKNOWN.into());
    });
    history
}

/// As if a newer host had given one message, or one text in a message, another name.
fn with_one_unknown_kind(history: &[Value], words: &Words, random: &mut Rng) -> Vec<Value> {
    let key = |fields: &Map<String, Value>| {
        let is_known = |key: &&str| {
            words.kinds.iter().any(|it| fields.get(*key).is_some_and(|kind| kind == it))
        };
        ["type", "role"].into_iter().find(is_known)
    };
    let count = rows::objects(history).into_iter().filter_map(key).count();
    let (mut history, chosen, mut number) = (history.to_vec(), random.usize(..count.max(1)), 0);
    rows::change(&mut history, |fields| {
        let Some(key) = key(fields) else { return };
        if number == chosen {
            fields.insert(key.into(), UNKNOWN.into());
        }
        number += 1;
    });
    history
}
