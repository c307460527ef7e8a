//! Two carriers that keep the contract: what they show of the host, and their journals.

use std::collections::BTreeMap;

use relay_rules::{
    Activity, Boundary, Fate, Item, ItemClass, JournalPosition, Message, Mode, Observation,
    Outcome, Reason, Role, TextForm, Time, Turn, TurnEnd, Window, Witness, route::Route,
};

use super::{
    TARGET, Tamper,
    host::{self, Author, Other, Said},
};

/// Stores attempt ids, gets events, and has the host's own word for a turn's end.
pub const NATIVE: usize = 0;
/// Has none of that, and shows text as a page does.
pub const PAGE: usize = 1;
pub const NAMES: [&str; 2] = ["native", "page"];

#[derive(Clone, Debug, Default, Hash)]
pub struct Carrier {
    pub index: usize,
    pub down_until: Option<Time>,
    /// The coordinator has seen a call to it fail since it was last up.
    pub suspected: bool,
    pub holds: bool,
    pub read_only: bool,
    /// Until then, it shows these turns whatever the host has.
    pub stale: Option<(Time, Vec<host::Turn>)>,
    pub journal: Journal,
    pub copy: Journal,
    /// Lets a table show what the host model has no way to produce.
    pub tamper: Option<Tamper>,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Journal {
    pub id: u64,
    pub issued: Vec<u64>,
    pub fates: BTreeMap<String, Fate>,
}

pub fn fate(outcome: Outcome, obstacle: Option<Reason>) -> Fate {
    Fate { outcome, obstacle: obstacle.map(Into::into), proof: String::new() }
}

impl Journal {
    pub fn position(&self) -> JournalPosition {
        let sequence = self.issued.last().copied().unwrap_or_default();
        JournalPosition { id: self.id.to_string(), sequence }
    }

    /// Records `first`, unless the attempt is known or may once have been; then gives that answer.
    pub fn enter(&mut self, id: &str, seen: &JournalPosition, first: Fate) -> Option<Fate> {
        let whole = seen.id == self.id.to_string() && self.issued.contains(&seen.sequence);
        let lost = (!whole).then(|| fate(Outcome::Unknown, Some(Reason::JournalLost)));
        let known = lost.or(self.fates.get(id).cloned());
        self.fates.entry(id.into()).or_insert(known.clone().unwrap_or(first));
        known
    }
}

impl Carrier {
    pub fn route(&self) -> Route {
        let native = self.index == NATIVE;
        Route {
            carrier: NAMES[self.index].into(),
            healthy: !self.suspected,
            can_observe: true,
            can_send: !self.read_only,
            can_steer: !self.read_only,
            cost: self.index as u32,
            gets_events: native,
            stores_attempt_id: native,
            trims_edges: !native,
            attachment_types: native.then(|| "*/*".into()).into_iter().collect(),
            ..Route::default()
        }
    }

    pub fn show(&self, turns: &[host::Turn], window: &Window) -> Observation {
        let turns = self.stale.as_ref().map_or(turns, |(_, stale)| stale);
        let running = turns.last().is_some_and(|turn| turn.end.is_none());
        let start = match window {
            Window::LastTurns(count) => Some((turns.len().saturating_sub(*count as usize), 0)),
            Window::From(Boundary::Start) => Some((0, 0)),
            Window::From(Boundary::After(id)) => turns.iter().enumerate().find_map(|(at, turn)| {
                Some((at, turn.said.iter().position(|said| said.id == *id)? + 1))
            }),
        };
        let shown = start.map(|(first, skipped)| {
            let skips = [skipped].into_iter().chain(std::iter::repeat(0));
            turns[first..].iter().zip(skips).map(|(turn, skip)| self.turn(turn, skip)).collect()
        });
        Observation {
            identity: TARGET.into(),
            mode: Some(Mode::Chat),
            activity: if running { Activity::Generating } else { Activity::Idle },
            boundary_seen: shown.is_some(),
            turns: shown.unwrap_or_default(),
            ..Observation::default()
        }
    }

    fn turn(&self, turn: &host::Turn, skipped: usize) -> Turn {
        let native = self.index == NATIVE;
        let messages = turn.said[skipped..].iter().filter(|said| said.is_message());
        Turn {
            id: turn.id.clone(),
            messages: messages.map(|said| self.message(said)).collect(),
            holds_boundary: skipped > 0,
            end: turn.end,
            witness: turn.end.map(|_| if native { Witness::Host } else { Witness::Page }),
            ran_tools: native.then_some(turn.ran_tools),
            failure_is_passing: turn.end == Some(TurnEnd::Failed) && !turn.fails_for_good,
            other_items: turn.said.iter().filter_map(item).collect(),
            ..Turn::default()
        }
    }

    fn message(&self, said: &Said) -> Message {
        let native = self.index == NATIVE;
        let by_model = !said.is_request();
        Message {
            id: said.id.clone(),
            client_id: match &said.author {
                Author::Order { attempt, .. } if native && !attempt.is_empty() => {
                    Some(attempt.clone())
                }
                _ => None,
            },
            role: if by_model { Role::Assistant } else { Role::User },
            commentary: said.author == Author::Commentary,
            concludes: said.author == Author::LastWord,
            text: said.text.clone(),
            form: if native || by_model { TextForm::Source } else { TextForm::RenderedPlain },
            ..Message::default()
        }
    }
}

fn item(said: &Said) -> Option<Item> {
    let (kind, class) = match said.author {
        Author::Other(Other::Command) => ("command", ItemClass::Input),
        Author::Other(Other::NewText) => ("new text", ItemClass::Unknown),
        Author::Other(Other::NewMark) => ("new mark", ItemClass::Harmless),
        _ => return None,
    };
    Some(Item { kind: kind.into(), class })
}
