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

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

impl Target {
    /// Reads `kind:id`, or the URL of a ChatGPT conversation at the site or at `origin`.
    pub fn parse(text: &str, origin: Option<&str>) -> Result<Self, Cause> {
        let text = text.trim();
        let parts = match conversation_in(text, origin) {
            Some(id) => Some(("chatgpt", id)),
            None => text.split_once(':'),
        };
        match parts {
            Some((kind @ ("codex" | "chatgpt"), id)) if is_uuid(id) => {
                Ok(Self(format!("{kind}:{}", id.to_ascii_lowercase())))
            }
            Some((kind, id))
                if !matches!(kind, "codex" | "chatgpt")
                    && (kind != "opencode" || id.starts_with("ses"))
                    && is_name(kind)
                    && is_name(id)
                    && text.len() <= NAME_CHARACTERS =>
            {
                Ok(Self(text.to_owned()))
            }
            _ => Err(Reason::InvalidTarget.because(format!("{text:.200} names no conversation"))),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The part before the colon.
    pub fn kind(&self) -> &str {
        self.0.split_once(':').map_or("", |(kind, _)| kind)
    }
}

/// A shared link is a copy, not the conversation, so only `/c/` counts.
fn conversation_in<'a>(url: &'a str, origin: Option<&str>) -> Option<&'a str> {
    let sites = [
        "https://chatgpt.com",
        "https://www.chatgpt.com",
        "https://chat.openai.com",
        "chatgpt.com",
    ];
    let mut origins = sites.into_iter().chain(origin.map(|origin| origin.trim_end_matches('/')));
    let path = origins.find_map(|origin| url.strip_prefix(origin)?.strip_prefix('/'))?;
    let path = path.split(['?', '#']).next()?.trim_end_matches('/');
    match path.split('/').collect::<Vec<_>>()[..] {
        ["c", id] | ["g", _, "c", id] => Some(id),
        _ => None,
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

    const ID: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";

    #[test]
    fn every_spelling_of_a_conversation_names_one_target() {
        for text in [
            format!(" chatgpt:{} ", ID.to_uppercase()),
            format!("https://chatgpt.com/c/{ID}/?model=x#end"),
            format!("https://chatgpt.com/g/g-p-1-notes/c/{ID}"),
            format!("http://127.0.0.1:9/c/{ID}"),
        ] {
            let target = Target::parse(&text, Some("http://127.0.0.1:9/")).unwrap();
            assert_eq!((target.kind(), target.as_str()), ("chatgpt", &*format!("chatgpt:{ID}")));
        }
    }

    #[test]
    fn a_plain_name_is_kept_as_it_is() {
        for text in [&format!("codex:{ID}"), "opencode:ses_1aB", "other:1"] {
            assert_eq!(Target::parse(text, None).unwrap().to_string(), text);
        }
    }

    #[test]
    fn anything_less_than_an_exact_conversation_is_refused() {
        for text in [
            ID.to_owned(),
            "codex:latest".into(),
            format!("codex:{}", &ID[..8]),
            format!("codex:{}", ID.replace('a', "z")),
            "../x:1".into(),
            "opencode:../x".into(),
            "opencode:latest".into(),
            "other:".into(),
            format!("https://chatgpt.com/share/{ID}"),
            format!("https://chatgpt.com.example/c/{ID}"),
            format!("other:{}", "x".repeat(200)),
        ] {
            assert_eq!(Target::parse(&text, None).unwrap_err().reason, Reason::InvalidTarget);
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
