//! The lines of a plain transcript that say who speaks.

use crate::Role;

const USERS: [&str; 15] = [
    "user",
    "you",
    "human",
    "me",
    "prompt",
    "du",
    "sie",
    "vous",
    "tú",
    "você",
    "你",
    "您",
    "用户",
    "あなた",
    "ユーザー",
];
const ASSISTANTS: [&str; 19] = [
    "assistant",
    "ai",
    "model",
    "response",
    "bot",
    "chatgpt",
    "gpt",
    "claude",
    "gemini",
    "codex",
    "copilot",
    "github copilot",
    "cursor",
    "grok",
    "deepseek",
    "perplexity",
    "mistral",
    "助手",
    "アシスタント",
];
/// What a chat page's labels for screen readers end in. They come along when the page is copied.
const SAID: [&str; 11] = [
    " said",
    " responded",
    " hast gesagt",
    " haben gesagt",
    " hat gesagt",
    " avez dit",
    " a dit",
    " dijiste",
    " dijo",
    " disse",
    "说",
];
/// No longer label is looked at.
const MAX_LABEL_BYTES: usize = 100;

/// How a transcript marks its speakers. A mark of any other style in it is just text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `You said:`
    Said,
    /// `## User`, with the number of `#`.
    Heading(usize),
    /// `**User:**`
    Bold,
    /// `User:`
    Colon,
    /// `User`, alone on its line.
    Bare,
}

pub struct Label<'a> {
    pub style: Style,
    pub role: Role,
    /// In lower case.
    pub name: String,
    /// The start of the message, where it stands on the same line.
    pub rest: &'a str,
}

impl Style {
    /// Whether ordinary text seldom looks like it, so that a speaker may have two turns in a row.
    pub fn is_deliberate(self) -> bool {
        matches!(self, Self::Heading(_) | Self::Bold)
    }
}

impl<'a> Label<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        Self::of_anyone(line).filter(|label| label.role != Role::Unknown)
    }

    /// Also a line that has a label's form and a short name that we do not know.
    pub fn of_anyone(line: &'a str) -> Option<Self> {
        let line = without_time(line);
        // Exporters put an emoji before a heading, or before the name.
        let line =
            line.trim_end().trim_start_matches(|c: char| !c.is_ascii() && !c.is_alphabetic());
        let line = line.strip_prefix(" #").map_or(line, |_| &line[1..]);
        let level = line.len() - line.trim_start_matches('#').len();
        let bold = line.trim_start_matches('_').strip_prefix("**");
        let (style, name, rest) = match bold.and_then(|bold| bold.split_once("**")) {
            _ if level > 0 => (Style::Heading(level), &line[level..], ""),
            Some((name, rest)) => {
                let rest = rest.trim_start_matches('_');
                let has_colon = name.ends_with([':', '：']) || rest.starts_with([':', '：']);
                let rest = rest.trim_start_matches([':', '：']);
                (has_colon || rest.is_empty()).then_some((Style::Bold, name, rest))?
            }
            None if !line.starts_with(|c: char| c.is_alphabetic() || c == '[') => return None,
            None => match line.split_once([':', '：']) {
                Some((name, rest)) => (Style::Colon, name, rest),
                None => (Style::Bare, line, ""),
            },
        };
        let name = plain_name(name, style)?;
        let (style, name) = match SAID.iter().find_map(|verb| name.strip_suffix(verb)) {
            Some(name) => (Style::Said, name.trim_end()),
            None if name == "dijiste" => (Style::Said, "tú"),
            None => (style, name.as_str()),
        };
        let role = match name {
            _ if USERS.contains(&name) => Role::User,
            _ if ASSISTANTS.contains(&name) => Role::Assistant,
            "system" if style != Style::Bare => Role::System,
            "tool" if style.is_deliberate() => Role::Tool,
            _ if style != Style::Bare && (1..=3).contains(&name.split_whitespace().count()) => {
                Role::Unknown
            }
            _ => return None,
        };
        Some(Self { style, role, name: name.to_owned(), rest: rest.trim_start() })
    }
}

/// Takes `[10:01] ` off the front.
fn without_time(line: &str) -> &str {
    let stamp = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let is_time =
        |stamp: &str| stamp.starts_with(|c: char| c.is_ascii_digit()) && stamp.contains(':');
    stamp.filter(|(stamp, _)| is_time(stamp)).map_or(line, |(_, rest)| rest)
}

/// In lower case, without decoration, and without a time or a model's name after it.
fn plain_name(name: &str, style: Style) -> Option<String> {
    let name = Some(name).filter(|name| name.len() <= MAX_LABEL_BYTES)?;
    let name = match style {
        Style::Bare => return Some(name.trim_matches(['[', ']']).to_lowercase()),
        _ => name.split(['(', '·', '—', '|']).next()?.split(" - ").next()?,
    };
    Some(name.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase())
}
