//! What stands between a name and its value, and what that says of the text around them.

use crate::name::Name;
use crate::value::Value;

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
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
    # A declaration with a type, then a default or a comparison.
      (?: :\x20&?(?:'static\x20)?\w{1,12}(?:[\[<]&?\w{1,12}[\]>]|\?|\x20\|\x20\w{1,9})? | \[\w{0,12}\] | \x20(?:As\x20)?[Ss]tring ) \x20=\x20
    | \)?\x20(?:\|\||\?\?|\?:|or|<-|[=!]==?)\x20
    | %3[Dd]
    # Markup.
    | :?(?:</\w{1,6}>|\*):?\x20 | :?</t[dh]>\s{0,40}<td> | \x20?\.{3,40}:?\x20
    | (?:\x20\w{1,20}="[^"\n]{0,120}"){0,3} > (?:\r?\n[\x20\t]{1,40})?
    # Configuration, tables and calls.
    | :\x20{0,4} (?:[|>][+-]?)? \r?\n [\x20\t]{0,40}
    | (?:[\x20\t]|\xC2\xA0){0,40} (?: :=|=>|->|:\*\*|[:=|]|(?u:[：＝→│]) ) [\x20\t]{0,40}
    | \(
    # Labels and sentences.
    | \x20[\x80-\xFF]{2,40}:\x20
    | \x20\([^()\n]{1,30}\):\*{0,2}\x20
    | (?:\x20is\x20generated)? (?: \x20(?u:for|of|on|de|du|del|do|da|für|van|voor|dla|для|от) (?:\x20[^\s:,]{1,40}){1,5}? )?
      (?: \x20(?u:is\x20now|is\x20set\x20to|is|was|ist|lautet|est|es|é|è|är|er|—|–):?\x20 | \x20?:\x20 )
    | \x20[05789]\x20
    | \x20(?:(?:re)?set\x20|changed\x20)?to:?\x20
    | ,
    | (?u:[是为為は은는]) (?::|(?u:：))? \x20?
    | (?:\\\r?\n)? [\x20\t]{1,40}
)"#;

/// How far back the heading of a section is looked for.
const SECTION_REACH: usize = 400;

/// The link that `after_name` begins with.
pub(crate) fn link(after_name: &[u8]) -> Option<&[u8]> {
    Some(ascii_regex!(LINK).find(after_name)?.as_bytes())
}

/// `None` if what follows the name is no value at all. `line` is what stands before the name.
pub(crate) fn of(line: &[u8], name: &[u8], link: &[u8], value: &Value) -> Option<Form> {
    let is_flag = name.starts_with(b"--") || (name.starts_with(b"-") && line.ends_with(b" "));
    let is_variable = name.is_ascii() && !name.iter().any(u8::is_ascii_lowercase);
    let has = |mark: &str| link.windows(mark.len()).any(|it| it == mark.as_bytes());
    let is_joined = name.iter().any(|b| b"_.".contains(b));
    let is_operator =
        link.len() > 3 && ["||", "??", "?:", " or ", "<-", "==", "!="].into_iter().any(has);
    Some(match link {
        b"%3D" | b"%3d" => Form::Literal,
        _ if is_operator && !value.is_string() => return None,
        _ if is_operator => Form::Neighbour,
        _ if link.ends_with(b",") => {
            let is_row = matches!(line, b"" | b"\"") && value.ends_line();
            return (is_row && value.looks_generated(Name::Password)).then_some(Form::Neighbour);
        }
        _ if has("</") || has("...") || link == b":* " => Form::Setting,
        _ if is_markup(link) && opens_element(line) => Form::Setting,
        _ if is_markup(link) && link.len() > 1 => return None,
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
            let is_only_value =
                line == b"| " && matches!(value.rest(), [b' ', b'|', b'\r' | b'\n', ..]);
            if is_joined || is_only_value { Form::Setting } else { Form::Neighbour }
        }
        _ if name == b"pass" && link.starts_with(b" ") && !has(":") => return None,
        _ if is_gap(link) || has("to ") || has(">") => Form::Neighbour,
        _ if link.iter().any(u8::is_ascii_alphabetic) => Form::Sentence,
        _ if has(":") || has("：") || has("＝") => Form::Setting,
        _ if link.is_ascii() => Form::Neighbour,
        _ => Form::Sentence,
    })
}

/// Whether only settings stand between `at` and a heading such as `[client]`.
pub(crate) fn is_in_section(text: &[u8], at: usize) -> bool {
    let section =
        ascii_regex!(r#"(?:^|\n)\[[\w\x20".-]+\]\r?\n(?:[\x20\t]*[\w.\x20-]+=.*\n)*[\x20\t]+$"#);
    section.is_match(&text[at.saturating_sub(SECTION_REACH)..at])
}

/// Whether `link` ends a tag of XML or HTML.
pub(crate) fn is_markup(link: &[u8]) -> bool {
    match link.trim_ascii_end() {
        [.., b'=' | b'-', b'>'] => false,
        link => link.ends_with(b">"),
    }
}

/// Whether the name after `line` is that of an element, with or without a namespace.
fn opens_element(line: &[u8]) -> bool {
    ascii_regex!(r"<(?:\w{1,12}:)?$").is_match(line)
}

/// Whether `link` is only what parts two arguments of a command.
fn is_gap(link: &[u8]) -> bool {
    link.iter().all(|b| b.is_ascii_whitespace() || *b == b'\\')
}

/// Whether a flag begins its line and words follow it, as in `-p, --password   Your password`.
fn is_help(line: &[u8], value: &Value) -> bool {
    let words = ascii_regex!(r"^[A-Za-z]{1,20} [A-Za-z(]");
    matches!(line.trim_ascii_end().last(), None | Some(b',')) && words.is_match(value.line())
}

/// Whether a line is a setting with no sign in it, as in `ENV DB_PASSWORD x` or `requirepass x`.
fn is_directive(line: &[u8], name: &[u8], gap: &[u8]) -> bool {
    let setter =
        ascii_regex!(r"(?:\b(?:ENV|setenv|setx|set(?: -\w+)?|SET|config(?: --\w+)?)|#define) $");
    let is_english = [&b"password"[..], b"secret", b"token", b"pass", b"credentials"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(name));
    let is_heading = (is_english && gap == b" ") || !name.is_ascii() || name.contains(&b' ');
    (!is_english && setter.is_match(line)) || (!is_heading && line.trim_ascii().is_empty())
}

/// Whether a function of this name is handed the secret, and not asked for it.
fn takes_a_secret(function: &[u8]) -> bool {
    let takes =
        ascii_regex!(r"(?i)(?:^|\.)(?:(?:set|with|check|verify|hash)\w*|passw(?:or)?d|api_?key)$");
    takes.is_match(function)
}
