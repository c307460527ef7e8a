//! Drafts and histories on disk.
//!
//! `objects/` holds histories, catalogs, baskets and revisions, none of which ever changes. A
//! revision is the question plus three handles, so saving a question writes nothing else of size.
//! `drafts/<id>` names a draft's present revision.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::objects::{Objects, staged};
use super::{Backup, Draft, Edit, Handle};
use crate::error::ensure;
use crate::import::Report;
use crate::{Code, History, Import, MemoryStatus, Result, text};

const FORMAT: u32 = 1;
/// How long an object is kept after it was last stored, even if no draft uses it: a stale window
/// or an agent may hold its handle.
const GRACE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Safe to share between threads and processes.
#[derive(Debug, Clone)]
pub struct Store {
    drafts: PathBuf,
    objects: Objects,
    /// The history last selected from, so that each click does not read all of it again.
    recent: Arc<Mutex<Option<Recent>>>,
}

type Recent = (Handle, Arc<History>);

/// The conversations of one import that have any dialogue.
pub type Catalog = Vec<CatalogEntry>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CatalogEntry {
    pub history: Handle,
    pub id: Option<String>,
    pub label: String,
    pub messages: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Saved {
    pub id: String,
    pub revision: Handle,
    pub draft: Draft,
    /// The draft had moved on, so the edit went into this new one instead.
    pub branched: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DraftSummary {
    format: u32,
    pub id: String,
    pub revision: Handle,
    pub saved_at: String,
    pub label: String,
    pub quotes: usize,
}

#[derive(Serialize, Deserialize)]
struct Revision {
    catalog: Option<Handle>,
    history: Option<Handle>,
    basket: Handle,
    question: String,
}

impl Store {
    /// Opens the store under Relay's home folder.
    pub fn open(home: &Path) -> Result<Self> {
        let (drafts, objects) = (home.join("context/drafts"), home.join("context/objects"));
        for folder in [&drafts, &objects] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        Ok(Self { drafts, objects: Objects(objects), recent: Arc::default() })
    }

    pub fn history(&self, handle: &Handle) -> Result<History> {
        self.objects.get(handle)
    }

    pub fn catalog(&self, handle: &Handle) -> Result<Catalog> {
        self.objects.get(handle)
    }

    /// Stores each conversation as it is read, and returns their catalog. No draft is touched.
    pub fn import(&self, import: Import) -> Result<(Handle, Report)> {
        let mut catalog = Catalog::new();
        let report = import.each(|history| self.add_to(&mut catalog, &history))?;
        Ok((self.objects.put(&catalog)?, report))
    }

    /// The draft that an import begins: what a pack or backup restores, or else an empty one.
    pub fn import_draft(&self, import: Import) -> Result<(Saved, Report)> {
        let (catalog, mut report) = self.import(import)?;
        Ok((self.create(report.restored.take().unwrap_or_default(), Some(catalog))?, report))
    }

    /// The catalog of a single conversation.
    pub fn put_catalog(&self, history: &History) -> Result<Handle> {
        let mut catalog = Catalog::new();
        self.add_to(&mut catalog, history)?;
        ensure!(!catalog.is_empty(), EmptyHistory, "the conversation has no messages");
        self.objects.put(&catalog)
    }

    fn add_to(&self, catalog: &mut Catalog, history: &History) -> Result<()> {
        let messages = history.dialogue().count();
        if messages > 0 {
            let (id, label) = (history.id.clone(), history.label());
            catalog.push(CatalogEntry { history: self.objects.put(history)?, id, label, messages });
        }
        Ok(())
    }

    /// Saves `draft` under a new id, offering the conversations of `catalog`.
    pub fn create(&self, mut draft: Draft, catalog: Option<Handle>) -> Result<Saved> {
        if let Some(catalog) = catalog {
            self.apply(&mut draft, Edit::Offer { catalog })?;
        }
        let _lock = self.lock()?;
        self.commit(Uuid::new_v4().to_string(), draft)
    }

    pub fn load(&self, id: &str) -> Result<Saved> {
        let DraftSummary { id, revision, .. } = self.summary(id)?;
        Ok(Saved { id, draft: self.draft_at(&revision)?, revision, branched: false })
    }

    /// Applies `edit` to the revision that the caller saw. If the draft has moved on since, it
    /// stays as it is and the result becomes a new draft; a model's proposal is refused instead.
    pub fn edit(&self, id: &str, seen: &Handle, edit: Edit) -> Result<Saved> {
        let _lock = self.lock()?;
        let current = match self.summary(id) {
            Err(error) if error.code == Code::DraftMissing => false,
            summary => summary?.revision == *seen,
        };
        ensure!(
            current || !matches!(edit, Edit::Propose { .. }),
            DraftChanged,
            "the draft was edited while the model worked, so its suggestions were not added"
        );
        let mut draft = self.draft_at(seen)?;
        self.apply(&mut draft, edit)?;
        let id = if current { id.to_owned() } else { Uuid::new_v4().to_string() };
        Ok(Saved { branched: !current, ..self.commit(id, draft)? })
    }

    /// The draft as it was at a revision.
    pub fn draft_at(&self, revision: &Handle) -> Result<Draft> {
        let Revision { catalog, history, basket, question } = self.objects.get(revision)?;
        Ok(Draft { catalog, history, basket: self.objects.get(&basket)?, question })
    }

    pub fn backup(&self, draft: Draft) -> Result<Backup> {
        let history = draft.history.as_ref().map(|handle| self.history(handle)).transpose()?;
        Ok(Backup { draft, history })
    }

    /// Every readable draft, newest first.
    pub fn drafts(&self) -> Result<Vec<DraftSummary>> {
        let mut drafts: Vec<_> = self.ids()?.iter().flat_map(|id| self.summary(id)).collect();
        drafts.sort_by(|a, b| b.saved_at.cmp(&a.saved_at));
        Ok(drafts)
    }

    /// Deletes a draft, and at once the conversations that only it used.
    pub fn delete(&self, id: &str) -> Result<()> {
        let _lock = self.lock()?;
        let its_own = self.used_by(id).unwrap_or_default();
        fs::remove_file(self.path(id)?)?;
        self.sweep_with(&its_own)
    }

    /// Deletes the objects that no draft uses and that were last stored over a week ago.
    pub fn sweep(&self) -> Result<()> {
        let _lock = self.lock()?;
        self.sweep_with(&HashSet::new())
    }

    fn sweep_with(&self, released: &HashSet<Handle>) -> Result<()> {
        let mut keep = HashSet::new();
        for id in self.ids()? {
            // An unreadable draft may need any object.
            let Ok(used) = self.used_by(&id) else { return Ok(()) };
            keep.extend(used);
        }
        self.objects.sweep(&keep, |handle, age| age > GRACE || released.contains(handle))
    }

    fn used_by(&self, id: &str) -> Result<HashSet<Handle>> {
        let revision = self.summary(id)?.revision;
        let Revision { catalog, history, basket, .. } = self.objects.get(&revision)?;
        let entries = catalog.as_ref().map(|catalog| self.catalog(catalog)).transpose()?;
        let offered = entries.into_iter().flatten().map(|entry| entry.history);
        Ok(offered.chain([revision, basket]).chain(catalog).chain(history).collect())
    }

    fn apply(&self, draft: &mut Draft, edit: Edit) -> Result<()> {
        match edit {
            Edit::Offer { catalog } => {
                let entries = self.catalog(&catalog)?;
                let only = entries.first().filter(|_| entries.len() == 1);
                draft.history = only.map(|entry| entry.history.clone());
                draft.catalog = Some(catalog);
            }
            Edit::Open { history } => {
                self.history(&history)?;
                draft.history = Some(history);
            }
            Edit::Select { selections, history } => {
                if history.is_some() && history != draft.history {
                    return Err(Code::InvalidSelection.because("another conversation is open now"));
                }
                let none_open = || Code::InvalidSelection.because("no conversation is open");
                let history = self.recent_history(draft.history.as_ref().ok_or_else(none_open)?)?;
                draft.select(&history, &selections)?;
            }
            Edit::Remove { excerpt } => draft.remove(&excerpt)?,
            Edit::Reorder { order } => draft.reorder(order)?,
            Edit::Question { text } => draft.ask(text)?,
            Edit::Note { memory: None, note } => {
                draft.add_note(note, MemoryStatus::UserConfirmed)?
            }
            Edit::Note { memory: Some(memory), note } => draft.rewrite_note(&memory, note)?,
            Edit::Propose { notes } => {
                for note in notes {
                    draft.add_note(note, MemoryStatus::ModelProposed)?;
                }
            }
            Edit::Confirm { memory } => draft.confirm_note(&memory)?,
            Edit::Include { memory, included } => draft.include_note(&memory, included)?,
            Edit::Forget { memory } => draft.forget_note(&memory),
        }
        Ok(())
    }

    fn recent_history(&self, handle: &Handle) -> Result<Arc<History>> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let history = match recent.take() {
            Some((known, history)) if known == *handle => history,
            _ => Arc::new(self.history(handle)?),
        };
        *recent = Some((handle.clone(), history.clone()));
        Ok(history)
    }

    fn commit(&self, id: String, draft: Draft) -> Result<Saved> {
        let basket = self.objects.put(&draft.basket)?;
        let Draft { catalog, history, question, .. } = draft.clone();
        let record = Revision { catalog, history, basket, question };
        let revision = self.objects.put(&record)?;
        let sources = record.catalog.iter().chain(&record.history);
        self.objects.sync(sources.chain([&record.basket, &revision]))?;

        let summary = DraftSummary {
            format: FORMAT,
            id: id.clone(),
            revision: revision.clone(),
            saved_at: text::now(),
            label: self.label(&draft)?,
            quotes: draft.basket.excerpts.len(),
        };
        let file = staged(&self.drafts, serde_json::json!(summary).to_string().as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.path(&id)?).map_err(io::Error::from)?;
        File::open(&self.drafts)?.sync_all()?;
        Ok(Saved { id, revision, draft, branched: false })
    }

    fn label(&self, draft: &Draft) -> Result<String> {
        if !draft.question.trim().is_empty() {
            return Ok(text::glimpse(&draft.question, 80));
        }
        let catalog = draft.catalog.as_ref().map(|handle| self.catalog(handle)).transpose()?;
        let mut entries = catalog.into_iter().flatten();
        let open = entries.find(|entry| draft.history.as_ref() == Some(&entry.history));
        Ok(open.map_or_else(|| "Untitled draft".to_owned(), |entry| entry.label))
    }

    fn summary(&self, id: &str) -> Result<DraftSummary> {
        let bytes = match fs::read(self.path(id)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Code::DraftMissing.because(format!("there is no draft {id}")));
            }
            read => read?,
        };
        let summary = serde_json::from_slice::<DraftSummary>(&bytes).ok();
        summary.filter(|summary| summary.format == FORMAT).ok_or_else(|| {
            Code::InvalidDraft.because(format!("draft {id} is damaged or from a newer Relay"))
        })
    }

    fn ids(&self) -> Result<Vec<String>> {
        let names = fs::read_dir(&self.drafts)?.map(|entry| Ok(entry?.file_name()));
        let names = names.collect::<io::Result<Vec<_>>>()?;
        let names = names.into_iter().filter_map(|name| name.into_string().ok());
        Ok(names.filter(|name| Uuid::parse_str(name).is_ok()).collect())
    }

    fn path(&self, id: &str) -> Result<PathBuf> {
        let id = Uuid::parse_str(id).map_err(|_| Code::DraftMissing.because("not a draft's id"))?;
        Ok(self.drafts.join(id.to_string()))
    }

    /// Held until dropped, or until the process dies.
    fn lock(&self) -> Result<File> {
        let file = File::create(self.drafts.join("lock"))?;
        file.lock()?;
        Ok(file)
    }
}
