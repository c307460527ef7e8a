//! Values given away by the name before them: in `.env` files, configuration, code, flags, query
//! strings, tables and sentences.
//!
//! Such a value is removed unless it is plainly a placeholder, code or prose. The name says how
//! likely a secret is, and the form says how likely code or prose is instead.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::ascii_regex;
use crate::name::{Name, names_a_secret};
use crate::prose::{is_gibberish, is_inflected, is_label, is_ordinary_word, is_passphrase};
use crate::value::{
    Value, is_identifier, is_mixed, is_placeholder, is_random, is_slug, line_before, run, run_back,
};

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `NAME=value`, `--name=value`, `?name=value`: no language has code in that place.
    Literal,
    /// `--name value`, which is also how a sentence mentions a flag.
    Flag,
    /// `name: value`, `name=value`, `ENV NAME value`: configuration, or code.
    Setting,
    /// `name = value`: code, or configuration.
    Statement,
    /// `the name is value`.
    Sentence,
    /// The value merely comes next, as in `with the name value`.
    Neighbour,
}

/// What can stand between a name and its value. The first that fits counts.
const LINK: &str = r#"(?x) ^[\\"'`*\]]{0,3} (?:
      :\x20&?(?:'static\x20)?\w{1,12}\x20=\x20
    | :\x20{0,4} (?:[|>][+-]?)? \r?\n [\x20\t]{0,40}
    | (?:[\x20\t]|\xC2\xA0){0,40} (?: :=|=>|->|:\*\*|[:=|]|(?u:[：＝→│]) ) [\x20\t]{0,40}
    | [>(]
    | \x20[\x80-\xFF]{2,40}:\x20
    | \x20\([^()\n]{1,30}\):\*{0,2}\x20
    | (?: \x20(?u:for|of|on|de|du|del|do|da|für|van|voor|dla|для|от) (?:\x20[^\s:,]{1,40}){1,5}? )?
      (?: \x20(?u:is\x20now|is\x20set\x20to|is|was|ist|lautet|est|es|é|è|är|er|—|–):?\x20 | \x20?:\x20 )
    | \x20(?:(?:re)?set\x20|changed\x20)?to:?\x20
    | (?u:[是为為は은는]) (?::|(?u:：))? \x20?
    | (?:\\\r?\n)? [\x20\t]{1,40}
)"#;

/// The first bytes of Chinese, Japanese and Korean characters, which follow a value with no space.
const EAST_ASIAN: &[u8] = b"\xE3\xE4\xE5\xE6\xE7\xE8\xE9\xEA\xEB\xEC\xED\xEF";

/// The secret assigned to the name at `at`, if there is one.
pub(crate) fn secret(text: &[u8], at: Range<usize>) -> Option<Range<usize>> {
    static LINKS: LazyLock<Regex> = LazyLock::new(|| ascii_regex(LINK));
    let link = LINKS.find(&text[at.end..])?.as_bytes();
    let (before, name) = (text[..at.start].last().copied(), &text[at.clone()]);
    if text[..at.start].ends_with(b"[REDACTED:") {
        return None;
    }
    let kind = Name::of(name)?;
    let stops: &[u8] = match (before, link) {
        (Some(b'?' | b'&'), _) => b"&#",
        (Some(b';'), _) => b";",
        (_, b">") => b"<",
        _ if !name.is_ascii() || !link.is_ascii() => EAST_ASIAN,
        _ => b"",
    };
    let start = at.end + link.len();
    if link.starts_with(b":") && link.contains(&b'\n') {
        return on_next_line(kind, text, start, link);
    }
    let (mut value, line) = (Value::at(text, start, stops), line_before(text, at.start));
    let form = form(line, name, link, &value)?;
    value.stands_alone = form == Form::Literal && matches!(line, b"" | b"export ");
    let sample = value.sample();
    let is_operator = sample.starts_with(b"=") || (link == b":" && sample.starts_with(b":"));
    if is_operator || is_placeholder(sample) {
        return None;
    }
    let is_field = form == Form::Setting && line.iter().all(|b| b" \t-".contains(b));
    if is_field && kind == Name::Password && !value.is_quoted() && is_passphrase(value.line()) {
        return Some(start..start + run(&text[start..], |b| !b"\r\n".contains(b)));
    }
    // Elsewhere a digest under such a name is an id, but in a link it grants access.
    let signs_link = stops == b"&#" && name.to_ascii_lowercase().ends_with(b"signature");
    let is_secret = looks_secret(kind, form, &value)
        || (signs_link && is_random(sample))
        || (kind != Name::Related && is_plain_secret(kind, form, &value, line, name));
    is_secret.then(|| value.span())
}

/// `None` if what follows the name is no value at all. `line` is what stands before the name.
fn form(line: &[u8], name: &[u8], link: &[u8], value: &Value) -> Option<Form> {
    let is_flag = name.starts_with(b"--") || (name.starts_with(b"-") && line.ends_with(b" "));
    let is_variable = name.is_ascii() && !name.iter().any(u8::is_ascii_lowercase);
    let has = |mark: &str| link.windows(mark.len()).any(|it| it == mark.as_bytes());
    let is_joined = name.iter().any(|b| b"_.".contains(b));
    Some(match link {
        b"=" if is_flag
            || is_variable
            || matches!(line.last(), Some(b'?' | b'&' | b';' | b'=')) =>
        {
            Form::Literal
        }
        // An empty variable, before a line break or the next variable.
        b"= " if value.is_continued || (is_variable && value.sample().contains(&b'=')) => {
            return None;
        }
        b"=" => Form::Setting,
        b">" if line.ends_with(b"<") => Form::Setting,
        [.., b'('] if value.is_string() && takes_a_secret(name) => Form::Statement,
        [.., b'('] => return None,
        _ if is_gap(link) && is_flag && link != b" " && is_help(line, value) => return None,
        _ if is_gap(link) && is_flag => Form::Flag,
        _ if is_gap(link) && value.ends_line() && is_directive(line, name, link) => Form::Setting,
        _ if is_gap(link) && link != b" " => return None,
        _ if has("=") => Form::Statement,
        // Without spaces, it parts the branches of a pattern.
        b"|" if !line.starts_with(b"|") => return None,
        _ if has("|") || has("│") => {
            if is_joined {
                Form::Setting
            } else {
                Form::Neighbour
            }
        }
        _ if name == b"pass" && link.starts_with(b" ") && !has(":") => return None,
        _ if is_gap(link) || has("to ") || has(">") => Form::Neighbour,
        _ if link.iter().any(u8::is_ascii_alphabetic) => Form::Sentence,
        _ if has(":") || has("：") || has("＝") => Form::Setting,
        _ if link.is_ascii() => Form::Neighbour,
        _ => Form::Sentence,
    })
}

/// Whether `link` is only what parts two arguments of a command.
fn is_gap(link: &[u8]) -> bool {
    link.iter().all(|b| b.is_ascii_whitespace() || *b == b'\\')
}

/// Whether a flag begins its line and words follow it, as in `-p, --password   Your password`.
fn is_help(line: &[u8], value: &Value) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"^[A-Za-z]{1,20} [A-Za-z(]"));
    matches!(line.trim_ascii_end().last(), None | Some(b',')) && WORDS.is_match(value.line())
}

/// Whether a line is a setting with no sign in it, as in `ENV DB_PASSWORD x` or `requirepass x`.
fn is_directive(line: &[u8], name: &[u8], gap: &[u8]) -> bool {
    static SETTER: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r"(?:\b(?:ENV|setenv|setx|set(?: -\w+)?|SET)|#define) $"));
    let is_english = [&b"password"[..], b"secret", b"token", b"pass", b"credentials"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(name));
    let is_heading = (is_english && gap == b" ") || !name.is_ascii() || name.contains(&b' ');
    (!is_english && SETTER.is_match(line)) || (!is_heading && line.trim_ascii().is_empty())
}

/// Whether a function of this name is handed the secret, and not asked for it.
fn takes_a_secret(function: &[u8]) -> bool {
    static TAKES: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(r"(?i)(?:^|\.)(?:(?:set|with|check|verify|hash)\w*|passw(?:or)?d|api_?key)$")
    });
    TAKES.is_match(function)
}

/// A YAML block, or a value that stands alone under its label.
fn on_next_line(name: Name, text: &[u8], start: usize, link: &[u8]) -> Option<Range<usize>> {
    let value = Value::at(text, start, b"");
    let indent = run_back(link, |b| b" \t".contains(b));
    if is_placeholder(value.sample()) {
        return None;
    }
    if name == Name::Related || indent == 0 || !link.iter().any(|b| b"|>".contains(b)) {
        let is_alone = value.ends_line() && !value.sample().iter().any(|b| b":=".contains(b));
        let is_secret =
            is_alone && !value.is_string() && looks_secret(name, Form::Neighbour, &value);
        return is_secret.then(|| value.span());
    }
    let line_end = |from: usize| from + run(&text[from..], |b| *b != b'\n');
    let mut end = line_end(start);
    while text.get(end + 1..).is_some_and(|next| next.starts_with(&text[start - indent..start])) {
        end = line_end(end + 1);
    }
    Some(start..end - usize::from(text[end - 1] == b'\r'))
}

/// Whether the form leaves no doubt, or the value looks like a secret in itself.
fn looks_secret(name: Name, form: Form, value: &Value) -> bool {
    let sample = value.sample();
    let in_prose = matches!(form, Form::Sentence | Form::Neighbour);
    match (name, form) {
        (Name::Related, _) => is_random(sample) && !is_identifier(sample) && !value.is_code(),
        // `TOKEN=os.getenv("TOKEN")` is code, even without the spaces.
        (_, Form::Literal) => value.is_string() || !matches!(sample.last(), Some(b'(' | b'[')),
        (_, Form::Flag) => !is_ordinary_word(sample),
        (Name::Password, _) if value.is_string() => !is_label(sample),
        _ if !value.is_string() && value.is_code() => false,
        _ if is_random(sample) => true,
        _ if names_a_secret(sample) => false,
        (Name::Password, _) => is_gibberish(sample) || (is_mixed(sample) && sample.len() >= 6),
        (Name::Token, _) if in_prose => {
            sample.len() >= 12 && (is_gibberish(sample) || (is_mixed(sample) && !is_slug(sample)))
        }
        (Name::Token, _) => sample.len() >= 8 && (is_gibberish(sample) || is_mixed(sample)),
    }
}

/// Whether a value that could be a word or a variable is neither, going by what surrounds it.
fn is_plain_secret(kind: Name, form: Form, value: &Value, line: &[u8], name: &[u8]) -> bool {
    /// The end of the line, a remark, or the next field.
    static FIELD_END: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r#"^(?:[.;]?[\x20\t]*(?:$|[\r\n<|"'`]|\\n|[^\x00-\x7F])|[\x20\t]+(?:#|//|\()|[,;]?\x20+[\w.-]+[=:])"#,
        )
    });
    static SENTENCE_END: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r"^\.?(?:$|[\r\n])|^\.\x20"));
    let (sample, rest) = (value.sample(), value.rest());
    let shortest = if kind == Name::Password { 4 } else { 8 };
    if sample.len() < shortest || is_ordinary_word(sample) || is_label(sample) {
        return false;
    }
    match form {
        Form::Literal | Form::Flag | Form::Neighbour => false,
        Form::Sentence => {
            let stands_out = value.is_quoted() || SENTENCE_END.is_match(rest);
            kind == Name::Password && stands_out && !is_inflected(sample) && !value.is_code()
        }
        _ if value.is_string() => {
            sample.iter().all(|b| b.is_ascii_alphanumeric() || b"+/=.~_-".contains(b))
                && !value.is_code()
        }
        Form::Setting | Form::Statement => {
            // Words joined by underscores are a variable, unless they are all that a setting holds.
            let is_whole = form == Form::Setting && value.ends_line() && is_slug(sample);
            (is_whole || !value.is_code())
                && (value.is_quoted() || FIELD_END.is_match(rest))
                && !is_in_code(form, line, name, rest)
        }
    }
}

/// Whether the line is one of a program, where a bare word is a variable or a type.
fn is_in_code(form: Form, line: &[u8], name: &[u8], rest: &[u8]) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"(?:\w\([^)]*|\{[^}]*|\b(?:let|mut|var|val|const|pub|final|readonly|type|local)\x20|[$&@]|[^*]\*)$",
        )
    });
    let is_member = name.starts_with(b"self.") || name.starts_with(b"this.");
    let is_indented_statement = form == Form::Statement && line.starts_with(b"  ");
    let ends_statement = matches!(rest, [b';'] | [b';', b'\r' | b'\n', ..])
        && (form == Form::Statement || line.ends_with(b" "));
    is_member || is_indented_statement || ends_statement || OPENING.is_match(line)
}
