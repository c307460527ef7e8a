//! Where a value ends, and whether it looks like a secret.

use std::cell::OnceCell;
use std::ops::Range;

use crate::bytes::{is_mixed, run, run_back};
use crate::name::Name;
use crate::prose::{is_gibberish, is_label, is_ordinary_word};

/// A value is judged by this many bytes, so that turning one down takes bounded time.
const SAMPLE: usize = 96;

/// How much of its line is looked at before a name.
const LINE_REACH: usize = 120;

/// Quotes that are more than one ASCII character, each with what closes it.
const QUOTES: [(&str, &str); 10] = [
    ("\"\"\"", "\"\"\""),
    ("'''", "'''"),
    ("\\\"", "\\\""),
    ("<![CDATA[", "]]>"),
    ("&quot;", "&quot;"),
    ("“", "”"),
    ("„", "“"),
    ("‘", "’"),
    ("«", "»"),
    ("「", "」"),
];

/// The value that begins at some place in a text, in quotes or bare.
pub(crate) struct Value<'t> {
    text: &'t [u8],
    start: usize,
    /// What closes it: a quote, or a quote escaped as in JSON within JSON. Empty when bare.
    closer: &'t [u8],
    /// What ends a bare value, besides white space and quotes.
    stops: &'static [u8],
    /// Whether it is on a line of its own, as in `.env`, where no quote is open for it to close.
    stands_alone: bool,
    /// Whether a backslash and a line break came before it.
    pub is_continued: bool,
    /// Whether it is all that is left of `text`, spaces included.
    fills_cell: bool,
    sample_end: OnceCell<usize>,
}

impl<'t> Value<'t> {
    pub fn at(text: &'t [u8], at: usize, stops: &'static [u8]) -> Self {
        let skipped = continuation(&text[at..]);
        let at = at + skipped + wrapping(&text[at + skipped..]);
        let rest = &text[at..];
        let long = QUOTES.iter().find(|(opener, _)| rest.starts_with(opener.as_bytes()));
        let (opener, closer) = match (long, rest) {
            (Some((opener, closer)), _) => (opener.len(), closer.as_bytes()),
            (_, [b'"' | b'\'' | b'`', ..]) => (1, &rest[..1]),
            // A string's prefix, as in Python's `b"…"` and SQL's `N'…'`.
            (_, [b'b' | b'r' | b'u' | b'E' | b'L' | b'N' | b'@', b'"' | b'\'', ..]) => {
                (2, &rest[1..2])
            }
            (_, [b'*', b'*', next, ..]) if *next != b'*' => (2, &rest[..2]),
            _ => (0, &rest[..0]),
        };
        let (start, is_continued) = (at + opener, skipped > 0);
        Self {
            text,
            start,
            closer,
            stops,
            stands_alone: false,
            is_continued,
            fills_cell: false,
            sample_end: OnceCell::new(),
        }
    }

    /// The value that is the whole of a table's cell.
    pub fn cell(text: &'t [u8], cell: Range<usize>) -> Self {
        Self { fills_cell: true, ..Self::at(&text[..cell.end], cell.start, b"") }
    }

    /// The same value, taken to be on a line of its own.
    pub fn alone(self) -> Self {
        Self { stands_alone: true, sample_end: OnceCell::new(), ..self }
    }

    pub fn is_quoted(&self) -> bool {
        !self.closer.is_empty()
    }

    /// Whether it is in a language's quotes, and not bare or in Markdown's.
    pub fn is_string(&self) -> bool {
        !matches!(self.closer, [] | b"`" | b"**")
    }

    /// Whether it is a secret, in a place where nothing but `name`'s value or code can stand.
    pub fn is_data_for(&self, name: Name) -> bool {
        let sample = self.sample();
        let is_data = !is_placeholder(sample)
            && !is_label(sample)
            && (self.is_string() || !(self.is_code() || is_ordinary_word(sample)));
        is_data && (name != Name::Related || (is_random(sample) && !is_identifier(sample)))
    }

    /// Whether it looks like a secret in itself, in a place where other things stand as well.
    pub fn looks_generated(&self, name: Name) -> bool {
        let sample = self.sample();
        let is_chosen = sample.len() >= if name == Name::Password { 8 } else { 12 }
            && (is_gibberish(sample) || (is_mixed(sample) && !is_slug(sample)))
            && !sample.iter().any(|b| b"./:{".contains(b));
        (is_random(sample) || (name != Name::Related && is_chosen))
            && self.is_data_for(name)
            && !self.is_code()
    }

    /// Whether it reads as an expression or a type.
    pub fn is_code(&self) -> bool {
        let code = ascii_regex!(
            r"(?x) ^[&*]?(?:
                    [a-z_][A-Za-z_]*(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,3})+[?!]?$ | [A-Za-z]\w*(?:::[A-Za-z_]\w*)+(?:$|\#)
                  | [A-Z][A-Za-z]+(?:\.[A-Z][A-Za-z_]+)+$
                  | [a-z]+\d{0,3}(?:_[a-z]+\d{0,3})*_[a-z]+$ | [A-Z]+(?:_[A-Z0-9]+)+$ | [a-z]+://
                ) | ^&(?:'?[a-z_]+|[A-Z][a-z]+)$"
        );
        // A generated password may hold a bracket too, but seldom closes it or ends with it.
        let bracket = ascii_regex!(
            r"^[&*]?(?:[(\[{]|[A-Za-z_][\w.:?]*!?[(\[<])(?:.*(?:[)\]}>](?:$|[\s,;.?:)\[(!])|[(\[{,]$)|$|.*\x20)"
        );
        let has_bracket = self.sample().iter().any(|b| b"([{<".contains(b));
        code.is_match(self.sample()) || (has_bracket && bracket.is_match(self.line()))
    }

    /// Its first bytes with whatever follows them on the line.
    pub fn line(&self) -> &'t [u8] {
        let rest = &self.text[self.start..self.text.len().min(self.start + SAMPLE)];
        rest[..run(rest, |b| !b"\r\n".contains(b))].trim_ascii_end()
    }

    /// The bytes that come next after the sample and its closing quote.
    pub fn rest(&self) -> &'t [u8] {
        let after = self.start + self.sample().len() + self.closer.len();
        &self.text[after.min(self.text.len())..self.text.len().min(after + SAMPLE)]
    }

    /// Its first bytes, less a sentence's punctuation.
    pub fn sample(&self) -> &'t [u8] {
        &self.text[self.start..*self.sample_end.get_or_init(|| self.end(self.start + SAMPLE))]
    }

    /// Whether nothing follows the sample on its line, or in its XML element.
    pub fn ends_line(&self) -> bool {
        matches!(self.rest().first(), None | Some(b'\r' | b'\n' | b'<'))
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.end(self.text.len())
    }

    fn end(&self, limit: usize) -> usize {
        let rest = &self.text[self.start..limit.min(self.text.len())];
        if self.closer.is_empty() && self.fills_cell {
            return self.start + rest.len();
        }
        if self.closer.is_empty() {
            let ends = |&at: &usize| match rest[at] {
                b'"' | b'\'' | b'`' => self.ends_at_quote(self.start + at),
                byte => byte.is_ascii_whitespace() || self.stops.contains(&byte),
            };
            let length = (0..rest.len()).find(ends).unwrap_or(rest.len());
            let opens = self.stands_alone || rest[..length].iter().any(|b| b"[{".contains(b));
            let marks: &[u8] = if opens { b".,;:)\\" } else { b".,;:)\\]}" };
            let punctuation = run_back(&rest[..length], |b| marks.contains(b));
            return self.start + length - punctuation;
        }
        let mut length = 0;
        while length < rest.len() && !b"\r\n".contains(&rest[length]) {
            length += match &rest[length..] {
                // SQL and YAML write a quote twice to keep it.
                [b'\'', b'\'', ..] if self.closer == b"'" && length > 0 => 2,
                next if next.starts_with(self.closer) => break,
                [b'\\', b'"', ..] => 2,
                _ => 1,
            };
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

/// The length of what only gives the value after it a type or a digest, as `Some(`, `MD5(` and YAML's
/// anchors and tags do.
fn wrapping(bytes: &[u8]) -> usize {
    let wrappings = ascii_regex!(
        r#"(?x) ^(?:
                ( (?: (?: Some | (?:new\x20)?String(?:::from)? | Secret(?:Str|String|Box)?(?:::new|::from)?
                        | \[\]byte | (?:\w{1,12}\.)?(?i:md5|sha\d{0,3}|b?crypt|hashpw|b64encode|btoa) ) \( ){1,3} ) b?["']
              | ( (?:&[\w-]{1,40}|!!str)\x20 ) (?:"[^"\n]{1,96}"|[\w@\#$%^+!-]{8,96}) \r?(?:\n|$)
            )"#
    );
    let is_reference = bytes.starts_with(b"&mut ") || bytes.starts_with(b"&dyn ");
    if is_reference || !wrappings.is_match(bytes) {
        return 0;
    }
    let captures = wrappings.captures(bytes);
    captures.and_then(|it| it.get(1).or(it.get(2))).map_or(0, |wrapping| wrapping.len())
}

/// What stands before `at` on its line, or the end of that if it is long.
pub(crate) fn line_before(text: &[u8], at: usize) -> &[u8] {
    let before = &text[at.saturating_sub(LINE_REACH)..at];
    &before[before.len() - run_back(before, |b| *b != b'\n')..]
}

/// Whether `value` only stands for a secret: a variable, a template, a mask, a path or a switch.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    let placeholder = ascii_regex!(
        r"(?x) ^(?:
                \$[{(] | \$[A-Za-z_]+$ | \$[A-Z_][A-Z0-9_]*$ | %\w+%$ | %s$ | \{\{ | \{(?:[a-z_.]*|[A-Z_]+|\d|[a-z]+(?:[A-Z][a-z]+)+)(?::\#?\?|!r)?\}?$
              | <[A-Za-z_\x20-]+(?:>|$) | \[REDACTED | (?:[a-z_-]*[_-])?(?:[*.]*|[xX]{3,})$
              | (?:~|\.{0,2})/[a-z0-9_./-]*$ | --[a-z] | \$\d$ | \?$ | :[a-z_]+$ | %\(\w+\)s | \#\{ | <%
              | ![A-Z][a-z]+$ | (?u:[•●…]+)$
              | (?i: your[_\x20-] | (?:true|false|yes|no|on|off|null|nil|none|undefined|0|1)(?:$|\\[rn]) )
            )"
    );
    placeholder.is_match(value)
}

/// Whether `value` is short lower-case words joined by dashes or underscores.
pub(crate) fn is_slug(value: &[u8]) -> bool {
    value.split(|b| b"-_".contains(b)).all(|word| {
        let digits = run_back(word, u8::is_ascii_digit);
        word.len() <= 15 && digits <= 4 && run(word, u8::is_ascii_lowercase) + digits == word.len()
    })
}

/// Whether `value` looks generated: it is long, and hexadecimal or keeps changing between kinds of
/// character.
pub(crate) fn is_random(value: &[u8]) -> bool {
    let changes = value.windows(2).filter(|pair| {
        let [a, b] = [pair[0], pair[1]];
        a.is_ascii_alphanumeric()
            && b.is_ascii_alphanumeric()
            && (a.is_ascii_digit() != b.is_ascii_digit()
                || (a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    let is_hex = value.len() >= 32 && value.iter().all(u8::is_ascii_hexdigit);
    is_hex || (value.len() >= 16 && !value.contains(&b' ') && changes.count() * 5 >= value.len())
}

/// Whether `value` has the shape of a UUID, a commit hash or a SHA-256 digest.
pub(crate) fn is_identifier(value: &[u8]) -> bool {
    let digits = value.iter().filter(|b| b.is_ascii_hexdigit()).count();
    matches!((value.len(), digits), (36, 32) | (40, 40) | (64, 64))
}
