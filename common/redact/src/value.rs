//! Where a value ends, and whether it looks like a secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::ascii_regex;

/// A value is judged by this many bytes, so that turning one down takes bounded time.
const SAMPLE: usize = 96;

/// The value that begins at some place in a text, in quotes or bare.
pub(crate) struct Value<'t> {
    text: &'t [u8],
    start: usize,
    /// What closes it: a quote, or a quote escaped as in JSON within JSON. Empty when bare.
    closer: &'t [u8],
    /// What ends a bare value, besides white space and quotes.
    stops: &'static [u8],
    /// Whether it is on a line of its own, as in `.env`, where no quote is open for it to close.
    pub stands_alone: bool,
}

impl<'t> Value<'t> {
    pub fn at(text: &'t [u8], at: usize, stops: &'static [u8]) -> Self {
        let at = at + continuation(&text[at..]);
        let quote = match &text[at..] {
            [b'\\', b'"', ..] => 2,
            [b'"' | b'\'' | b'`', ..] => 1,
            [b'*', b'*', next, ..] if *next != b'*' => 2,
            _ => 0,
        };
        Self { text, start: at + quote, closer: &text[at..at + quote], stops, stands_alone: false }
    }

    /// Whether it is in a programming language's quotes, and not bare or in Markdown's.
    pub fn is_string(&self) -> bool {
        matches!(self.closer, [.., b'"' | b'\''])
    }

    /// Its first bytes, less a sentence's punctuation.
    pub fn sample(&self) -> &'t [u8] {
        &self.text[self.start..self.end(self.start + SAMPLE)]
    }

    /// Whether nothing follows the sample on its line, or in its XML element.
    pub fn ends_line(&self) -> bool {
        let after = self.start + self.sample().len() + self.closer.len();
        matches!(self.text.get(after), None | Some(b'\r' | b'\n' | b'<'))
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.end(self.text.len())
    }

    fn end(&self, limit: usize) -> usize {
        let rest = &self.text[self.start..limit.min(self.text.len())];
        if self.closer.is_empty() {
            let ends = |&at: &usize| match rest[at] {
                b'"' | b'\'' | b'`' => self.ends_at_quote(self.start + at),
                byte => byte.is_ascii_whitespace() || self.stops.contains(&byte),
            };
            let length = (0..rest.len()).find(ends).unwrap_or(rest.len());
            let punctuation = run_back(&rest[..length], |b| b".,;)\\".contains(b));
            return self.start + length - punctuation;
        }
        let mut length = 0;
        while length < rest.len()
            && !rest[length..].starts_with(self.closer)
            && !b"\r\n".contains(&rest[length])
        {
            length += if rest[length..].starts_with(b"\\\"") { 2 } else { 1 };
        }
        self.start + length
    }

    /// Whether the quote at `at` belongs to the text around a bare value, and not to the value.
    fn ends_at_quote(&self, at: usize) -> bool {
        let so_far = &self.text[self.start..at];
        let opens_string = matches!(so_far, [.., b'(' | b'['] | [b'b' | b'f' | b'r' | b'u']);
        let goes_on = |b: &u8| b.is_ascii_alphanumeric() || b"!@#$%^~=_-".contains(b);
        opens_string || !(self.stands_alone || self.text.get(at + 1).is_some_and(goes_on))
    }
}

/// The length of the backslash, line break and indent that `bytes` start with, if they do.
fn continuation(bytes: &[u8]) -> usize {
    let length = match bytes {
        [b'\\', b'\n', ..] => 2,
        [b'\\', b'\r', b'\n', ..] => 3,
        _ => return 0,
    };
    length + run(&bytes[length..], |b| b" \t".contains(b))
}

/// How many bytes at the start of `bytes` pass `test`.
pub(crate) fn run(bytes: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|b| test(b)).count()
}

/// How many bytes at the end of `bytes` pass `test`.
pub(crate) fn run_back(bytes: &[u8], test: impl Fn(&u8) -> bool) -> usize {
    bytes.iter().rev().take_while(|b| test(b)).count()
}

/// Whether `value` only stands for a secret: a variable, a template, a mask, a path or a switch.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"(?x) ^(?:
                \$[{(] | \$[A-Za-z_]+$ | \$[A-Z_][A-Z0-9_]*$ | %\w+%$ | %s$ | \{\{ | \{[\w.]*\}$
              | <[A-Za-z_\x20-]+(?:>|$) | \[REDACTED | (?:[a-z_-]*[_-])?(?:[*.]*|[xX]{3,})$
              | (?:~|\.{0,2})/[a-z0-9_./-]*$ | --[a-z]
              | (?i: your[_\x20-] | (?:true|false|yes|no|on|off|null|nil|none|undefined|0|1)$ )
            )",
        )
    });
    PLACEHOLDER.is_match(value)
}

/// Whether `value` reads as an expression or a type.
pub(crate) fn is_code(value: &[u8]) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"(?x) ^[&*]?(?:
                [(\[{] | [A-Za-z_][\w.:?]*!?[(\[<] | [a-z_]+(?:(?:\.|::|->)[A-Za-z_]+\d{0,3})+$
              | [a-z]+\d{0,3}(?:_[a-z]+\d{0,3})*_[a-z]+$ | [A-Z]+(?:_[A-Z0-9]+)+$ | [a-z]+://
            )",
        )
    });
    CODE.is_match(value)
}

/// Whether `value` is short lower-case words joined by dashes or underscores.
pub(crate) fn is_slug(value: &[u8]) -> bool {
    value.split(|b| b"-_".contains(b)).all(|word| {
        let digits = run_back(word, u8::is_ascii_digit);
        word.len() <= 15 && digits <= 4 && run(word, u8::is_ascii_lowercase) + digits == word.len()
    })
}

/// Whether `value` is one word that mixes letters with digits or a password's symbols.
pub(crate) fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_alphabetic)
        && value.iter().any(|b| b.is_ascii_digit() || b"@#$%^+".contains(b))
        && !value.contains(&b' ')
}

/// Whether `value` looks generated: it is long, and keeps changing between kinds of character.
pub(crate) fn is_random(value: &[u8]) -> bool {
    let changes = value.windows(2).filter(|pair| {
        let [a, b] = [pair[0], pair[1]];
        a.is_ascii_alphanumeric()
            && b.is_ascii_alphanumeric()
            && (a.is_ascii_digit() != b.is_ascii_digit()
                || (a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    value.len() >= 16 && !value.contains(&b' ') && changes.count() * 5 >= value.len()
}

/// Whether `value` has the shape of a UUID, a commit hash or a SHA-256 digest.
pub(crate) fn is_identifier(value: &[u8]) -> bool {
    let digits = value.iter().filter(|b| b.is_ascii_hexdigit()).count();
    matches!((value.len(), digits), (36, 32) | (40, 40) | (64, 64))
}
