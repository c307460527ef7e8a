//! Values given away by the name before them: in `.env` files, configuration, code, flags, query
//! strings, tables and sentences.
//!
//! The name says how likely a secret is, the form says how likely code or prose is instead, and
//! together they set how much like a secret the value has to look.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::ascii_regex;
use crate::value::{
    Value, is_code, is_identifier, is_mixed, is_placeholder, is_random, is_slug, run, run_back,
};

/// Every name of interest holds one of these.
pub(crate) const CUE: &str = "(?i)pass|pwd|secret|token|key|credential|auth|sig|pin|salt";

const LONGEST_NAME: usize = 64;

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Name {
    /// A person may have chosen it, so it can look like anything.
    Password,
    /// A credential, though lexers have tokens too.
    Token,
    /// It merely has to do with secrets.
    Related,
}

impl Name {
    pub fn of(name: &[u8]) -> Option<Self> {
        static KINDS: LazyLock<[(Regex, Option<Name>); 8]> = LazyLock::new(|| {
            let password = r"(?x)
                (?i: (?: pass(?:word|wd|phrase|code) | secret | [_.-]pwd | [_-]pass
                       | (?:db|pg|sql|smtp|mail|ftp|ssh|ldap|redis|mongo|admin|root|user)(?:pass|pwd) )
                     (?: [_-]? (?:\d+|prod|production|live|staging|stage|dev|test|qa|local|old|new) )*
                   | _pin\d? )$
              | ^(?:-*pass|P?[Pp]wd)$";
            let about_one = r"(?ix) (?:passw(?:or)?d|passphrase|secret) (?:[_-]\w+)* [_-] (?:
                len|length|min|max|size|bytes|bits|chars|count|limit|age|ttl|timeout|expiry|expires
              | expiration|seconds|minutes|hours|days|at|attempts|rounds|cost|iterations|strength
              | policy|pattern|regex|re|rule|format|encoding|algorithm|method|mode|type|version
              | hasher|validator|encoder|enabled|disabled|required|reset|label|prompt|message|msg
              | error|hint|text|placeholder|field|input|header|param|prefix|suffix|env|var|stdin
              | command|cmd|ref|arn|provider|backend|manager|store|engine|region|namespace|endpoint
              | id|hash|path|file|dir|url|uri|name|sock )s?$";
            let variable = r"^[^a-z]*(?:PASSW(?:OR)?D|PASSPHRASE|SECRET)_[A-Z0-9_]+$";
            let suffixed = r"(?i)^\w[\w.-]*_(?:passw(?:or)?d|secret)_\w+$|^passw(?:or)?d_\w+$";
            let token = r"(?ix)(?:token|credentials?|key_base|[_-]pat
                |(?:api|access|account|secret|private|signing|encryption|master|license|app|auth)[_.-]?key)\d?$";
            let harmless_ending = r"(?i)(?:id|hash|path|file|dir|url|name|sock)$";
            let harmless = r"(?i)pub|cache|idempot|author(?:$|[^i])";
            let related = r"(?i)password|secret|token|key|credential|(?:auth|sig|signature|salt)$";
            [
                (ascii_regex(password), Some(Name::Password)),
                (ascii_regex(token), Some(Name::Token)),
                (ascii_regex(harmless_ending), None),
                (ascii_regex(about_one), Some(Name::Related)),
                (ascii_regex(variable), Some(Name::Password)),
                // In lower case it is as often a name in code, so its value has more to prove.
                (ascii_regex(suffixed), Some(Name::Token)),
                (ascii_regex(harmless), None),
                (ascii_regex(related), Some(Name::Related)),
            ]
        });
        KINDS.iter().find(|(pattern, _)| pattern.is_match(name))?.1
    }
}

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `NAME=value`, `--name=value`, `?name=value`: no language has code in that place.
    Literal,
    /// `--name value`, which is also how a sentence mentions a flag.
    Flag,
    /// `name: value` or `name=value`: configuration, or code.
    Setting,
    /// `name = value`: mostly code.
    Statement,
    /// `the name is value`, or neighbouring cells of a table.
    Prose,
}

/// The secret assigned to the name that holds `cue`, if there is one.
pub(crate) fn secret(text: &[u8], cue: Range<usize>) -> Option<Range<usize>> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r#"(?x) ^[\\"'`*\]]{0,3} (?:
                :\x20&?(?:'static\x20)?\w{1,12}\x20=\x20
              | [\x20\t]{0,40} (?: :=|=>|:\*\*|[:=|] ) [\x20\t]{0,40}
              | > | \x20(?:is|was|to|is\x20now|is\x20set\x20to):?\x20
              | (?:\\\r?\n)? [\x20\t]{1,40}
            )"#,
        )
    });
    let in_name = |b: &u8| b.is_ascii_alphanumeric() || b"_-.".contains(b);
    let start =
        cue.start - run_back(&text[cue.start.saturating_sub(LONGEST_NAME)..cue.start], in_name);
    let end = cue.end + run(&text[cue.end..text.len().min(cue.end + LONGEST_NAME)], in_name);
    let link = LINK.find(&text[end..])?.as_bytes();
    let (before, name) = (text[..start].last().copied(), &text[start..end]);
    if text[..start].ends_with(b"[REDACTED:") {
        return None;
    }

    let form = form(before, name, link);
    let is_wide_gap = link != b" " && is_gap(link);
    let is_empty = link == b"= " && text[end + link.len()..].starts_with(b"\\");
    if is_empty || (is_wide_gap && (form != Form::Flag || is_help(text, start, end + link.len()))) {
        return None;
    }
    let stops: &[u8] = match (before, link) {
        (Some(b'?' | b'&'), _) => b"&#",
        (Some(b';'), _) => b";",
        (_, b">") => b"<",
        _ => b"",
    };
    let mut value = Value::at(text, end + link.len(), stops);
    value.stands_alone = form == Form::Literal
        && (matches!(before, None | Some(b'\n')) || text[..start].ends_with(b"\nexport "));
    let sample = value.sample();
    // Most cues are words in a sentence, and this is the quickest way to tell.
    if form == Form::Prose && !value.is_string() && !is_mixed(sample) && !is_random(sample) {
        return None;
    }
    let is_operator = sample.starts_with(b"=") || (link == b":" && sample.starts_with(b":"));
    let is_secret =
        !is_operator && looks_secret(Name::of(name)?, form, &value) && !is_placeholder(sample);
    is_secret.then(|| value.span())
}

fn form(before: Option<u8>, name: &[u8], link: &[u8]) -> Form {
    let is_flag = name.starts_with(b"--");
    let is_variable = !name.iter().any(u8::is_ascii_lowercase);
    match link {
        b"=" if is_flag || is_variable || matches!(before, Some(b'?' | b'&' | b';' | b'=')) => {
            Form::Literal
        }
        _ if is_flag && is_gap(link) => Form::Flag,
        b"=" => Form::Setting,
        b">" if before == Some(b'<') => Form::Setting,
        _ if link.contains(&b'=') => Form::Statement,
        _ if link.contains(&b':') && !link.iter().any(u8::is_ascii_alphabetic) => Form::Setting,
        _ => Form::Prose,
    }
}

/// Whether `link` is only what parts two arguments of a command.
fn is_gap(link: &[u8]) -> bool {
    link.iter().all(|b| b.is_ascii_whitespace() || *b == b'\\')
}

/// Whether a flag begins its line and words follow it, as in `-p, --password   Your password`.
fn is_help(text: &[u8], flag: usize, value: usize) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"^[A-Za-z]{1,20} [A-Za-z(]"));
    let indent = run_back(&text[..flag], |b| b" \t".contains(b));
    matches!(text[..flag - indent].last(), None | Some(b'\n' | b','))
        && WORDS.is_match(&text[value..])
}

fn looks_secret(name: Name, form: Form, value: &Value) -> bool {
    let sample = value.sample();
    match (name, form) {
        (Name::Related, _) => is_random(sample) && !is_identifier(sample) && !is_code(sample),
        (_, Form::Literal) => value.is_string() || !is_call(sample),
        (_, Form::Flag) => !is_ordinary_word(sample),
        (Name::Password, _) if value.is_string() => !is_label(sample),
        _ if !value.is_string() && is_code(sample) => false,
        (Name::Password, Form::Setting) if value.ends_line() && is_slug(sample) => {
            !is_ordinary_word(sample) && !is_label(sample)
        }
        (Name::Password, _) => is_random(sample) || (is_mixed(sample) && sample.len() >= 6),
        (Name::Token, Form::Prose) => is_random(sample),
        (Name::Token, _) => is_random(sample) || (is_mixed(sample) && sample.len() >= 8),
    }
}

/// `TOKEN=os.getenv("TOKEN")` is code, even without the spaces.
fn is_call(value: &[u8]) -> bool {
    matches!(value.last(), Some(b'(' | b'['))
}

/// Whether `value` is a form's label or message, as in `{"password": "Must not be empty"}`.
fn is_label(value: &[u8]) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(r"^[A-Z][a-z]* [a-z]+ |^(?i:[a-z_ -]*(?:password|secret)[a-z_ :-]*)$|^[ ,)]")
    });
    LABEL.is_match(value)
}

/// Whether `value` is a type, or a word that follows the mention of a flag.
fn is_ordinary_word(value: &[u8]) -> bool {
    const WORDS: &str = "a an and are argument as at bool but bytes can flag for from has if in \
        instead int is now of option optional or required so str string text that the to unchanged \
        was when which will with";
    WORDS.split(' ').any(|word| word.as_bytes() == value)
        || !value.iter().any(u8::is_ascii_alphanumeric)
}
