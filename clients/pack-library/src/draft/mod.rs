//! A pack in the making.

mod backup;
mod objects;
mod store;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use backup::Backup;
pub use objects::Handle;
pub use store::{Catalog, CatalogEntry, DraftSummary, Saved, Store};

use crate::error::ensure;
use crate::pack::rules;
use crate::{
    Code, Excerpt, History, Memory, MemoryKind, MemoryStatus, Pack, PackData, Result, Selection,
    text,
};

/// Every change either leaves the draft valid or is refused and changes nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Draft {
    /// The conversations that were last imported.
    pub catalog: Option<Handle>,
    /// The one being selected from.
    pub history: Option<Handle>,
    basket: Basket,
    question: String,
}

/// What has been gathered so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Basket {
    pub pack_id: String,
    pub created_at: String,
    pub excerpts: Vec<Excerpt>,
    pub memory: Vec<Memory>,
    /// The highest reference number ever given out.
    pub counter: u64,
    /// The excerpts' ids as the user arranged them. The pack keeps the order of selection.
    pub order: Vec<String>,
    /// The label of the conversation that each excerpt is from, by the excerpt's id. It is for the
    /// user alone, and never leaves.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, String>,
}

/// Background to add.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    #[serde(default)]
    pub kind: MemoryKind,
    pub text: String,
    /// The reference numbers of the quotes that support it.
    pub quotes: Vec<u64>,
}

/// One change to a stored draft.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    /// Offers newly imported conversations, and opens the only one if there is no choice.
    Offer { catalog: Handle },
    /// Opens one of the offered conversations.
    Open { history: Handle },
    /// `history` is the conversation that they were picked in, which must still be the open one.
    Select { selections: Vec<Selection>, history: Option<Handle> },
    /// Takes a quote out, unless background rests on it.
    Remove { excerpt: String },
    /// Arranges the quotes, by their ids.
    Reorder { order: Vec<String> },
    /// Sets what the receiver is asked.
    Question { text: String },
    /// Adds the user's own background, or with `memory` rewrites that entry.
    Note { memory: Option<String>, note: Note },
    /// Adds a model's suggestions, which stay out until confirmed.
    Propose { notes: Vec<Note> },
    /// Makes a model's suggestion the user's own.
    Confirm { memory: String },
    /// Switches a piece of background on or off.
    Include { memory: String, included: bool },
    /// Deletes a piece of background.
    Forget { memory: String },
    /// Brings back a quote or a piece of background, by its id, as an earlier revision had it.
    Restore { from: Handle, item: String },
}

impl Default for Basket {
    fn default() -> Self {
        Self {
            pack_id: format!("pack-{}", uuid::Uuid::new_v4()),
            created_at: text::now(),
            excerpts: Vec::new(),
            memory: Vec::new(),
            counter: 0,
            order: Vec::new(),
            sources: BTreeMap::new(),
        }
    }
}

impl From<&Pack> for Draft {
    fn from(pack: &Pack) -> Self {
        let basket = Basket {
            pack_id: pack.pack_id.clone(),
            created_at: pack.created_at.clone(),
            excerpts: pack.excerpts.clone(),
            memory: pack.memory.clone(),
            counter: pack.excerpts.last().map_or(0, |excerpt| excerpt.selection_order),
            order: pack.excerpts.iter().map(|excerpt| excerpt.id.clone()).collect(),
            sources: BTreeMap::new(),
        };
        Self { basket, question: pack.question.clone(), ..Self::default() }
    }
}

impl Draft {
    pub fn basket(&self) -> &Basket {
        &self.basket
    }

    pub fn question(&self) -> &str {
        &self.question
    }

    pub fn pack(&self) -> Result<Pack> {
        let Basket { pack_id, created_at, excerpts, memory, .. } = self.basket.clone();
        ensure!(!excerpts.is_empty(), EmptySelection, "nothing is selected");
        let (schema_version, question) = ("1".to_owned(), self.question.clone());
        PackData { schema_version, pack_id, created_at, excerpts, memory, question }.try_into()
    }

    pub fn select(&mut self, history: &History, selections: &[Selection]) -> Result<()> {
        self.change(|basket| {
            for selection in selections {
                basket.counter = basket.counter.saturating_add(1);
                let mut excerpt = selection.cut(history, basket.counter)?;
                excerpt.set_apart_from(&basket.excerpts);
                basket.sources.insert(excerpt.id.clone(), history.label());
                basket.order.push(excerpt.id.clone());
                basket.excerpts.push(excerpt);
                if basket.excerpts.len() > rules::MAX_ITEMS {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Refuses to remove a quote that background rests on.
    pub fn remove(&mut self, excerpt: &str) -> Result<()> {
        self.change(|basket| {
            let cited = |memory: &Memory| memory.source_excerpt_ids.iter().any(|id| id == excerpt);
            let is_free = !basket.memory.iter().any(cited);
            ensure!(is_free, OrphanedMemory, "the quote stays, since some background rests on it");
            basket.sources.remove(excerpt);
            basket.excerpts.retain(|kept| kept.id != excerpt);
            basket.order.retain(|id| id != excerpt);
            Ok(())
        })
    }

    /// Puts an item of `earlier` back where it stood, with its old number. Background brings back
    /// the quotes that it rests on.
    pub fn restore(&mut self, earlier: &Basket, item: &str) -> Result<()> {
        self.change(|basket| {
            basket.restore_quote(earlier, item);
            let memory = earlier.memory.iter().enumerate().find(|(_, it)| it.id == item);
            if let Some((place, memory)) = memory.filter(|_| !basket.has(item)) {
                let mut memory = memory.clone();
                for quote in &mut memory.source_excerpt_ids {
                    match basket.same_quote_as(earlier, quote) {
                        Some(taken_again) => *quote = taken_again,
                        None => basket.restore_quote(earlier, quote),
                    }
                }
                basket.memory.insert(place.min(basket.memory.len()), memory);
            }
            ensure!(
                basket.has(item),
                InvalidDraft,
                "that revision has no such quote or background"
            );
            Ok(())
        })
    }

    pub fn reorder(&mut self, order: Vec<String>) -> Result<()> {
        self.change(|basket| {
            basket.order = order;
            Ok(())
        })
    }

    pub fn ask(&mut self, question: String) -> Result<()> {
        rules::question(&question)?;
        self.question = question;
        Ok(())
    }

    /// Adds background. `UserConfirmed` is for a person's own words, never an agent's.
    pub fn add_note(&mut self, note: Note, status: MemoryStatus) -> Result<()> {
        self.change(|basket| {
            basket.memory.push(Memory {
                id: format!("memory-{}", uuid::Uuid::new_v4()),
                version: 1,
                kind: note.kind,
                source_excerpt_ids: basket.ids_of(&note.quotes)?,
                text: note.text,
                status,
                included: status != MemoryStatus::ModelProposed,
            });
            Ok(())
        })
    }

    /// Rewriting background makes it the user's own. What they have switched off stays off.
    fn rewrite_note(&mut self, memory: &str, note: Note) -> Result<()> {
        let sources = self.basket.ids_of(&note.quotes)?;
        self.change_note(memory, |memory| {
            (memory.kind, memory.text, memory.source_excerpt_ids) = (note.kind, note.text, sources);
            let included = memory.included || memory.status == MemoryStatus::ModelProposed;
            confirm(memory);
            memory.included = included;
        })
    }

    pub fn confirm_note(&mut self, memory: &str) -> Result<()> {
        self.change_note(memory, confirm)
    }

    pub fn include_note(&mut self, memory: &str, included: bool) -> Result<()> {
        self.change_note(memory, |memory| memory.included = included)
    }

    pub fn forget_note(&mut self, memory: &str) {
        self.basket.memory.retain(|kept| kept.id != memory);
    }

    fn change_note(&mut self, id: &str, change: impl FnOnce(&mut Memory)) -> Result<()> {
        self.change(|basket| {
            let memory = basket.memory.iter_mut().find(|memory| memory.id == id);
            memory.map(change).ok_or_else(|| Code::InvalidDraft.because("no such background"))
        })
    }

    fn change(&mut self, change: impl FnOnce(&mut Basket) -> Result<()>) -> Result<()> {
        let mut basket = self.basket.clone();
        change(&mut basket)?;
        basket.check()?;
        self.basket = basket;
        Ok(())
    }
}

fn confirm(memory: &mut Memory) {
    memory.status = MemoryStatus::UserConfirmed;
    memory.included = true;
    memory.version += 1;
}

impl Basket {
    fn restore_quote(&mut self, earlier: &Self, id: &str) {
        let place = earlier.order.iter().position(|it| it == id);
        let excerpt = earlier.excerpts.iter().find(|it| it.id == id);
        if let Some((place, excerpt)) = place.zip(excerpt).filter(|_| !self.has(id)) {
            self.order.insert(place.min(self.order.len()), id.to_owned());
            self.excerpts.push(excerpt.clone());
            self.excerpts.sort_by_key(|it| it.selection_order);
            let source = earlier.sources.get_key_value(id);
            self.sources.extend(source.map(|(id, label)| (id.clone(), label.clone())));
        }
    }

    /// The id under which a quote of `earlier` stands here, perhaps after it was chosen anew.
    fn same_quote_as(&self, earlier: &Self, id: &str) -> Option<String> {
        let old = earlier.excerpts.iter().find(|it| it.id == id)?;
        let is_same = |it: &&Excerpt| match self.has(id) {
            true => it.id == id,
            false => {
                (&it.source_thread_id, &it.source_local_id, &it.source_hash, &it.excerpt_hash)
                    == (
                        &old.source_thread_id,
                        &old.source_local_id,
                        &old.source_hash,
                        &old.excerpt_hash,
                    )
            }
        };
        self.excerpts.iter().find(is_same).map(|it| it.id.clone())
    }

    fn has(&self, item: &str) -> bool {
        self.order.iter().chain(self.memory.iter().map(|it| &it.id)).any(|id| id == item)
    }

    fn ids_of(&self, numbers: &[u64]) -> Result<Vec<String>> {
        ensure!(!numbers.is_empty(), OrphanedMemory, "background needs a quote to rest on");
        let id = |number: &u64| {
            let excerpt = self.excerpts.iter().find(|excerpt| excerpt.selection_order == *number);
            (excerpt.map(|excerpt| excerpt.id.clone()))
                .ok_or_else(|| Code::OrphanedMemory.because(format!("there is no quote {number}")))
        };
        numbers.iter().map(id).collect()
    }

    fn check(&self) -> Result<()> {
        rules::contents(&self.excerpts, &self.memory)?;
        let names_each = self.order.len() == self.excerpts.len()
            && self.excerpts.iter().all(|excerpt| self.order.contains(&excerpt.id));
        ensure!(names_each, InvalidDraft, "the order must name each quote once");
        let is_ahead = self.excerpts.iter().all(|excerpt| excerpt.selection_order <= self.counter);
        ensure!(is_ahead, InvalidDraft, "the selection counter is below a quote's number");
        Ok(())
    }
}
