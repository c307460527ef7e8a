//! Groups records into turns, and finds the turns of the live branch.
//!
//! Records form a tree by their parents. It forks within a turn wherever tools run in parallel, and
//! between turns after a rewind or when two processes write at once. Only the second kind abandons
//! anything, so a record takes its parent's turn unless it opens one, and a branch is a chain of turns.
//!
//! A sub-agent works in the background. The model says that it has started one and stops, and gives
//! its real answer once the sub-agent has reported. All of that counts as one turn.

use std::{collections::HashMap, iter};

use crate::{Class, Record};

/// Turns are numbered from 0 as they first appear in the file.
#[derive(Default)]
pub struct Tree {
    turns: Vec<Node>,
    /// The turn of each record, by its uuid. A sub-agent's has none.
    places: HashMap<Box<str>, Option<usize>>,
    leaf: Option<usize>,
    title: Option<(String, bool)>,
}

struct Node {
    parent: Option<usize>,
    stage: Stage,
    /// The sub-agents that it has started and that have not reported.
    agents: Vec<String>,
    was_left: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Nothing has come of its prompt yet, so the model would be shown the next one with it.
    Asked,
    Begun,
    Ended,
}

impl Node {
    fn follow_agents(&mut self, class: &Class) {
        match class {
            Class::ToolResult { agent, .. } => self.agents.extend(agent.map(String::from)),
            Class::Prompt(prompt) => self.agents.retain(|agent| !prompt.reports(agent)),
            // One that was stopped does not report.
            Class::TurnEnd { are_agents_working: false } => self.agents.clear(),
            Class::Exit => self.was_left = true,
            _ => {}
        }
    }
}

impl Tree {
    /// Whether the record repeats an earlier one.
    pub fn has(&self, record: &Record) -> bool {
        record.uuid.is_some_and(|uuid| self.places.contains_key(uuid))
    }

    /// Returns the record's turn. One that stands outside the tree goes with the newest turn.
    pub fn add(&mut self, record: &Record) -> Option<usize> {
        let turn = if record.is_sidechain { None } else { self.place(record) };
        self.places.extend(record.uuid.map(|uuid| (uuid.into(), turn)));
        turn
    }

    pub fn turn_of(&self, uuid: &str) -> Option<usize> {
        *self.places.get(uuid)?
    }

    /// The turns from `leaf` back to the first. By default the leaf is where a resume would go on.
    pub fn branch(&self, leaf: Option<usize>) -> impl Iterator<Item = usize> {
        iter::successors(leaf.or(self.leaf), |turn| self.turns[*turn].parent)
    }

    pub fn awaits_agents(&self, turn: usize) -> bool {
        !self.turns[turn].agents.is_empty()
    }

    /// The name that a person gave the session, or else the one that Claude Code made up.
    pub fn title(&self) -> Option<&str> {
        self.title.as_ref().map(|(text, _)| text.as_str())
    }

    fn place(&mut self, record: &Record) -> Option<usize> {
        // A parent can be missing, as when a kill has torn its line.
        let mut turn = record.parent.and_then(|parent| self.turn_of(parent)).or(self.leaf);
        let stage = turn.map(|turn| self.turns[turn].stage);
        let goes_on = turn.is_some_and(|it| self.awaits_agents(it) && !self.turns[it].was_left);
        let (opens, next) = match &record.class {
            Class::Prompt(prompt) if prompt.is_mid_turn => (stage.is_none(), stage),
            Class::Prompt(prompt) if goes_on && !prompt.wants_own_turn => {
                (false, Some(Stage::Begun))
            }
            Class::Command if goes_on => (false, Some(Stage::Begun)),
            Class::Prompt(prompt) => {
                let next = if prompt.expects_reply { Stage::Asked } else { Stage::Begun };
                (stage != Some(Stage::Asked), Some(next))
            }
            Class::Command => (stage != Some(Stage::Asked), Some(Stage::Begun)),
            Class::Reply(_) | Class::Error { .. } => {
                (stage.is_none_or(|it| it == Stage::Ended), Some(Stage::Begun))
            }
            Class::Filler | Class::Interruption | Class::Exit if stage == Some(Stage::Asked) => {
                (false, Some(Stage::Begun))
            }
            // It may be the first input, and an answer to that must not fall to a later turn.
            Class::Unknown(_) => (stage.is_none(), stage),
            Class::TurnEnd { .. } => (false, Some(Stage::Ended)),
            Class::Leaf(uuid) => return self.move_leaf(uuid),
            Class::Title { text, is_persons } => {
                if *is_persons || !self.title.as_ref().is_some_and(|(_, kept)| *kept) {
                    self.title = Some((text.to_string(), *is_persons));
                }
                (false, stage)
            }
            _ => (false, stage),
        };
        if opens {
            self.turns.push(Node {
                parent: turn,
                stage: Stage::Begun,
                agents: Vec::new(),
                was_left: false,
            });
            turn = Some(self.turns.len() - 1);
        }
        if let Some((turn, next)) = turn.zip(next) {
            self.turns[turn].stage = next;
            self.turns[turn].follow_agents(&record.class);
        }
        self.leaf = turn;
        turn
    }

    /// A process writes this as it leaves, and the next resume follows it. It is also written now
    /// and then on the way, when it may lag behind.
    fn move_leaf(&mut self, uuid: &str) -> Option<usize> {
        if let Some(named) = self.turn_of(uuid)
            && self.branch(None).find(|turn| *turn <= named) != Some(named)
        {
            self.leaf = Some(named);
        }
        self.leaf
    }
}
