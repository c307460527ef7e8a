//! Drafts and histories on disk.
//!
//! `objects/` holds histories, catalogs, baskets and revisions, none of which ever changes. A
//! revision is the question plus three handles, so saving a question writes nothing else of size.
//! `drafts/<id>` names a draft's present revision. `deletion` says how long each object stays.

mod deletion;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use relay_base::{if_found, replace_file};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::deletion::Trace;
use super::objects::Objects;
use super::{Backup, Draft, Edit, Handle};
use crate::error::ensure;
use crate::import::Report;
use crate::{Code, History, Import, MemoryStatus, Result, text};

const FORMAT: u32 = 1;

/// Safe to share between threads and processes.
#[derive(Debug, Clone)]
pub struct Store {
    home: PathBuf,
    drafts: PathBuf,
    /// For each draft, a list of what it has left in the home.
    traces: PathBuf,
    /// An empty file for each recent import, named by its catalog.
    imports: PathBuf,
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
    /// When its last message was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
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

/// The conversations of an import that may still fail.
struct Pending {
    /// One on each line. The file has no name, so nothing stays of it even if the process is killed.
    file: BufWriter<File>,
    /// The id, label, message count and time of each.
    entries: Vec<(Option<String>, String, usize, Option<String>)>,
}

impl Pending {
    fn add(&mut self, history: &History) -> Result<()> {
        let messages = history.dialogue().count();
        if messages > 0 {
            serde_json::to_writer(&mut self.file, history).map_err(io::Error::from)?;
            self.file.write_all(b"\n")?;
            self.entries.push((history.id.clone(), history.label(), messages, history.time()));
        }
        Ok(())
    }
}

impl Store {
    /// Opens the store under Relay's home folder.
    pub fn open(home: &Path) -> Result<Self> {
        let [drafts, traces, imports, objects] =
            ["drafts", "traces", "imports", "objects"].map(|name| home.join("context").join(name));
        if objects.exists() && !imports.exists() {
            File::create(home.join(deletion::UNTRACED))?;
        }
        for folder in [&drafts, &traces, &imports, &objects] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let (home, objects) = (home.to_owned(), Objects(objects));
        Ok(Self { home, drafts, traces, imports, objects, recent: Arc::default() })
    }

    /// Opens the store only if the home has one.
    pub fn existing(home: &Path) -> Result<Option<Self>> {
        home.join("context").exists().then(|| Self::open(home)).transpose()
    }

    pub fn history(&self, handle: &Handle) -> Result<History> {
        self.objects.get(handle)
    }

    pub fn catalog(&self, handle: &Handle) -> Result<Catalog> {
        self.objects.get(handle)
    }

    /// Stores the conversations, all or none, and returns their catalog. No draft is touched.
    pub fn import(&self, import: Import) -> Result<(Handle, Report)> {
        let mut pending = self.pending()?;
        let report = import.each(|history| pending.add(&history))?;
        Ok((self.all_or_nothing(|| self.accept(pending))?, report))
    }

    /// The draft that an import begins: what a pack or backup restores, or else an empty one.
    pub fn import_draft(&self, import: Import) -> Result<(Saved, Report)> {
        let mut pending = self.pending()?;
        let mut report = import.each(|history| pending.add(&history))?;
        let draft = report.restored.take().unwrap_or_default();
        let create = || self.create_locked(draft, Some(self.put_pending(pending)?));
        Ok((self.all_or_nothing(create)?, report))
    }

    /// The catalog of a single conversation.
    pub fn put_catalog(&self, history: &History) -> Result<Handle> {
        let mut pending = self.pending()?;
        pending.add(history)?;
        ensure!(!pending.entries.is_empty(), EmptyHistory, "the conversation has no messages");
        self.all_or_nothing(|| self.accept(pending))
    }

    fn pending(&self) -> Result<Pending> {
        let file = BufWriter::new(tempfile::tempfile_in(&self.imports)?);
        Ok(Pending { file, entries: Vec::new() })
    }

    /// Stores an import that no draft uses yet.
    fn accept(&self, pending: Pending) -> Result<Handle> {
        let catalog = self.put_pending(pending)?;
        let mark = self.imports.join(catalog.to_string());
        File::create(mark)?.set_modified(std::time::SystemTime::now())?;
        Ok(catalog)
    }

    fn put_pending(&self, Pending { file, entries }: Pending) -> Result<Handle> {
        let mut file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.rewind()?;
        let mut catalog = Catalog::new();
        for (json, (id, label, messages, time)) in BufReader::new(file).split(b'\n').zip(entries) {
            let history = self.objects.put_json(&json?)?;
            catalog.push(CatalogEntry { history, id, label, messages, time });
        }
        self.objects.put(&catalog)
    }

    /// Saves `draft` under a new id, offering the conversations of `catalog`.
    pub fn create(&self, draft: Draft, catalog: Option<Handle>) -> Result<Saved> {
        self.all_or_nothing(|| self.create_locked(draft, catalog))
    }

    fn create_locked(&self, mut draft: Draft, catalog: Option<Handle>) -> Result<Saved> {
        if let Some(catalog) = catalog {
            self.apply(&mut draft, Edit::Offer { catalog })?;
        }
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
            Err(error) if error.code == Code::DraftMissing && self.draft_at(seen).is_err() => {
                return Err(Code::DraftMissing.because("this draft was deleted"));
            }
            Err(error) if error.code == Code::DraftMissing => false,
            summary => summary?.revision == *seen,
        };
        let stale =
            "the draft was edited while the model worked, so its suggestions were not added";
        ensure!(current || !matches!(edit, Edit::Propose { .. }), DraftChanged, "{stale}");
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
            Edit::Restore { from, item } => draft.restore(&self.draft_at(&from)?.basket, &item)?,
        }
        Ok(())
    }

    fn recent_history(&self, handle: &Handle) -> Result<Arc<History>> {
        let mut recent = relay_base::lock(&self.recent);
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
        self.add_trace(&id, &Trace::Revision(revision.clone()))?;
        replace_file(&self.path(&id)?, serde_json::json!(summary).to_string())?;
        Ok(Saved { id, revision, draft, branched: false })
    }

    fn label(&self, draft: &Draft) -> Result<String> {
        if !draft.question.trim().is_empty() {
            return Ok(text::abridge(&draft.question, 80));
        }
        let catalog = draft.catalog.as_ref().map(|handle| self.catalog(handle)).transpose()?;
        let mut entries = catalog.into_iter().flatten();
        let open = entries.find(|entry| draft.history.as_ref() == Some(&entry.history));
        Ok(open.map_or_else(|| "Untitled draft".to_owned(), |entry| entry.label))
    }

    fn summary(&self, id: &str) -> Result<DraftSummary> {
        let missing = || Code::DraftMissing.because(format!("there is no draft {id}"));
        let bytes = if_found(fs::read(self.path(id)?))?.ok_or_else(missing)?;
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
