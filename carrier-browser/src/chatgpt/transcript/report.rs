//! A transcript in the words of the carrier contract.

use relay_proto::carrier::{
    self, Activity, Item, ItemClass, Observation, Obstacle, ObstacleCode, Role, TextForm, ToolUse,
    TurnEnd, Witness,
};

use super::{Transcript, Turn, Window};
use crate::chatgpt::page::{Generation, Kind, Message, Notice};

const UNKNOWN_LABEL: &str = "a label after the answer, which may say that it was cut short";
const UNWATCHED_END: &str = "that nobody stopped the reply, since its end was not watched";
const UNREAD_BLOCK: &str = "that the reply is whole, since it marks a block that could not be read";

impl Transcript {
    pub fn report(&self, identity: String, window: &Window) -> Observation {
        let selected = self.select(window);
        let (turns, skip) = selected.unwrap_or_default();
        let follows = matches!(window, Window::After(_));
        let mut reported: Vec<_> = (turns.iter().enumerate())
            .map(|(n, turn)| {
                self.turn(turn, turns.get(n + 1), follows, if n == 0 { skip } else { 0 })
            })
            .collect();
        if let (Some(first), Window::After(Some(_))) = (reported.first_mut(), window) {
            first.holds_boundary = true;
        }
        let lacks_more = match window {
            Window::Last(wanted) => {
                turns.len() < *wanted as usize && turns.first().is_some_and(|t| t.shown.after_gap)
            }
            // A send can mount turns that were out of sight. Until its own message has an id,
            // an identical one among them must not pass for it.
            Window::After(_) => turns.len() > 2 && turns.last().is_some_and(Turn::is_provisional),
        };
        Observation {
            identity,
            mode: self.page.mode.map_or(0, |mode| mode as i32),
            mode_evidence: self.page.mode_evidence.clone(),
            activity: self.activity().into(),
            boundary_seen: follows && selected.is_some(),
            turns: reported,
            cut_off: lacks_more || turns.iter().skip(1).any(|turn| turn.shown.after_gap),
            obstacle: self.page.notice.map(Obstacle::from).or_else(|| self.scrolled_away(window)),
            pending_prompt: self.page.prompt.clone(),
            ..Observation::default()
        }
    }

    /// The turns in `window`, and how many messages of the first lie before it.
    pub(super) fn select(&self, window: &Window) -> Option<(&[Turn], usize)> {
        match window {
            Window::Last(count) => {
                Some((&self.turns[self.turns.len().saturating_sub(*count as usize)..], 0))
            }
            Window::After(None) => {
                (!self.turns.first()?.shown.after_gap).then_some((&self.turns, 0))
            }
            Window::After(Some(id)) => self.turns.iter().enumerate().find_map(|(n, turn)| {
                let at = turn.shown.messages.iter().position(|message| message.id == *id)?;
                Some((&self.turns[n..], at + 1))
            }),
        }
    }

    fn activity(&self) -> Activity {
        let Some(newest) = self.turns.last() else { return Activity::Unspecified };
        let page = &self.page;
        if matches!(page.notice, Some(Notice::Consent | Notice::Choice)) {
            Activity::Paused
        } else if page.stop {
            Activity::Generating
        } else if page.hides_end || !newest.mounted {
            Activity::Unspecified
        } else if newest.is_over() {
            Activity::Idle
        } else if newest.shown.busy || (newest.ran && (page.draft || newest.settles_at().is_some()))
        {
            Activity::Generating
        } else {
            Activity::Unspecified
        }
    }

    /// Says why a send would have to wait.
    fn scrolled_away(&self, window: &Window) -> Option<Obstacle> {
        let away = self.page.hides_end || self.turns.last().is_some_and(|turn| !turn.mounted);
        let detail = "the tab does not show the newest turn; scroll to the end, or reload it";
        (away && matches!(window, Window::Last(_)))
            .then(|| Obstacle::new(ObstacleCode::Unavailable, detail))
    }

    /// Commentary is reported only to one who `follows` the conversation from a boundary. The page
    /// drops it once a turn ends, so it could not serve as a boundary itself.
    fn turn(&self, turn: &Turn, next: Option<&Turn>, follows: bool, skip: usize) -> carrier::Turn {
        let shown = &turn.shown;
        let has_source = |reply: &Message| turn.copies.get(&reply.id).is_some_and(Option::is_some);
        let is_unread =
            |m: &Message| m.kind == Kind::Answer && m.legible.is_some() && !has_source(m);
        let may_be_stale = follows && !turn.painted && !turn.answer().is_some_and(has_source);
        let opening = next.and_then(|next| next.shown.messages.first());
        let end = if !turn.is_over() {
            TurnEnd::Unspecified
        } else if shown.failed {
            TurnEnd::Failed
        } else if shown.stopped
            || opening.is_some_and(|m| m.generation == Some(Generation::Restarted))
        {
            TurnEnd::Interrupted
        } else if may_be_stale && skip < shown.messages.len() {
            TurnEnd::Unspecified
        } else {
            TurnEnd::Completed
        };
        let ended = end != TurnEnd::Unspecified;

        let growing = shown.messages.iter().rposition(|message| message.kind != Kind::User);
        let mut messages = Vec::new();
        for (n, message) in shown.messages.iter().enumerate().skip(skip) {
            if follows || message.kind != Kind::Commentary {
                let mut reported = message_of(turn, message);
                reported.provisional |= !ended && Some(n) == growing;
                reported.cut_off = (shown.framed && Some(n) == growing) || is_unread(message);
                // The page draws a message before its server has it, with every file that it sent.
                let is_reply = |later: &Message| later.kind != Kind::User && !later.provisional;
                if ended || shown.messages[n..].iter().any(is_reply) {
                    reported.attachments = vec![Default::default(); message.files];
                }
                messages.push(reported);
            }
        }
        let limit =
            self.page.notice.filter(|it| matches!(it, Notice::LengthLimit | Notice::RateLimit));
        let error =
            || Obstacle::new(ObstacleCode::HostError, "the reply shows an error; see the tab");
        let (failed, completed) = (end == TurnEnd::Failed, end == TurnEnd::Completed);
        let label = (completed && shown.unknown_label)
            .then(|| Item { kind: UNKNOWN_LABEL.into(), class: ItemClass::Unspecified.into() });
        let unproven =
            [(!shown.watched, UNWATCHED_END), (shown.messages.iter().any(is_unread), UNREAD_BLOCK)];
        let unproven = unproven.into_iter().filter(|(holds, _)| completed && *holds);
        carrier::Turn {
            id: shown.id.clone(),
            messages,
            holds_boundary: false,
            end: end.into(),
            witness: if ended { Witness::Page } else { Witness::Unspecified }.into(),
            tools: if shown.worked { ToolUse::Some } else { ToolUse::Unspecified }.into(),
            failure: failed.then(|| limit.map_or_else(error, Obstacle::from)),
            failure_is_passing: failed && shown.failure_is_passing && self.page.notice.is_none(),
            other_items: label.into_iter().collect(),
            missing_proof: unproven.map(|(_, proof)| proof.into()).collect(),
            notes: Vec::new(),
        }
    }
}

fn message_of(turn: &Turn, message: &Message) -> carrier::Message {
    let copy = turn.copies.get(&message.id).and_then(Option::as_ref);
    let form = match (message.kind, copy) {
        // The page's own copy of a request does not prove what its server stored.
        (Kind::User, Some(_)) => TextForm::RenderedPlain,
        (_, Some(_)) => TextForm::Source,
        (_, None) if message.plain => TextForm::RenderedPlain,
        (_, None) => TextForm::RenderedMarkdown,
    };
    carrier::Message {
        id: message.id.clone(),
        role: if message.kind == Kind::User { Role::User } else { Role::Assistant }.into(),
        commentary: message.kind == Kind::Commentary,
        text: copy.unwrap_or(&message.text).clone(),
        form: form.into(),
        provisional: message.provisional,
        generation: message.generation.map_or(0, |generation| generation as i32),
        ..carrier::Message::default()
    }
}
