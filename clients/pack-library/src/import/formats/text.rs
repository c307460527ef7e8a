//! A plain transcript: Markdown with a heading or label for each turn, or text from a chat page.
//!
//! Nothing but the labels says who speaks, so a text that leaves that in doubt is refused.

use super::injected::not_typed;
use super::labels::{Label, Style};
use super::transcript::{REASONING, TOOL_TRAFFIC, Transcript};
use crate::error::ensure;
use crate::import::Report;
use crate::{Code, History, Message, Result, Role};

/// What chat pages say under the conversation.
const FOOTERS: [&str; 2] = [" can make mistakes", " is AI and can make mistakes"];
const NOT_A_TURN: &str = "line outside any turn";

struct Turn<'a> {
    /// The index of its label's line.
    at: usize,
    label: Label<'a>,
    /// The index of a line in it that looks like the label of a speaker whom we do not know.
    stranger: Option<usize>,
}

/// Whether a file that begins like this is a transcript rather than JSON.
pub fn is_transcript(opening: &str) -> bool {
    let mut lines = opening.lines().filter(|line| !line.trim().is_empty()).peekable();
    let is_json = lines.peek().is_some_and(|first| {
        first.trim_start().starts_with(['{', '[']) && Label::of(first).is_none()
    });
    !is_json && lines.any(|line| Label::of(line).is_some())
}

pub fn read(text: &str, report: &mut Report) -> Result<History> {
    let lines: Vec<_> = text.lines().collect();
    let turns = turns(&lines)?;
    let mut transcript = Transcript::default();
    transcript.history.title = preamble(&lines, &turns, report)?;
    let ends = turns.iter().skip(1).map(|next| next.at).chain([lines.len()]);
    for (place, (turn, end)) in turns.iter().zip(ends).enumerate() {
        report.line = Some(turn.at as u64 + 1);
        let Label { style, role, rest, ref name } = turn.label;
        // The other side's turn is missing here, so it may be the stranger's.
        let is_unanswered =
            turns.get(place + 1).map_or(role == Role::User, |next| next.label.role == role);
        if let Some(at) = turn.stranger.filter(|_| is_unanswered) {
            let doubt = format!("line {} may name a speaker who is neither side", at + 1);
            return Err(Code::AmbiguousSpeakers.because(doubt));
        }
        if let Some(before) = turns[..place].last().filter(|before| before.label.role == role) {
            let doubt = format!("line {} gives the {role} a second turn in a row", turn.at + 1);
            let is_meant = style.is_deliberate() && before.label.name == *name;
            ensure!(is_meant, AmbiguousSpeakers, "{doubt}, and may be a quoted line");
            report.warn(format!("the {role} has turns in a row, as at line {}", turn.at + 1));
        }
        let body: Vec<_> =
            [rest].into_iter().chain(lines[turn.at + 1..end].iter().copied()).collect();
        let text = words(&body, role, end == lines.len(), report);
        let not_dialogue = match role {
            Role::Tool => Some(TOOL_TRAFFIC),
            Role::User => not_typed(&text),
            _ => None,
        };
        let message = Message { role, text, ..Message::default() };
        match not_dialogue {
            Some(reason) => transcript.hide(message, reason, report)?,
            None => drop(transcript.push(message, report)?),
        }
    }
    Ok(transcript.history)
}

/// The labels of the first style in which both sides speak. None in a code block counts.
fn turns<'a>(lines: &[&'a str]) -> Result<Vec<Turn<'a>>> {
    let (mut turns, mut fence, mut fenced_styles) = (Vec::new(), None, Vec::new());
    for (at, line) in lines.iter().enumerate() {
        let label = Label::of_anyone(line);
        let known = label.as_ref().filter(|label| label.role != Role::Unknown);
        let start = known.filter(|_| fence.is_none()).map_or(*line, |label| label.rest);
        match (fence, fence_of(start)) {
            (None, opened) => {
                turns.extend(label.map(|label| Turn { at, label, stranger: None }));
                fence = opened.map(|marks| (marks, at));
            }
            (Some((open, _)), Some(marks)) if marks.starts_with(open) && marks == line.trim() => {
                (fence, fenced_styles) = (None, Vec::new());
            }
            (Some(_), _) => fenced_styles.extend(known.map(|label| label.style)),
        }
    }
    let mut speaking = Vec::new();
    for Turn { label, .. } in turns.iter().filter(|turn| turn.label.role != Role::Unknown) {
        if !speaking.contains(&(label.style, label.role)) {
            speaking.push((label.style, label.role));
        }
    }
    let has_both = |style: &Style| {
        [Role::User, Role::Assistant].iter().all(|role| speaking.contains(&(*style, *role)))
    };
    // A page's menus have words such as "ChatGPT" and "You" on lines of their own.
    let is_page = has_both(&Style::Said);
    let styles = speaking.iter().map(|(style, _)| *style);
    let style = styles.filter(|style| !is_page || *style != Style::Bare).find(has_both);
    if let Some((_, at)) = fence {
        let hides_turns = fenced_styles.iter().any(|it| style.is_none_or(|style| style == *it));
        let doubt = "is never closed, so the labels after it may or may not be turns";
        ensure!(!hides_turns, AmbiguousSpeakers, "the code block at line {} {doubt}", at + 1);
    }
    let one_sided = "the text does not mark the turns of both the user and the assistant alike";
    let style = style.ok_or_else(|| Code::AmbiguousSpeakers.because(one_sided))?;
    let mut known: Vec<Turn> = Vec::new();
    for turn in turns.into_iter().filter(|turn| turn.label.style == style) {
        if turn.label.role != Role::Unknown {
            known.push(turn);
        } else if let Some(around) = known.last_mut() {
            around.stranger.get_or_insert(turn.at);
        }
    }
    Ok(known)
}

/// The backticks or tildes with which a line opens or closes a code block.
fn fence_of(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    Some(&line[..line.len() - rest.len()]).filter(|marks| marks.len() >= 3 && !rest.contains('`'))
}

/// Counts what stands before the first turn, and returns the title among it.
fn preamble(lines: &[&str], turns: &[Turn], report: &mut Report) -> Result<Option<String>> {
    let (mut title, Some(first)) = (None, turns.first()) else { return Ok(None) };
    for (number, line) in (1..).zip(&lines[..first.at]).filter(|(_, line)| !is_gap(line)) {
        match line.strip_prefix("# ") {
            Some(heading) if title.is_none() => title = Some(heading.trim().to_owned()),
            _ => {
                let doubt = "has no speaker, and may be the request that the first reply answers";
                let is_clear = first.label.role != Role::Assistant;
                ensure!(is_clear, AmbiguousSpeakers, "line {number} {doubt}");
                report.line = Some(number);
                report.skip(NOT_A_TURN);
            }
        }
    }
    Ok(title)
}

/// A turn's text, less what a page shows around it.
fn words(body: &[&str], role: Role, is_last: bool, report: &mut Report) -> String {
    let is_footer = |line: &&str| {
        let after_name = line.find(' ').map_or("", |at| &line[at..]);
        FOOTERS.iter().any(|footer| after_name.starts_with(footer))
    };
    let mut body = trimmed(body);
    if let [first, rest @ ..] = body
        && role == Role::Assistant
        && first.starts_with("Thought for ")
        && first.len() < 40
    {
        report.skip(REASONING);
        body = trimmed(rest);
    }
    if let [rest @ .., last] = body
        && is_last
        && is_footer(last)
    {
        report.skip(NOT_A_TURN);
        body = trimmed(rest);
    }
    body.join("\n")
}

fn trimmed<'a>(mut lines: &'a [&'a str]) -> &'a [&'a str] {
    while let [first, rest @ ..] = lines
        && first.trim().is_empty()
    {
        lines = rest;
    }
    while let [rest @ .., last] = lines
        && is_gap(last)
    {
        lines = rest;
    }
    lines
}

/// A blank line, or a rule between turns.
fn is_gap(line: &str) -> bool {
    matches!(line.trim(), "" | "---" | "***" | "* * *")
}
