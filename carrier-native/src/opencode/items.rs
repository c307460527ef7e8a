//! What a turn holds besides its dialogue: input that nobody typed as a prompt, and the unknown.

use relay_opencode::{
    ID_PREFIX,
    names::{ErrorName, Finish, PartKind, Phase, Role},
    part::Part,
    wire::Message,
};
use relay_proto::carrier::{Item, ItemClass};

/// The whole text of the prompt that stands before a person's `!command`.
const SHELL_PROMPT: &str = "The following tool was executed by the user";

/// How the prompt ends with which the model's own `plan_exit` tool has it go on.
const PLAN_APPROVED: &str = "has been approved, you can now edit files. Execute the plan";

pub(super) fn of(turn: &[Message]) -> Vec<Item> {
    let mut items = Vec::new();
    for message in turn {
        match &message.info.role {
            Role::User => items.extend(input(message).map(|kind| item(kind, ItemClass::Input))),
            Role::Assistant => items.extend(unknown_ending(message)),
            Role::Other(role) => items.push(named("role", role, ItemClass::Unspecified)),
        }
        items.extend(message.parts.iter().filter_map(|it| part(it, message)));
    }
    items
}

/// The kind of input that `prompt` is, if the dialogue does not show it as a person's message.
/// Any client can mark a text as synthetic, so only OpenCode's own known prompts are passed over.
fn input(prompt: &Message) -> Option<&'static str> {
    if !prompt.is_synthetic() || prompt.info.id.starts_with(ID_PREFIX) {
        return None;
    }
    let text = prompt.text();
    match prompt.parts.first() {
        None => Some("empty prompt"),
        Some(_) if prompt.is_auto_compaction() => None,
        Some(_) if prompt.compaction().is_some() => Some("manual compaction"),
        Some(part) if part.metadata.compaction_continue || text.ends_with(PLAN_APPROVED) => None,
        Some(_) if text == SHELL_PROMPT => Some("shell command"),
        Some(_) => Some("synthetic prompt"),
    }
}

fn part(part: &Part, message: &Message) -> Option<Item> {
    let attached = |kind| match message.mark() {
        // The model may have meant it as a part of its answer.
        _ if !message.is_prompt() => Some(named("part", kind, ItemClass::Unspecified)),
        Some(_) if !part.synthetic => Some(named("part", kind, ItemClass::Input)),
        // A stranger's prompt is in the dialogue, whatever it holds.
        Some(_) | None => None,
    };
    match &part.kind {
        PartKind::Text => match &part.metadata.label.phase {
            Some(Phase::Other(phase)) => Some(named("phase", phase, ItemClass::Unspecified)),
            Some(Phase::Commentary | Phase::PartialAnswer | Phase::FinalAnswer) | None => None,
        },
        // The dialogue shows our own images with their message.
        PartKind::File if message.mark().is_some_and(|mark| files(message, part) < mark.files) => {
            None
        }
        PartKind::File => attached("file"),
        PartKind::Agent => attached("agent"),
        PartKind::Subtask => attached("subtask"),
        PartKind::Reasoning
        | PartKind::Tool
        | PartKind::Compaction
        | PartKind::StepStart
        | PartKind::StepFinish
        | PartKind::Snapshot
        | PartKind::Patch
        | PartKind::Retry => None,
        PartKind::Other(kind) if part.may_hold_text => {
            Some(named("part", kind, ItemClass::Unspecified))
        }
        PartKind::Other(kind) => Some(named("part", kind, ItemClass::Harmless)),
    }
}

/// How many files stand before `part` in its message.
fn files(message: &Message, part: &Part) -> usize {
    let earlier = message.parts.iter().take_while(|it| it.id != part.id);
    earlier.filter(|it| it.kind == PartKind::File).count()
}

/// An unknown ending fails the turn. As an item it is also named in the evidence, and bars a resend.
fn unknown_ending(step: &Message) -> Option<Item> {
    match (step.info.error.as_ref().map(|error| &error.name), &step.info.finish) {
        (Some(ErrorName::Other(name)), _) => Some(named("error", name, ItemClass::Harmless)),
        (_, Some(Finish::Other(reason))) => Some(named("finish", reason, ItemClass::Unspecified)),
        _ => None,
    }
}

pub fn named(what: &str, name: &str, class: ItemClass) -> Item {
    item(&format!("{what} {name:.60}"), class)
}

pub fn item(kind: &str, class: ItemClass) -> Item {
    Item { kind: kind.to_owned(), class: class.into() }
}
