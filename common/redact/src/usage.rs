//! Values that have no name, and are given away by what is done with them: someone logs in with
//! one, a service accepts it, or a program hands it to a function that takes credentials.

use std::ops::Range;

use crate::bytes::{is_mixed, run};
use crate::column;
use crate::prose::is_gibberish;
use crate::value::{Value, is_identifier, is_placeholder, is_random};

pub(crate) const SENTENCE_CUE: &str = r"(?x)
    (?:[Ll]og|[Ss]ign)(?:ged|ed|s|ging|ing)?[\x20-]?[io]n\b | [Cc]red(?:ential)?s | uthenticate[ds]?
  | (?:accept|reject)(?:ed|s)\x20 | [Rr]evoked\x20 | (?:set|changed|rotated)\x20it\x20to\x20";

pub(crate) const CALL_CUE: &str = r"(?x)
    (?: [Cc]onnect(?:ion)? | [Ll]ogin | [Aa]uth(?:enticate)?=? | Credentials? | [Hh]mac(?:\.[Nn]ew)? | HMAC
      | sign | (?:en|de)crypt | Fernet | AES\.new | SecretKeySpec ) \(";

/// How far back "it" is taken to refer.
const REFERENCE_REACH: usize = 200;
const LONGEST_ARGUMENTS: usize = 400;

pub(crate) fn in_sentence(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    let user = ascii_regex!(
        r"^:?\x20(?:(?:with|as|using|are|is)\x20)?`?[\w.@-]{1,40}`?(?:\x20/\x20|[/:])"
    );
    let means = ascii_regex!(r"^\x20(?:with|using)\x20");
    let mention = ascii_regex!(r"(?i)pass(?:word|phrase)(?:[^\n]|\n[^\n])*$");
    let (words, rest) = (&text[cue.clone()], &text[cue.end..]);
    let value_after = |length: usize| Value::at(text, cue.end + length, b"");
    let (value, looks_right): (_, fn(&Value) -> bool) = if words.ends_with(b" to ") {
        let before = &text[cue.start.saturating_sub(REFERENCE_REACH)..cue.start];
        (mention.is_match(before).then(|| value_after(0))?, is_password)
    } else if words.ends_with(b" ") {
        (value_after(0), is_key)
    } else if let Some(user) = user.find(rest) {
        (value_after(user.end()), is_password)
    } else {
        (value_after(means.find(rest)?.end()), is_key)
    };
    looks_right(&value).then(|| value.span())
}

/// The strings among a call's arguments that look like a key, or like a password after a user's name.
pub(crate) fn in_call(text: &[u8], cue: Range<usize>) -> Vec<Range<usize>> {
    let rest = &text[cue.end..text.len().min(cue.end + LONGEST_ARGUMENTS)];
    let arguments = cue.end..cue.end + run(rest, |b| !b")\n".contains(b));
    let (mut found, mut follows_string) = (Vec::new(), false);
    for argument in column::cells(text, arguments, b',') {
        let value = Value::at(text, argument.start, b"");
        if value.is_string() && (is_key(&value) || (follows_string && is_password(&value))) {
            found.push(value.span());
        }
        follows_string = value.is_string();
    }
    found
}

fn is_password(value: &Value) -> bool {
    let sample = value.sample();
    let is_address = sample.iter().any(|b| b"./:".contains(b));
    (is_gibberish(sample) || (is_mixed(sample) && sample.len() >= 7))
        && !is_address
        && !is_placeholder(sample)
        && !value.is_code()
}

/// Ids such as `ch_…` and digests are accepted and rejected too, but are no keys.
fn is_key(value: &Value) -> bool {
    let sample = value.sample();
    sample.len() >= 20
        && is_random(sample)
        && !is_identifier(sample)
        && sample.iter().all(|b| b.is_ascii_alphanumeric() || b"+/=".contains(b))
}
