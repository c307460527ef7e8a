//! The names of conversations and exchanges.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Cause, Reason, limits::NAME_CHARACTERS};

/// An exchange's id within its caller's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub caller: String,
    pub id: String,
}

/// One exact conversation, in the single spelling that names its lane.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target(String);

/// Checks an id, a key or a name. `what` says which, for the error.
pub fn check_name(what: &str, name: &str) -> Result<(), Cause> {
    let problem = if name.len() > NAME_CHARACTERS {
        format!("the {what} is longer than the limit of {NAME_CHARACTERS} characters")
    } else if !is_name(name) {
        format!("{name:?} is not a valid {what}")
    } else {
        return Ok(());
    };
    Err(Reason::InvalidId.because(problem))
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
}

impl Target {
    /// Reads `kind:id`. Any other spelling is for a carrier to resolve first.
    pub fn parse(text: &str) -> Result<Self, Cause> {
        let is_plain = text.split_once(':').is_some_and(|(kind, id)| is_name(kind) && is_name(id));
        if is_plain && text.len() <= NAME_CHARACTERS {
            return Ok(Self(text.to_owned()));
        }
        Err(Reason::InvalidTarget.because(format!("{text:.200} names no conversation")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The part before the colon.
    pub fn kind(&self) -> &str {
        self.0.split_once(':').map_or("", |(kind, _)| kind)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_a_plain_kind_and_id() {
        let target = Target::parse("notes:1aB:2").unwrap();
        assert_eq!((target.kind(), &*target.to_string()), ("notes", "notes:1aB:2"));
        let (longest, over) = (format!("a:{}", "x".repeat(198)), format!("a:{}", "x".repeat(199)));
        assert!(Target::parse(&longest).is_ok());
        for text in ["notes", "../x:1", "notes:../x", "notes:", "https://a.example/c/1", &over] {
            assert_eq!(Target::parse(text).unwrap_err().reason, Reason::InvalidTarget, "{text}");
        }
    }

    #[test]
    fn names_are_plain_and_bounded() {
        let (longest, over) = ("x".repeat(200), "x".repeat(201));
        for (name, valid) in [("a.b_c-d:1", true), (&longest, true), (&over, false)] {
            assert_eq!(check_name("id", name).is_ok(), valid);
        }
        for name in ["", "../x", "-f", "a b", "a/b", "é"] {
            assert!(check_name("id", name).is_err(), "{name}");
        }
    }
}
