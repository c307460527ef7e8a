//! A binding's environment file: `NAME=value` lines, as in a `.env` file.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use crate::text;

pub type Variables = BTreeMap<String, String>;

/// Why a file cannot be used. It never quotes the file, which holds secrets.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}, line {line}: {problem}", path.display())]
    Syntax { path: PathBuf, line: usize, problem: &'static str },
}

const NO_ASSIGNMENT: &str = "it is not NAME=value";
const UNCLOSED: &str = "the quote is never closed";
const TRAILING: &str = "something follows the closing quote";
const EXPANSION: &str =
    "nothing is expanded; write the value out, or put it in single quotes to keep its `$`";

pub fn read(path: &Path) -> Result<Variables, Error> {
    // Opening a pipe would wait for a writer, perhaps for ever.
    let text = path.metadata().and_then(|found| match found.is_file() {
        true => text::read(path),
        false => Err(io::Error::other("it is not an ordinary file")),
    });
    let text = text.map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
    parse(&text).map_err(|(line, problem)| Error::Syntax { path: path.into(), line, problem })
}

/// The error is a line's number and its problem. Lines must end with LF alone.
pub fn parse(text: &str) -> Result<Variables, (usize, &'static str)> {
    let (mut variables, mut rest) = (Variables::new(), text.trim_start());
    while !rest.is_empty() {
        let after = if rest.starts_with('#') {
            first_line(rest).1
        } else {
            let line = || 1 + text[..text.len() - rest.len()].matches('\n').count();
            let (name, value, after) = assignment(rest).map_err(|problem| (line(), problem))?;
            variables.insert(name.to_owned(), value);
            after
        };
        rest = after.trim_start();
    }
    Ok(variables)
}

/// The name and the value with which `text` begins, and what follows their last line.
fn assignment(text: &str) -> Result<(&str, String, &str), &'static str> {
    let (name, rest) = text.split_once('=').ok_or(NO_ASSIGNMENT)?;
    let name = name.strip_prefix("export ").unwrap_or(name).trim_matches([' ', '\t']);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err(NO_ASSIGNMENT);
    }
    let written = rest.trim_start_matches([' ', '\t']);
    let (value, after) = if let Some(quoted) = written.strip_prefix('\'') {
        quoted.split_once('\'').map(|(value, after)| (value.to_owned(), after)).ok_or(UNCLOSED)?
    } else if let Some(quoted) = written.strip_prefix('"') {
        double_quoted(quoted)?
    } else {
        let (line, after) = first_line(rest);
        let comment = [" #", "\t#"].into_iter().filter_map(|mark| line.find(mark)).min();
        let value = line[..comment.unwrap_or(line.len())].trim();
        if value.split('$').skip(1).any(is_expanded) {
            return Err(EXPANSION);
        }
        return Ok((name, value.to_owned(), after));
    };
    match first_line(after) {
        (end, after) if end.trim().is_empty() || end.trim().starts_with('#') => {
            Ok((name, value, after))
        }
        _ => Err(TRAILING),
    }
}

fn double_quoted(text: &str) -> Result<(String, &str), &'static str> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next().ok_or(UNCLOSED)? {
            '"' => return Ok((value, characters.as_str())),
            '$' if is_expanded(characters.as_str()) => return Err(EXPANSION),
            '\\' => match characters.next().ok_or(UNCLOSED)? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

/// Whether a shell would replace a `$` that this text follows.
fn is_expanded(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || "_{(".contains(c))
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
