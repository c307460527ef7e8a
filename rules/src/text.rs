//! Recognising a request without holding its text.

use crate::{Digest, Message, TextForm, markdown};

/// A request's digest under each way in which a host may show it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    pub exact: Digest,
    pub trimmed: Digest,
    pub unspaced: Digest,
    /// Without any ASCII punctuation.
    pub unmarked: Digest,
    /// Without Markdown's own marks. Stored records may lack it.
    pub displayed: Option<Digest>,
}

impl Fingerprint {
    pub fn of(text: &str) -> Self {
        let unspaced = unspaced(text);
        Self {
            exact: Digest::of(text),
            trimmed: trimmed(text),
            unmarked: unmarked(&unspaced),
            displayed: Some(displayed(text)),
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
                TextForm::RenderedMarkdown => {
                    unmarked(&unspaced(text)) == self.unmarked
                        && self.displayed.is_none_or(|ours| displayed(text) == ours)
                }
            }
    }

    /// Whether some display would show both requests alike.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        self.likeness() == other.likeness()
    }

    /// Equal for all texts that some display would show alike.
    pub(crate) fn likeness(&self) -> Digest {
        self.unmarked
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

fn displayed(text: &str) -> Digest {
    Digest::of(unspaced(&markdown::without_marks(text)))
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
            ("is `x > 1.5`?", "is x > 1.5?", RenderedMarkdown, false, true),
            ("x > 1.5", "x < 15", RenderedMarkdown, false, false),
            ("x > 1.5", "x > 15", RenderedMarkdown, false, false),
            ("x > 1.5", "x < 1.5", RenderedMarkdown, false, false),
            ("a < b", "a b", RenderedMarkdown, false, false),
            (") a", ". a", RenderedMarkdown, false, false),
            ("-1", "1", RenderedMarkdown, false, false),
            ("a * b", "a b", RenderedMarkdown, false, false),
            ("2*3", "23", RenderedMarkdown, false, false),
            ("2*3", "2\\*3", RenderedMarkdown, false, true),
            ("a || b", "a b", RenderedMarkdown, false, false),
            ("~5", "5", RenderedMarkdown, false, false),
            ("~~a~~", "a", RenderedMarkdown, false, true),
            ("T\n===\n+ a\n  * b", "# T\n\n- a\n  - b", RenderedMarkdown, false, true),
            ("> 1) a", "1. a", RenderedMarkdown, false, true),
            (
                "a|b\n-|:-\n1|2",
                "| a | b |\n| --- | --- |\n| 1 | 2 |",
                RenderedMarkdown,
                false,
                true,
            ),
            ("see <https://a.b/c>", "see https://a.b/c", RenderedMarkdown, false, true),
            ("~~~py\nx = 1\n~~~", "```py\nx = 1\n```", RenderedMarkdown, false, true),
        ] {
            let mut message = Message { text: shown.into(), form, ..Message::default() };
            let request = Fingerprint::of(request);
            assert_eq!(request.fits(&message, host_trims), fits, "{shown:?} as {form:?}");
            message.cut_off = true;
            assert!(!request.fits(&message, host_trims));
        }
    }
}
