//! An input with one JSON value to a line, as the checks see it. They share no code with the
//! readers that they judge, except the mending of surrogates, which has a target of its own.

use anyhow::Result;
use relay_base::mend_surrogates;
use serde_json::{Map, Value};

/// The seeds of a file in which blank lines part them.
pub fn seeds(file: &str) -> Result<Vec<Vec<u8>>> {
    Ok(file.trim_end().split("\n\n").map(|seed| format!("{seed}\n").into()).collect())
}

/// The lines that are JSON.
pub fn parse(input: &[u8]) -> Vec<Value> {
    let lines = input.split(|byte| *byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(&mend_surrogates(line)).ok()).collect()
}

pub fn lines(rows: &[Value]) -> Vec<u8> {
    rows.iter().flat_map(|row| format!("{row}\n").into_bytes()).collect()
}

pub fn list(rows: &[Value]) -> Vec<u8> {
    raw_list(&lines(rows))
}

/// The lines as one JSON list, with whatever faults they have.
pub fn raw_list(input: &[u8]) -> Vec<u8> {
    let items = input.trim_ascii().iter().map(|&byte| if byte == b'\n' { b',' } else { byte });
    [b'['].into_iter().chain(items).chain([b']']).collect()
}

/// Every object, however deep it lies.
pub fn objects(values: &[Value]) -> Vec<&Map<String, Value>> {
    let (mut found, mut left) = (Vec::new(), Vec::from_iter(values));
    while let Some(value) = left.pop() {
        left.extend(value.as_array().into_iter().flatten());
        if let Some(fields) = value.as_object() {
            left.extend(fields.values());
            found.push(fields);
        }
    }
    found
}

/// Changes every object, however deep it lies.
pub fn change(values: &mut [Value], mut change: impl FnMut(&mut Map<String, Value>)) {
    let mut left = Vec::from_iter(values);
    while let Some(value) = left.pop() {
        match value {
            Value::Array(items) => left.extend(items),
            Value::Object(fields) => {
                change(fields);
                left.extend(fields.values_mut());
            }
            _ => {}
        }
    }
}

/// The strings that stand under one of `keys`, alone or in a list, but for the model's reasoning.
pub fn texts<'a>(values: &'a [Value], keys: &[&str]) -> Vec<&'a str> {
    let is_reasoning = |fields: &Map<_, Value>, key: &str| {
        key == "text" && fields.get("type").is_some_and(|it| it == "reasoning" || it == "thinking")
    };
    let fields = objects(values).into_iter().flat_map(|fields| {
        keys.iter().filter(move |key| !is_reasoning(fields, key)).filter_map(|key| fields.get(*key))
    });
    let items = fields.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    items.filter_map(Value::as_str).collect()
}

/// Whether `text` is some of `parts`, each whole, one after another.
pub fn is_made_of(text: &str, parts: &[&str]) -> bool {
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    for at in 0..text.len() {
        if reached[at] {
            let fitting = parts.iter().filter(|part| text[at..].starts_with(**part));
            fitting.for_each(|part| reached[at + part.len()] = true);
        }
    }
    reached[text.len()]
}
