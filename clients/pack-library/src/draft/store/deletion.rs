//! Deleting a draft with all that it has left in the home, and whatever else nothing needs.
//!
//! An object stays while one of three things leads to it:
//!
//! - a draft's present revision;
//! - for a week, one of its earlier revisions, which a stale window may still show;
//! - for a week, an import, since an agent may hold its handles without any draft.
//!
//! Deleting a draft also ends each import that shares a conversation with it. Otherwise the export
//! that its quotes came from would outlive it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use relay_base::if_found;
use serde::{Deserialize, Serialize};

use super::{Revision, Store};
use crate::draft::objects::{named_by_handle, remove_staged};
use crate::{Code, Handle, Result};

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// Release 0.1.0 did not record whose an object is. Those that are older than this file stay for
/// their week, or until any draft is deleted, since they may hold that draft's text.
pub(super) const UNTRACED: &str = "context/untraced";

/// One line of a draft's file under `traces/`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Trace {
    Revision(Handle),
    /// A file made from the draft, by its path within the home.
    Copy(PathBuf),
}

type Handles = HashSet<Handle>;

impl Store {
    /// Deletes a draft with its earlier revisions, its copies, and the conversations that no other
    /// draft uses.
    pub fn delete(&self, id: &str) -> Result<()> {
        let _lock = self.lock()?;
        let (path, mut released) = (self.path(id)?, Handles::new());
        if let Ok(summary) = self.summary(id) {
            self.reach_revision(&summary.revision, &mut released)?;
        }
        for trace in self.traces(id)? {
            match trace {
                Trace::Revision(revision) => self.reach_revision(&revision, &mut released)?,
                Trace::Copy(copy) => _ = if_found(fs::remove_file(self.home.join(copy)))?,
            }
        }
        for (catalog, mark) in named_by_handle(&self.imports)? {
            let mut imported = Handles::new();
            self.reach_catalog(&catalog, &mut imported)?;
            if !imported.is_disjoint(&released) {
                fs::remove_file(mark)?;
                released.extend(imported);
            }
        }
        if_found(fs::remove_file(self.home.join(UNTRACED)))?;
        if_found(fs::remove_file(self.traces_path(id)?))?;
        fs::remove_file(path)?;
        File::open(&self.drafts)?.sync_all()?;
        self.remove_unneeded(WEEK, &released)
    }

    /// Has `copy`, a file in the home that was made from the draft, deleted with it.
    pub fn note_copy(&self, id: &str, copy: &Path) -> Result<()> {
        let _lock = self.lock()?;
        let within = copy.strip_prefix(&self.home).map_err(io::Error::other)?;
        self.add_trace(id, &Trace::Copy(within.to_owned()))
    }

    /// Deletes the imports and earlier revisions that are over a week old.
    pub fn sweep(&self) -> Result<()> {
        self.prune(WEEK)
    }

    /// Deletes the imports and earlier revisions that are at least this old. Drafts stay whole.
    pub fn prune(&self, age: Duration) -> Result<()> {
        let _lock = self.lock()?;
        self.remove_unneeded(age.min(WEEK), &Handles::new())
    }

    /// Runs `store` under the lock, and removes what it has stored if it fails.
    pub(super) fn all_or_nothing<T>(&self, store: impl FnOnce() -> Result<T>) -> Result<T> {
        let _lock = self.lock()?;
        // The first error is the one to report.
        store().inspect_err(|_| drop(self.remove_unneeded(WEEK, &Handles::new())))
    }

    pub(super) fn add_trace(&self, id: &str, trace: &Trace) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(self.traces_path(id)?)?;
        // The line break comes first, so that a line which a crash cut short spoils no other.
        Ok(file.write_all(format!("\n{}", serde_json::json!(trace)).as_bytes())?)
    }

    /// `released` is what a draft that was just deleted had used.
    fn remove_unneeded(&self, age: Duration, released: &Handles) -> Result<()> {
        let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let is_recent = |path: &Path| {
            written(path).is_some_and(|time| time.elapsed().unwrap_or_default() < age)
        };
        let (mut needed, mut all_known) = (Handles::new(), true);
        for id in self.ids()? {
            let present = self.summary(&id).map(|summary| summary.revision).ok();
            all_known &= present.is_some();
            for trace in self.traces(&id)? {
                if let Trace::Revision(revision) = trace
                    && (present.is_none() || is_recent(&self.objects.path(&revision)))
                {
                    self.reach_revision(&revision, &mut needed)?;
                }
            }
            present.iter().try_for_each(|revision| self.reach_revision(revision, &mut needed))?;
        }
        for (catalog, mark) in named_by_handle(&self.imports)? {
            match is_recent(&mark) {
                true => self.reach_catalog(&catalog, &mut needed)?,
                false => fs::remove_file(mark)?,
            }
        }
        if let upgraded @ Some(_) = written(&self.home.join(UNTRACED)) {
            let objects = named_by_handle(&self.objects.0)?.into_iter();
            let untraced = objects.filter(|(_, path)| written(path) <= upgraded && is_recent(path));
            needed.extend(untraced.map(|(handle, _)| handle));
        }
        remove_staged(&self.drafts)?;
        // A draft that cannot be read, such as a newer Relay's, may need any other object.
        self.objects.remove(|it| !needed.contains(it) && (all_known || released.contains(it)))
    }

    fn reach_revision(&self, revision: &Handle, reached: &mut Handles) -> Result<()> {
        reached.insert(revision.clone());
        if let Some(Revision { catalog, history, basket, .. }) = intact(self.objects.get(revision))?
        {
            reached.extend(history.into_iter().chain([basket]));
            catalog.iter().try_for_each(|catalog| self.reach_catalog(catalog, reached))?;
        }
        Ok(())
    }

    fn reach_catalog(&self, catalog: &Handle, reached: &mut Handles) -> Result<()> {
        if reached.insert(catalog.clone()) {
            let entries = intact(self.catalog(catalog))?.into_iter().flatten();
            reached.extend(entries.map(|entry| entry.history));
        }
        Ok(())
    }

    fn traces(&self, id: &str) -> Result<Vec<Trace>> {
        let bytes = if_found(fs::read(self.traces_path(id)?))?.unwrap_or_default();
        Ok(bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect())
    }

    fn traces_path(&self, id: &str) -> Result<PathBuf> {
        Ok(self.traces.join(self.path(id)?.file_name().unwrap_or_default()))
    }
}

/// An object that is lost or damaged leads nowhere. Any other error must stop a deletion.
fn intact<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.code == Code::SnapshotMissing => Ok(None),
        read => read.map(Some),
    }
}
