//! PEM and PGP blocks, however a tool has dressed their lines, and cut off at either end.

use std::ops::Range;

use regex::bytes::Regex;

pub(crate) const CUE: &str = r"-----(?:BEGIN|END)[ A-Z0-9]{0,24} PRIVATE KEY(?: BLOCK)?-----";

/// Base64 of this length is a line of the key, whatever surrounds it.
const FULL_LINE: usize = 40;

/// How much else may stand between two lines of a key: `...`, armour fields, other log lines.
const GAP_LINES: usize = 4;
const GAP_BYTES: usize = 512;

/// The key that begins or ends at `cue`. A header or footer alone is code or prose about keys.
pub(crate) fn secret(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let span = if text[cue.start..].starts_with(b"-----END") {
        cue.start - walk(text[..cue.start].iter().rev()).body..cue.end
    } else {
        cue.start..cue.end + after_header(&text[cue.end..])
    };
    (span != cue).then_some(span)
}

/// How many bytes at the start of `text` belong to the key.
fn after_header(text: &[u8]) -> usize {
    const GAP: &str = r#"(?:[\s>"',+|:#*-]|\\[rn]|\d){0,40}?"#;
    const FIELD: &str = r"(?:Proc-Type|DEK-Info|Version|Comment): [ \w,.-]{0,80}";
    let bare_line = ascii_regex!(&format!(r"^{GAP}(?:[A-Za-z0-9+/]{{16,}}=*|{FIELD})"));
    let footer = ascii_regex!(&format!(
        r"^(?:{GAP}[A-Za-z0-9+/=]{{1,16}}){{0,2}}{GAP}-----END[ A-Z0-9]{{0,40}}-----"
    ));
    let stump = ascii_regex!(r"(?m)\A(?:\s|\\[rn]){1,20}[A-Za-z0-9+/=]{1,16}(?:\r?$|\.\.\.)");
    let mut end = 0;
    while let Some(line) = bare_line.find(&text[end..]) {
        end += line.end();
    }
    let Walk { body, dashes } = walk(text[end..].iter());
    let dashes = dashes.map(|dashes| end + dashes);
    end += body;
    let ending = |pattern: &Regex, at: usize| Some(at + pattern.find(&text[at..])?.end());
    dashes
        .filter(|_| end > 0)
        .and_then(|at| ending(footer, at))
        .or_else(|| ending(footer, end))
        .or_else(|| ending(stump, end))
        .unwrap_or(end)
}

/// Distances in bytes from where a walk began.
struct Walk {
    /// To the far end of the key's last line.
    body: usize,
    /// To the five dashes that stopped the walk, if any did.
    dashes: Option<usize>,
}

/// Follows a key's lines in either direction. It never passes a header or a footer, so no text
/// is walked more than once each way.
fn walk<'t>(bytes: impl Iterator<Item = &'t u8>) -> Walk {
    let (mut body, mut breaks, mut dashes) = (0, 0, 0);
    let mut run = Run::default();
    for (at, &byte) in bytes.chain(b"\n").enumerate() {
        dashes = if byte == b'-' { dashes + 1 } else { 0 };
        if run.push(byte) {
            continue;
        }
        // The line next to the rest may be a short one, or one that was cut.
        let shortest = match (breaks, body) {
            (1, 0) => 20,
            (1, _) => 8,
            _ => FULL_LINE,
        };
        if run.length >= shortest && run.is_encoded() {
            (body, breaks) = (at, 0);
        }
        run = Run::default();
        breaks += usize::from(byte == b'\n');
        if dashes == 5 {
            return Walk { body, dashes: Some(at - 4) };
        }
        if breaks > GAP_LINES + 1 || at - body > GAP_BYTES {
            break;
        }
    }
    Walk { body, dashes: None }
}

/// A run of base64 characters.
#[derive(Default)]
struct Run {
    length: usize,
    upper: bool,
    lower: bool,
    other: bool,
}

impl Run {
    /// Adds `byte` if it is base64, and says whether it was.
    fn push(&mut self, byte: u8) -> bool {
        match byte {
            b'A'..=b'Z' => self.upper = true,
            b'a'..=b'z' => self.lower = true,
            b'0'..=b'9' | b'+' | b'=' => self.other = true,
            b'/' => {}
            _ => return false,
        }
        self.length += 1;
        true
    }

    /// Whether it is more varied than a hash, a path or a long name.
    fn is_encoded(&self) -> bool {
        self.upper && self.lower && self.other
    }
}
