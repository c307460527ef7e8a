//! The built-in rules that go by context, not by a provider's prefix.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::bytes::{is_mixed, run, run_back};
use crate::url::in_url;
use crate::value::{Value, is_placeholder, is_random, line_before};
use crate::{
    Finding, ascii_regex, assignment, column, command, credential_file, list, name, pair,
    private_key, sql, url, usage,
};

pub(crate) const HOME_PATH: &str = "home_path";

/// Says which bytes near a cue are secret, in order. To keep a search linear, it reads a bounded
/// stretch beyond the cue and the bytes that it returns.
type Locate = Box<dyn Fn(&[u8], Range<usize>) -> Vec<Range<usize>> + Send + Sync>;

/// A cue, and each named way to find a secret near it.
struct Rule {
    cue: Regex,
    ways: Vec<(&'static str, Locate)>,
}

impl Rule {
    fn new<Spans: IntoIterator<Item = Range<usize>> + 'static>(
        name: &'static str,
        cue: &str,
        locate: fn(&[u8], Range<usize>) -> Spans,
    ) -> Self {
        Self { cue: ascii_regex(cue), ways: Vec::new() }.and(name, locate)
    }

    fn and<Spans: IntoIterator<Item = Range<usize>> + 'static>(
        mut self,
        name: &'static str,
        locate: fn(&[u8], Range<usize>) -> Spans,
    ) -> Self {
        let locate = Box::new(move |text: &[u8], cue| locate(text, cue).into_iter().collect());
        self.ways.push((name, locate));
        self
    }

    fn find(&self, text: &[u8], found: &mut Vec<Finding>) {
        // Each way passes over the cues that lie before the end of what it has found.
        let (mut at, mut ends) = (0, vec![0; self.ways.len()]);
        while let Some(cue) = self.cue.find_at(text, at) {
            for ((rule, locate), end) in self.ways.iter().zip(&mut ends) {
                if cue.start() >= *end {
                    for span in locate(text, cue.range()) {
                        *end = span.end.max(*end);
                        found.push(Finding { rule, span });
                    }
                }
            }
            at = cue.end().max(ends.iter().copied().min().unwrap_or_default());
        }
    }
}

pub(crate) fn find(text: &str) -> Vec<Finding> {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(built_in);
    let mut found = Vec::new();
    RULES.iter().for_each(|rule| rule.find(text.as_bytes(), &mut found));
    found
}

fn built_in() -> Vec<Rule> {
    vec![
        Rule::new("private_key", private_key::CUE, private_key::secret),
        Rule::new("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]+){0,3}", |_, cue| Some(cue)),
        Rule::new("url_password", "://", url::password),
        Rule::new("webhook", WEBHOOK, webhook),
        Rule::new("authorization", AUTHORIZATION, authorization),
        Rule::new("cookie", r#"(?i)cookie[\\"'*]{0,2}:[ *]{0,4}[\\"'`]{0,2}[\w.-]{1,64}="#, cookie),
        Rule::new("url_password", ADDRESS, address_password),
        Rule::new("command_password", &command::argument_cue(), command::argument),
        Rule::new("command_password", command::READER_CUE, command::piped),
        Rule::new("credential_file", credential_file::PGPASS_CUE, credential_file::pgpass),
        Rule::new("credential_file", credential_file::SASL_CUE, credential_file::sasl_passwd),
        Rule::new("credential_file", credential_file::NETRC_CUE, credential_file::netrc),
        Rule::new("sql_password", sql::CUE, sql::secrets),
        Rule::new("assignment", &name::cue(), named).and("column", column::secrets),
        Rule::new("credential_use", usage::SENTENCE_CUE, usage::in_sentence),
        Rule::new("credential_use", usage::CALL_CUE, usage::in_call),
        Rule::new(HOME_PATH, r"/home/|/Users/|:(?:\\{1,2}|/)Users(?:\\{1,2}|/)", home_path),
    ]
}

fn named(text: &[u8], cue: Range<usize>) -> Vec<Range<usize>> {
    let name = name::around(text, cue);
    match pair::secret(text, name.clone()).or_else(|| assignment::secret(text, name.clone())) {
        Some(secret) => vec![secret],
        None => list::secrets(text, name),
    }
}

const WEBHOOK: &str =
    r"hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/";

const AUTHORIZATION: &str = r#"(?ix)
    authorization [\\"'*\]]{0,3} [\x20\t]* [:=,] [\x20\t*]* [\\"'`]{0,2}
        (?:[a-z][\w-]{2,20}[\x20\t]+)?
  | bearer[\x20\t]+"#;

/// The addresses of Oracle and of Go's MySQL driver, which have no `://`.
const ADDRESS: &str = r"(?x)
    (?: jdbc:oracle:\w{3,4}: | (?:sqlplus|expdp|impdp)\x20(?:-\w\x20)? ) \w{1,40}/[^\s@]{1,100}@
  | @(?:tcp|unix)\(";

fn address_password(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let (user, end, separator) = match text[cue.start] {
        b'@' => {
            let in_login = |b: &u8| in_url(b) && *b != b'\'';
            (cue.start - run_back(line_before(text, cue.start), in_login), cue.start, b':')
        }
        _ => (cue.start, cue.end - 1, b'/'),
    };
    let start = user + 1 + text[user..end].iter().position(|&b| b == separator)?;
    (!is_placeholder(&text[start..end])).then_some(start..end)
}

fn webhook(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let length = run(&text[cue.end..], |b| b.is_ascii_alphanumeric() || b"/_-".contains(b));
    (length >= 24).then(|| cue.end..cue.end + length)
}

fn authorization(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let parameter_list = ascii_regex!(r"^\w{1,32}=[^=\s](?:,\r?\n[ \t]|[^\r\n])*");
    let header = text[cue.clone()].to_ascii_lowercase();
    let has_scheme = |schemes: &[&str]| {
        header.starts_with(b"authorization")
            && schemes.iter().any(|scheme| header.trim_ascii_end().ends_with(scheme.as_bytes()))
    };
    if has_scheme(&["digest", "oauth", "hawk", "signature", "token", "hmac-sha256"])
        && let Some(parameters) = parameter_list.find(&text[cue.end..])
    {
        return Some(cue.end..cue.end + parameters.end());
    }
    let value = Value::at(text, cue.end, b"");
    let sample = value.sample();
    // After the header's name and a scheme it is a credential, however plain it looks.
    let certain =
        has_scheme(&["basic", "bearer", "token"]) && (sample.len() >= 8 || is_mixed(sample));
    let likely = is_random(sample) || (is_mixed(sample) && sample.len() >= 12);
    ((certain || likely) && !is_placeholder(sample) && !value.is_code()).then(|| value.span())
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

/// A home folder, up to and including the user's name.
fn home_path(text: &[u8], mut cue: Range<usize>) -> Option<Range<usize>> {
    // A drive's letter is no part of the cue, which is found much faster without it.
    if text[cue.start] == b':' {
        cue.start = cue.start.checked_sub(1).filter(|&drive| text[drive].is_ascii_uppercase())?;
    }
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
