//! Recognising a request without holding its text.

use serde::{Deserialize, Serialize};

use crate::{Digest, Message, TextForm};

/// A request's digest under each way in which a host may show it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub exact: Digest,
    trimmed: Digest,
    unspaced: Digest,
    unmarked: Digest,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let unspaced = unspaced(text);
        Self {
            exact: Digest::of(text),
            trimmed: trimmed(text),
            unmarked: unmarked(&unspaced),
            unspaced: Digest::of(unspaced),
        }
    }

    /// Whether `message` is what this request looks like in the form that it was read in.
    pub(crate) fn fits(&self, message: &Message, host_trims: bool) -> bool {
        let text = &message.text;
        !message.cut_off
            && match message.form {
                TextForm::Source if host_trims => trimmed(text) == self.trimmed,
                TextForm::Source => Digest::of(text) == self.exact,
                TextForm::RenderedPlain => Digest::of(unspaced(text)) == self.unspaced,
                TextForm::RenderedMarkdown => unmarked(&unspaced(text)) == self.unmarked,
            }
    }

    /// Whether some display would show both requests alike.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        self.unmarked == other.unmarked
    }

    pub(crate) fn has_edge_space(&self) -> bool {
        self.exact != self.trimmed
    }
}

/// JavaScript's `trim` also takes U+FEFF, and editors pad empty lines with U+200B.
fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}')
}

fn trimmed(text: &str) -> Digest {
    Digest::of(text.trim_matches(is_space))
}

fn unspaced(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    kept.extend(text.chars().filter(|c| !is_space(*c)));
    kept
}

fn unmarked(unspaced: &str) -> Digest {
    let mut words = unspaced.as_bytes().to_vec();
    words.retain(|byte| !byte.is_ascii_punctuation());
    // Otherwise "?" would be taken for "!".
    Digest::of(if words.is_empty() { unspaced.as_bytes() } else { &words })
}

#[cfg(test)]
mod tests {
    use super::{TextForm::*, *};

    #[test]
    fn each_form_forgives_only_what_it_loses() {
        for (request, shown, form, host_trims, fits) in [
            (" a b\n", " a b\n", Source, false, true),
            (" a b\n", "a b", Source, false, false),
            (" a b\n", "a b", Source, true, true),
            ("a  b", "a b", Source, true, false),
            ("a\n\n  b", "a\u{a0}b", RenderedPlain, false, true),
            ("**a**", "a", RenderedPlain, false, false),
            ("__a__", "**a**", RenderedMarkdown, false, true),
            ("a1", "a2", RenderedMarkdown, false, false),
            ("?", "!", RenderedMarkdown, false, false),
        ] {
            let mut message = Message { text: shown.into(), form, ..Message::default() };
            let request = Fingerprint::of(request);
            assert_eq!(request.fits(&message, host_trims), fits, "{shown:?} as {form:?}");
            message.cut_off = true;
            assert!(!request.fits(&message, host_trims));
        }
    }
}
