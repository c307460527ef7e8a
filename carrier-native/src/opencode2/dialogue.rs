//! A turn's prompts and the model's texts, with the answer told from commentary.

use std::mem;

use relay_opencode::{
    ID_PREFIX,
    names::Phase,
    v2::{
        Content, Row,
        names::{ContentKind, RowKind},
    },
};
use relay_proto::carrier::{Generation, Message, Role, TextForm};

use crate::images;

/// How OpenCode begins when it asks for the rest of a text: after a cut stream, and at the limit.
const AFTER_CUT: &str = "The previous response was interrupted. Continue from where you left off";
const AFTER_LIMIT: &str = "Your last response hit the output token limit";

#[derive(Default)]
pub struct Dialogue {
    pub messages: Vec<Message>,
    /// Some of the answer comes from a stream that ended early.
    pub has_cut_answer: bool,
}

pub fn is_continuation(row: &Row) -> bool {
    row.kind == RowKind::Synthetic
        && [AFTER_CUT, AFTER_LIMIT].iter().any(|it| row.text.starts_with(it))
}

pub fn of(turn: &[Row]) -> Dialogue {
    let (mut messages, mut cut_ids) = (Vec::<Message>::new(), Vec::new());
    // The last step, if it ended in the middle of a text; and that step once the rest was asked for.
    let (mut unfinished, mut continued) = (None::<&Row>, None::<&Row>);
    for row in turn {
        match row.kind {
            RowKind::Synthetic if is_continuation(row) => {
                continued = unfinished.take().or(continued)
            }
            RowKind::User | RowKind::Synthetic => {
                (unfinished, continued) = (None, None);
                messages.push(prompt(row, !messages.is_empty()));
            }
            RowKind::Assistant => {
                let mut texts = step(row);
                let beginning = continued.filter(|_| !texts.is_empty()).zip(messages.last_mut());
                if let Some((before, beginning)) = beginning {
                    let was_cut = before.error.is_some();
                    if !append(beginning, texts.remove(0), was_cut) {
                        cut_ids.retain(|id| *id != beginning.id);
                    } else if was_cut {
                        cut_ids.push(beginning.id.clone());
                    }
                    continued = None;
                }
                messages.append(&mut texts);
                if row.awaits_tool() {
                    (unfinished, continued) = (None, None);
                } else if row.content.iter().any(is_text) {
                    unfinished = Some(row);
                }
            }
            _ => {}
        }
    }
    let has_cut_answer = messages.iter().any(|it| !it.commentary && cut_ids.contains(&it.id));
    Dialogue { messages, has_cut_answer }
}

/// Makes one message of a text and its `rest`, since the break may lie inside a word. After a cut
/// the model may instead begin again; false if it has, and repeated all of the beginning.
fn append(beginning: &mut Message, rest: Message, was_cut: bool) -> bool {
    let is_kept = !(was_cut && rest.text.trim_start().starts_with(beginning.text.trim()));
    let text = if is_kept { mem::take(&mut beginning.text) + &rest.text } else { rest.text };
    *beginning = Message { id: mem::take(&mut beginning.id), text, ..rest };
    is_kept
}

pub fn user_message(id: &str, text: &str) -> Message {
    Message {
        id: id.to_owned(),
        client_id: id.strip_prefix(ID_PREFIX).unwrap_or_default().to_owned(),
        role: Role::User.into(),
        form: TextForm::Source.into(),
        text: text.to_owned(),
        ..Message::default()
    }
}

fn prompt(row: &Row, is_mid_turn: bool) -> Message {
    // The step in progress always runs to its end.
    let generation = if is_mid_turn { Generation::Continued } else { Generation::Unspecified };
    let files = row.files.iter().filter(|_| row.mark().is_some());
    Message {
        attachments: files.map(|file| images::shown(&file.mime, &file.data)).collect(),
        synthetic: row.kind == RowKind::Synthetic,
        generation: generation.into(),
        ..user_message(&row.id, &row.text)
    }
}

/// A step's texts. The first has the step's id, and each later one its number as well.
fn step(step: &Row) -> Vec<Message> {
    let said = |number: usize, commentary| Message {
        id: if number == 0 { step.id.clone() } else { format!("{}.{number}", step.id) },
        role: Role::Assistant.into(),
        form: TextForm::Source.into(),
        commentary,
        ..Message::default()
    };
    let mut texts = Vec::new();
    // Some providers split one text into many parts, as at each citation.
    let mut last: Option<&Content> = None;
    for content in &step.content {
        if content.kind == ContentKind::Tool {
            last = None;
        }
        if !is_text(content) {
            continue;
        }
        if last.replace(content).is_none_or(|last| last.label != content.label) {
            texts.push(said(texts.len(), is_commentary(content, step)));
        }
        if let Some(text) = texts.last_mut() {
            text.text += &content.text;
        }
    }
    if step.is_answer() {
        if texts.is_empty() {
            texts.push(said(0, false));
        }
        if let Some(text) = texts.last_mut() {
            text.concludes = true;
        }
    }
    texts
}

fn is_text(content: &Content) -> bool {
    content.kind == ContentKind::Text && !content.text.is_empty()
}

/// Unless the provider labels it, a text is commentary when it goes with a call to OpenCode's tools.
fn is_commentary(text: &Content, step: &Row) -> bool {
    match text.label.phase {
        Some(Phase::Commentary) => true,
        Some(Phase::PartialAnswer | Phase::FinalAnswer) => false,
        None | Some(Phase::Other(_)) => step.awaits_tool(),
    }
}
