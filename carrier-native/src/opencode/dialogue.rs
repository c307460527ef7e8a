//! A turn's prompts and the model's texts, with the answer told from commentary.

use relay_opencode::{
    ID_PREFIX,
    names::{PartKind, Phase, Role},
    part::Part,
    wire::Message,
};
use relay_proto::carrier::{self, Generation, TextForm};

use super::turns::{resumes_after_compaction, without_afterthought};
use crate::images;

/// The turn's prompts, and what was said in its steps.
pub fn of(turn: &[Message]) -> Vec<carrier::Message> {
    let answering = without_afterthought(turn).len();
    let mut shown = Vec::new();
    for (at, message) in turn.iter().enumerate() {
        let (earlier, later) = (&turn[..at], &turn[at + 1..]);
        match message.info.role {
            Role::User => shown.extend(prompt(message, earlier)),
            Role::Assistant => {
                let is_aside =
                    at >= answering || message.info.summary || is_repeated(message, later);
                shown.extend(step(message, earlier, is_aside));
            }
            // It is listed among the turn's items.
            Role::Other(_) => {}
        }
    }
    shown
}

/// Whether some of the answer comes from a stream that ended early.
pub fn has_cut_answer(turn: &[Message], shown: &[carrier::Message]) -> bool {
    let mut cut = turn.iter().filter(|message| message.is_step() && message.was_cut());
    cut.any(|step| shown.iter().any(|text| !text.commentary && step.has_id(&text.id)))
}

fn prompt(message: &Message, earlier: &[Message]) -> Option<carrier::Message> {
    // A prompt's parts are stored a moment after it.
    if message.parts.is_empty() || message.compaction().is_some() {
        return None;
    }
    let text = message.text();
    let is_copy = resumes_after_compaction(earlier)
        && earlier[earlier.len() - 2].compaction().is_some_and(|part| part.overflow)
        && earlier.iter().any(|earlier| earlier.is_prompt() && earlier.text() == text);
    let client_id = message.info.id.strip_prefix(ID_PREFIX).unwrap_or_default().to_owned();
    // The step in progress always runs to its end.
    let generation =
        if earlier.is_empty() { Generation::Unspecified } else { Generation::Continued };
    let files = message.parts.iter().filter(|_| message.mark().is_some());
    Some(carrier::Message {
        attachments: files.filter_map(|part| images::shown_in(&part.url)).collect(),
        id: message.info.id.clone(),
        role: carrier::Role::User.into(),
        form: TextForm::Source.into(),
        synthetic: message.is_synthetic() || (is_copy && client_id.is_empty()),
        generation: generation.into(),
        client_id,
        text,
        ..carrier::Message::default()
    })
}

/// A step's texts. The first has the step's id, and each later one that of its first part.
fn step(step: &Message, earlier: &[Message], is_aside: bool) -> Vec<carrier::Message> {
    let said = |id: &str, commentary| carrier::Message {
        id: id.to_owned(),
        role: carrier::Role::Assistant.into(),
        form: TextForm::Source.into(),
        commentary: commentary || is_aside,
        ..carrier::Message::default()
    };
    let (parts, mut texts) = (step.last_try(), Vec::<carrier::Message>::new());
    // Some providers split one text into many parts, as at each citation.
    let mut continued: Option<&Part> = None;
    for (at, part) in parts.iter().enumerate() {
        if part.kind == PartKind::Tool {
            continued = None;
        }
        if part.kind != PartKind::Text || part.synthetic || part.text.is_empty() {
            continue;
        }
        if continued.replace(part).is_none_or(|last| last.metadata.label != part.metadata.label) {
            let id = if texts.is_empty() { &step.info.id } else { &part.id };
            texts.push(said(id, is_commentary(part, step, &parts[at..])));
        }
        if let Some(text) = texts.last_mut() {
            text.text += &part.text;
        }
    }
    if step.is_answer() {
        if texts.is_empty() {
            texts.push(said(&step.info.id, false));
        }
        // A prompt stored just as the step began stands above it, and still gets a step of its own.
        let newest_prompt = earlier.iter().rfind(|message| message.is_prompt());
        let concludes = newest_prompt.map(|it| &it.info.id) == step.info.parent_id.as_ref();
        if let Some(text) = texts.last_mut() {
            text.concludes = concludes;
        }
    }
    texts
}

/// Unless the provider labels it, a text is commentary when it goes with a call to OpenCode's tools.
fn is_commentary(text: &Part, step: &Message, rest: &[Part]) -> bool {
    let is_call = |part: &Part| part.kind == PartKind::Tool && !part.metadata.provider_executed;
    match text.metadata.label.phase {
        Some(Phase::Commentary) => true,
        Some(Phase::PartialAnswer | Phase::FinalAnswer) => false,
        None | Some(Phase::Other(_)) => step.awaits_tool() || rest.iter().any(is_call),
    }
}

/// After a cut stream the model may begin again or go on where it was. The text before the cut is
/// left out only if a later step repeats all of it.
fn is_repeated(step: &Message, later: &[Message]) -> bool {
    let mut later = later.iter().filter(|message| message.is_step() && !message.info.summary);
    step.was_cut() && later.any(|next| next.text().trim_start().starts_with(step.text().trim()))
}
