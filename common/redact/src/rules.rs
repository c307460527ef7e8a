//! The built-in rules that go by context, not by a provider's prefix.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::value::{Value, is_code, is_mixed, is_placeholder, is_random, run, run_back};
use crate::{Finding, ascii_regex, assignment};

pub(crate) const HOME_PATH: &str = "home_path";

/// Says which bytes near a cue are secret. To keep a search linear, it reads a bounded stretch
/// beyond the cue and the bytes that it returns.
type Locate = fn(text: &[u8], cue: Range<usize>) -> Option<Range<usize>>;

pub(crate) struct Rule {
    name: &'static str,
    cue: Regex,
    locate: Locate,
}

impl Rule {
    pub fn find(&self, text: &[u8], found: &mut Vec<Finding>) {
        let mut at = 0;
        while let Some(cue) = self.cue.find_at(text, at) {
            at = cue.end();
            if let Some(span) = (self.locate)(text, cue.range()) {
                at = at.max(span.end);
                found.push(Finding { rule: self.name, span });
            }
        }
    }
}

pub(crate) fn built_in() -> Vec<Rule> {
    let rule = |name, cue, locate: Locate| Rule { name, cue: ascii_regex(cue), locate };
    vec![
        rule("private_key", PRIVATE_KEY, private_key),
        rule("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]+){0,3}", |_, cue| Some(cue)),
        rule("url_password", "://", url_password),
        rule("webhook", WEBHOOK, webhook),
        rule("authorization", AUTHORIZATION, authorization),
        rule("cookie", r#"(?i)cookie[\\"'*]{0,2}:[ *]{0,4}[\\"'`]{0,2}[\w.-]{1,64}="#, cookie),
        rule("command_password", COMMAND, argument),
        rule("assignment", assignment::CUE, assignment::secret),
        rule(HOME_PATH, r"(?:/home/|/Users/|[A-Z]:(?:\\{1,2}|/)Users(?:\\{1,2}|/))", home_path),
    ]
}

const PRIVATE_KEY: &str = r"-----BEGIN[ A-Z0-9]{0,24} PRIVATE KEY(?: BLOCK)?-----";

const WEBHOOK: &str =
    r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/";

const AUTHORIZATION: &str = r#"(?ix)
    authorization [\\"'*\]]{0,3} \x20? [:=,] [\x20*]{0,4} [\\"'`]{0,2} (?:[a-z][\w-]{2,20}\x20)?
  | bearer\x20"#;

/// Programs that take a password under a one-letter flag.
const COMMAND: &str = r"(?x)
    (?:mysql|mariadb)[\w-]{0,8} (?:\x20[^\s|;&]+){0,12}? \x20-p
  | sshpass\x20-p\x20?
  | (?:docker|podman)\x20login (?:\x20[^\s|;&]+){0,12}? \x20-p\x20
  | redis-cli (?:\x20[^\s|;&]+){0,12}? \x20-a\x20
  | curl (?:\x20[^\s|;&]+){0,12}? \x20(?:-u|--user)\x20['\x22]?[\w.@-]{0,60}:";

/// A key from its header on. Its lines may be quoted, numbered or escaped, and it may be cut off.
fn private_key(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    static NEXT: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let gap = r#"(?:[\s>"',+|:#*-]|\\[rn]|\d){0,40}?"#;
        let field = r"(?:Proc-Type|DEK-Info|Version|Comment): [ \w,.-]{0,80}";
        [
            format!(r"^{gap}(?:[A-Za-z0-9+/]{{16,}}=*|{field})"),
            format!(r"^(?:{gap}[A-Za-z0-9+/=]{{1,16}}){{0,2}}{gap}-----END[ A-Z0-9]{{0,40}}-----"),
            r"(?m)\A(?:\s|\\[rn]){1,20}[A-Za-z0-9+/=]{1,16}(?:\r?$|\.\.\.)".to_owned(),
        ]
        .map(|pattern| ascii_regex(&pattern))
    });
    let [line, footer, stump] = &*NEXT;
    let mut end = cue.end;
    while let Some(line) = line.find(&text[end..]) {
        end += line.end();
    }
    let ending = footer.find(&text[end..]).or_else(|| stump.find(&text[end..]));
    end += ending.map_or(0, |ending| ending.end());
    // A header alone is code or prose about keys.
    (end > cue.end).then_some(cue.start..end)
}

/// The password in `scheme://user:password@host`, or a token that stands in the user's place.
fn url_password(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let rest = &text[cue.end..];
    let authority = &rest[..run(rest, |b| b.is_ascii_graphic() && !b"/\"`<>".contains(b))];
    let user_info = &authority[..authority.iter().rposition(|&b| b == b'@')?];
    let (start, is_secret) = match user_info.iter().position(|&b| b == b':') {
        Some(colon) => (colon + 1, !is_placeholder(&user_info[colon + 1..])),
        None => (0, is_random(user_info)),
    };
    is_secret.then(|| cue.end + start..cue.end + user_info.len())
}

fn webhook(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let length = run(&text[cue.end..], |b| b.is_ascii_alphanumeric() || b"/_-".contains(b));
    (length >= 24).then(|| cue.end..cue.end + length)
}

fn authorization(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let value = Value::at(text, cue.end, b"");
    let sample = value.sample();
    let header = text[cue].to_ascii_lowercase();
    // After the header's name and a scheme it is a credential, however plain it looks.
    let certain = header.starts_with(b"authorization")
        && [&b"basic "[..], b"bearer ", b"token "].iter().any(|scheme| header.ends_with(scheme))
        && (sample.len() >= 8 || is_mixed(sample));
    let likely = is_random(sample) || (is_mixed(sample) && sample.len() >= 12);
    ((certain || likely) && !is_placeholder(sample) && !is_code(sample)).then(|| value.span())
}

/// Everything from the first cookie's value to the end of the header.
fn cookie(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    if [&b"${"[..], b"{", b"<", b"[REDACTED"].iter().any(|mark| text[cue.end..].starts_with(mark)) {
        return None;
    }
    let in_quotes = text[cue.start.saturating_sub(5)..cue.end].iter().find(|b| b"\"'`".contains(b));
    let length = run(&text[cue.end..], |b| !b"\r\n".contains(b) && Some(b) != in_quotes);
    Some(cue.end..cue.end + length)
}

fn argument(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let value = Value::at(text, cue.end, b"");
    (!is_placeholder(value.sample())).then(|| value.span())
}

/// A home folder, up to and including the user's name.
fn home_path(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let before = &text[cue.start.saturating_sub(8)..cue.start];
    let word = run_back(before, |b| b.is_ascii_alphanumeric() || b"._~".contains(b));
    // Otherwise it is the middle of a URL or of another path.
    let begins_path = word == 0 || before.ends_with(b"\\n") || before.ends_with(b"/mnt/c");
    if !begins_path {
        return None;
    }
    let rest = &text[cue.end..];
    let name = &rest[..run(rest, |b| b.is_ascii_alphanumeric() || b"._-".contains(b) || *b > 127)];
    let length = name.len() - run_back(name, |&b| b == b'.');
    (length > 0).then(|| cue.start..cue.end + length)
}
