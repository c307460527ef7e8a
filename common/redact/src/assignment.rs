//! Values given away by the name before them: in `.env` files, configuration, code, flags, query
//! strings, tables and sentences.
//!
//! Such a value is removed unless it is plainly a placeholder, code or prose. The name says how
//! likely a secret is, and the form says how likely code or prose is instead.

use std::ops::Range;

use crate::bytes::{is_mixed, run, run_back};
use crate::form::{self, Form};
use crate::name::{Name, names_a_secret};
use crate::prose::{is_gibberish, is_inflected, is_label, is_ordinary_word, is_passphrase};
use crate::value::{Value, is_identifier, is_placeholder, is_random, is_slug, line_before};

/// The first bytes of Chinese, Japanese and Korean characters, which follow a value with no space.
const EAST_ASIAN: &[u8] = b"\xE3\xE4\xE5\xE6\xE7\xE8\xE9\xEA\xEB\xEC\xED\xEF";

/// The secret assigned to the name at `at`, if there is one.
pub(crate) fn secret(text: &[u8], at: Range<usize>) -> Option<Range<usize>> {
    if text[..at.start].ends_with(b"${") && text[at.end..].starts_with(b":") {
        return default(text, at);
    }
    linked(text, at.clone()).or_else(|| after_long_label(text, at))
}

/// A variable's default in a shell, Compose or Spring: `${NAME:-value}` or `${NAME:value}`.
fn default(text: &[u8], at: Range<usize>) -> Option<Range<usize>> {
    let start = match text.get(at.end + 1)? {
        b'-' | b'=' => at.end + 2,
        b'?' | b'+' => return None,
        _ => at.end + 1,
    };
    let value = Value::at(text, start, b"}");
    let is_slice =
        value.sample().iter().all(|b| b.is_ascii_digit() || *b == b':') && start == at.end + 1;
    (!is_slice && value.is_data_for(Name::of(&text[at])?)).then(|| value.span())
}

/// A colon after any other words is as likely that of an error message, so the value decides.
fn after_long_label(text: &[u8], at: Range<usize>) -> Option<Range<usize>> {
    let label = ascii_regex!(r"^(?:\x20[^\s:,.]{1,40}){1,5}:\x20");
    let value = Value::at(text, at.end + label.find(&text[at.end..])?.end(), b"");
    let kind = Name::of(&text[at]).filter(|kind| *kind != Name::Related)?;
    value.looks_generated(kind).then(|| value.span())
}

fn linked(text: &[u8], at: Range<usize>) -> Option<Range<usize>> {
    let link = form::link(&text[at.end..])?;
    let (before, name) = (text[..at.start].last().copied(), &text[at.clone()]);
    if text[..at.start].ends_with(b"[REDACTED:") {
        return None;
    }
    // Anywhere but in a connection string, `PWD` is the working directory.
    let kind =
        if (before, name) == (Some(b';'), b"PWD") { Name::Password } else { Name::of(name)? };
    let stops: &[u8] = match (before, link) {
        (Some(b'?' | b'&'), _) => b"&#",
        (Some(b';'), _) => b";",
        (_, b",") => b",",
        _ if form::is_markup(link) => b"<",
        _ if !name.is_ascii() || !link.is_ascii() => EAST_ASIAN,
        _ => b"",
    };
    let start = at.end + link.len();
    let is_json = !link.starts_with(b":") && text[start..].starts_with(b"\"");
    if link.contains(&b':') && link.contains(&b'\n') && !link.contains(&b'<') && !is_json {
        return on_next_line(kind, text, start, link);
    }
    if stops == b";" && text[start..].starts_with(b"{") {
        let braced = Value::at(text, start + 1, b"}");
        return braced.is_data_for(kind).then(|| braced.span());
    }
    let (mut value, line) = (Value::at(text, start, stops), line_before(text, at.start));
    let form = match form::of(line, name, link, &value)? {
        Form::Statement if form::is_in_section(text, at.start) => Form::Setting,
        form => form,
    };
    if form == Form::Literal && matches!(line, b"" | b"export ") {
        value = value.alone();
    }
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
        || (kind == Name::Password && is_printed_field(line, link, &value))
        || (kind != Name::Related && is_plain_secret(kind, form, &value, line, name));
    is_secret.then(|| value.span())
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
    // The end of the line, a remark, or the next field.
    let field_end = ascii_regex!(
        r#"^(?:[.;]?[\x20\t]*(?:$|[\r\n<|"'`]|\\n|[^\x00-\x7F])|[\x20\t]+(?:#|//|\()|[,;]?\x20+[\w.-]+[=:])"#
    );
    let sentence_end = ascii_regex!(r"^\.?(?:$|[\r\n])|^\.\x20|^,\x20(?:and|but)\x20");
    let (sample, rest) = (value.sample(), value.rest());
    let shortest = if kind == Name::Password { 4 } else { 8 };
    if sample.len() < shortest || is_ordinary_word(sample) || is_label(sample) {
        return false;
    }
    match form {
        Form::Literal | Form::Flag | Form::Neighbour => false,
        Form::Sentence => {
            let stands_out = value.is_quoted() || sentence_end.is_match(rest);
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
                && (value.is_quoted() || field_end.is_match(rest))
                && !is_in_code(form, line, name, rest)
        }
    }
}

/// Whether the value is a field of an object that a program has printed, such as
/// `User(name=ana, password=x)` or `Config{User:ana Password:x}`. A call in code looks much the same,
/// but gives its other fields in quotes, or from variables that are named like them.
fn is_printed_field(line: &[u8], link: &[u8], value: &Value) -> bool {
    let fields = ascii_regex!(r"(?:\b[A-Z]\w*[(\[]|\{)((?:\w+[=:][A-Za-z0-9@-]+,?\x20)+)$");
    let is_variable = |field: &[u8]| {
        let field = String::from_utf8_lossy(field).to_lowercase();
        let (name, value) = field.trim_end_matches(',').split_once(['=', ':']).unwrap_or_default();
        name.contains(value) || value.contains(name)
    };
    let sample = value.sample();
    let is_word = sample.len() >= 4 && sample.iter().all(u8::is_ascii_alphabetic);
    matches!(link, b"=" | b":")
        && is_word
        && !(is_ordinary_word(sample) || is_label(sample))
        && fields
            .captures(line)
            .is_some_and(|it| !it[1].trim_ascii().split(|b| *b == b' ').any(is_variable))
}

/// Whether the line is one of a program, where a bare word is a variable or a type.
fn is_in_code(form: Form, line: &[u8], name: &[u8], rest: &[u8]) -> bool {
    let opening = ascii_regex!(
        r"(?:[\w>]\([^)]*|\{[^}]*|\x20\||\b(?:let|mut|var|val|const|pub|final|readonly|type|local)\x20|[$&@]|[^*]\*)$"
    );
    let is_member = name.starts_with(b"self.") || name.starts_with(b"this.");
    let is_indented_statement = form == Form::Statement && line.starts_with(b"  ");
    let ends_statement = matches!(rest, [b';'] | [b';', b'\r' | b'\n', ..])
        && (form == Form::Statement || line.ends_with(b" "));
    is_member || is_indented_statement || ends_statement || opening.is_match(line)
}
