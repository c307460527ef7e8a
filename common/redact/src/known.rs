//! Secret values that are known beforehand, and so are found in any context.

use std::collections::BTreeSet;

use regex::{Captures, regex};

use crate::Redactor;
use crate::name::Name;
use crate::value::{is_identifier, is_placeholder, is_random};

/// A variable's value is ignored below this length: it would match all over any text.
const SHORTEST_VALUE: usize = 4;

/// From this length on, a value in a `.env` file is secret under any name, unless plainly not.
const SUSPECT_LENGTH: usize = 12;

/// Exact values to remove. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default)]
pub struct KnownValues(BTreeSet<String>);

impl KnownValues {
    /// Adds a value that is certainly secret.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        if !value.is_empty() {
            self.0.insert(value.to_owned());
        }
    }

    /// Adds an environment variable's value if its name marks it as secret, and any secret
    /// within it, such as a URL's password.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let is_secret = match Name::of(name.as_bytes()) {
            Some(Name::Password | Name::Token) => true,
            Some(Name::Related) => is_random(value.as_bytes()),
            None => false,
        };
        if is_secret && value.len() >= SHORTEST_VALUE && !is_placeholder(value.as_bytes()) {
            self.add(value);
        }
        for finding in Redactor::default().find(value) {
            if finding.is_secret() && finding.span.len() >= SHORTEST_VALUE {
                self.add(&value[finding.span]);
            }
        }
    }

    /// Adds the values of a `.env` file. Lines that assign nothing are passed over.
    pub fn add_dotenv(&mut self, file: &str) {
        let assignments = regex!(
            r#"(?mx) ^[\x20\t]* (?:\#[\x20\t]*)? (?:export[\x20\t]+)? ([A-Za-z0-9_.-]+)
                (?:[\x20\t]*=|:\x20) [\x20\t]* (?: "((?:[^"\\]|\\.)*)" | '([^']*)' | `([^`]*)` | (.*?)(?:[\x20\t]\#.*)?$ )"#
        );
        // Files that were joined have a byte-order mark where each began.
        let (file, mut start) = (file.replace(['\r', '\u{feff}'], "\n"), 0);
        while let Some(assignment) = assignments.captures_at(&file, start) {
            let (_, [name, written]) = assignment.extract();
            // Programs differ in which escapes they know.
            self.add_dotenv_value(name, written);
            if written.contains('\\') {
                self.add_dotenv_value(name, &written.replace("\\n", "\n").replace("\\\"", "\""));
                self.add_dotenv_value(name, &unescaped(written));
            }
            // Each line is tried, since a stray quote, as in a comment, takes in those after it.
            let begin = assignment.get_match().start();
            start = file[begin..].find('\n').map_or(file.len(), |end| begin + end + 1);
        }
    }

    /// Adds one value of a `.env` file, as a program gets it.
    pub fn add_dotenv_value(&mut self, name: &str, value: &str) {
        // Line by line, since whatever shows a value may indent or number its lines.
        let lines = value.lines().map(str::trim);
        for value in BTreeSet::from_iter(lines.chain([value.trim(), value])) {
            self.add_variable(name, value);
            if value.trim().len() >= SUSPECT_LENGTH && !is_plain_setting(value.trim()) {
                self.add(value);
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }
}

/// What stands between double quotes, as most programs read it.
fn unescaped(written: &str) -> String {
    let meant = |escape: &Captures| escape[1].replace('n', "\n");
    regex!(r#"\\([n"$\\])"#).replace_all(written, meant).into_owned()
}

/// Whether `value` is a URL, an address, a path, an id or mere words.
fn is_plain_setting(value: &str) -> bool {
    let plain = ascii_regex!(
        r"://|^-----|^[A-Za-z][a-z]*(?:[ _/][A-Za-z][a-z]*)*$|^[a-z0-9@-]+(?:[.:][a-z0-9@-]+)+$"
    );
    let value = value.as_bytes();
    plain.is_match(value) || is_placeholder(value) || (value.len() == 36 && is_identifier(value))
}
