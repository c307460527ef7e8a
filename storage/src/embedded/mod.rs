//! The store in a redb file. Its lock is the proof that there is a single coordinator.

mod changes;
mod database;
mod erase;
mod ownership;
mod read;
mod tables;
mod wal;
mod write;

use std::{collections::HashMap, io::ErrorKind, path::Path, sync::Arc};

use redb::ReadableTable;
use relay_disk::{Disk, RealDisk};
use relay_rules::{Binding, Caller, Digest, Exchange, Key, Schedule, Target, Time};
use tokio::sync::{Mutex, RwLock, mpsc};

pub use self::wal::WAL_FROM;
use self::{database::Database, tables::*};
use crate::{
    Claim, Commit, Epoch, Erasure, Error, Filter, Listing, Part, Record, Request, Result, Stage,
    Store,
};

pub struct Embedded {
    database: Database,
    id: String,
    restored: Option<Time>,
    epoch: Epoch,
    /// Held alone while the file is copied. A prune would change what has been copied already, and
    /// a slow backup would hold up the change of files, and all other work behind it.
    copying: Arc<RwLock<()>>,
    /// The callers by their secrets, once they have been read. It is held while they change.
    callers: Arc<Mutex<Option<HashMap<Digest, Caller>>>>,
    actions: std::sync::Mutex<ownership::Actions>,
}

impl Embedded {
    /// Makes the file if there is none. Blocks.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_on(path, Arc::new(RealDisk), WAL_FROM)
    }

    /// Keeps a write-ahead log once the file has `wal_from` bytes.
    pub fn open_on(path: &Path, disk: Arc<dyn Disk>, wal_from: u64) -> Result<Self> {
        let (store, moved_to) = Self::take_over(Database::open(path, disk, wal_from)?)?;
        moved_to.map_or(Ok(store), |_| Err(Error::Moved))
    }

    /// Also opens a marked store, and returns the id of the empty database that it was to move to.
    pub(crate) fn open_marked(path: &Path) -> Result<(Self, Option<String>)> {
        Self::take_over(Database::open(path, Arc::new(RealDisk), WAL_FROM)?)
    }

    fn take_over(database: Database) -> Result<(Self, Option<String>)> {
        let new_id = uuid::Uuid::new_v4().simple().to_string();
        let ((id, epoch), restored, moved_to) = database.write_now(|tables| {
            Ok((tables.take_over(&new_id)?, tables.meta(RESTORED)?, tables.meta(MOVED_TO)?))
        })?;
        let (copying, callers, actions) = Default::default();
        Ok((Self { database, id, restored, epoch, copying, callers, actions }, moved_to))
    }

    /// The mark on a store that has moved into a database keeps it from ever sending again.
    pub(crate) async fn mark_moved(&self, to: String) -> Result<()> {
        self.database.write(move |tables| tables.set_meta(MOVED_TO, &to)).await
    }

    /// Makes a new file from `next`'s records. It appears at `path` only once it is whole.
    pub(crate) fn create_from(
        path: &Path,
        id: &str,
        now: Time,
        mut next: impl FnMut() -> Result<Option<Record>>,
    ) -> Result<()> {
        if path.exists() {
            return Err(Error::Exists);
        }
        let partial = path.with_extension(format!("{}.partial", uuid::Uuid::new_v4()));
        let partial = tempfile::TempPath::try_from_path(partial).map_err(Error::file(path))?;
        Database::open(&partial, Arc::new(RealDisk), WAL_FROM)?.write_now(|tables| {
            tables.take_over(id)?;
            tables.set_meta(RESTORED, &now)?;
            while let Some(record) = next()? {
                tables.import(&record)?;
            }
            Ok(())
        })?;
        partial.persist_noclobber(path).map_err(|failed| match failed.error.kind() {
            ErrorKind::AlreadyExists => Error::Exists,
            _ => Error::file(path)(failed.error),
        })?;
        relay_disk::sync_folder(path).map_err(Error::file(path))
    }
}

#[async_trait::async_trait]
impl Store for Embedded {
    fn id(&self) -> &str {
        &self.id
    }

    fn restored(&self) -> Option<Time> {
        self.restored
    }

    async fn binding(&self, name: &str) -> Result<Option<Binding>> {
        let name = name.to_owned();
        self.database.look_up(move |snapshot| get(&snapshot.open_table(BINDINGS)?, &name)).await
    }

    async fn bindings(&self, after: &str, limit: usize) -> Result<Vec<Binding>> {
        let after = after.to_owned();
        self.database.read(move |snapshot| read::values(snapshot, BINDINGS, &after, limit)).await
    }

    async fn put_binding(&self, binding: Binding) -> Result<()> {
        self.database.write(move |tables| tables.put_binding(&binding)).await
    }

    async fn delete_binding(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.database.write(move |tables| tables.delete_binding(&name)).await
    }

    async fn callers(&self) -> Result<Vec<Caller>> {
        self.database.read(|snapshot| read::values(snapshot, CALLERS, "", usize::MAX)).await
    }

    async fn callers_with(&self, secrets: &[Digest]) -> Result<Vec<Caller>> {
        let mut known = self.callers.lock().await;
        if known.is_none() {
            *known = Some(self.callers().await?.into_iter().map(|it| (it.secret, it)).collect());
        }
        Ok(secrets.iter().filter_map(|secret| known.as_ref()?.get(secret).cloned()).collect())
    }

    async fn add_caller(&self, caller: Caller) -> Result<()> {
        let mut known = self.callers.clone().lock_owned().await;
        *known = None;
        self.database.write(move |tables| Ok((tables.add_caller(&caller)?, known))).await.map(drop)
    }

    async fn remove_caller(&self, name: &str) -> Result<()> {
        let (name, mut known) = (name.to_owned(), self.callers.clone().lock_owned().await);
        *known = None;
        self.database.write(move |tables| Ok((tables.remove_caller(&name)?, known))).await.map(drop)
    }

    async fn look_ahead(&self, binding: &str, key: &Key) -> Result<(Option<Binding>, bool)> {
        let (binding, Key { caller, id }) = (binding.to_owned(), key.clone());
        let read = move |snapshot: &redb::ReadTransaction| {
            let taken = snapshot.open_table(IDS)?.get((caller.as_str(), id.as_str()))?.is_some();
            Ok((get(&snapshot.open_table(BINDINGS)?, &binding)?, taken))
        };
        self.database.look_up(read).await
    }

    async fn freeze(&self, new: Exchange, request: Request, limit: u64) -> Result<Exchange> {
        self.database.write(move |tables| tables.freeze(new, &request, limit)).await
    }

    async fn exchange(&self, key: &Key) -> Result<Option<Exchange>> {
        let Key { caller, id } = key.clone();
        let read = move |snapshot: &redb::ReadTransaction| {
            let ids = snapshot.open_table(IDS)?;
            let sequence = ids.get((caller.as_str(), id.as_str()))?;
            let exchanges = snapshot.open_table(EXCHANGES)?;
            sequence.map(|sequence| tables::exchange(&exchanges, sequence.value())).transpose()
        };
        self.database.look_up(read).await
    }

    async fn ids(&self, prefix: &Key, limit: usize) -> Result<Vec<String>> {
        let prefix = prefix.clone();
        self.database.look_up(move |snapshot| read::ids(snapshot, &prefix, limit)).await
    }

    async fn content(&self, sequence: u64, part: Part) -> Result<Option<Vec<u8>>> {
        if let Part::Attachment(index) = part {
            return self.database.read(move |it| read::attachment(it, sequence, index)).await;
        }
        let text = self.database.look_up(move |snapshot| read::text(snapshot, sequence, part));
        Ok(text.await?.map(String::into_bytes))
    }

    async fn list(&self, filter: Filter, before: u64, limit: usize) -> Result<Listing> {
        self.database.read(move |snapshot| read::list(snapshot, &filter, before, limit)).await
    }

    async fn prune(&self, until: Time, limit: usize) -> Result<Vec<Exchange>> {
        let no_copy = self.copying.clone().read_owned().await;
        let prune = move |tables: &mut write::Tables| Ok((tables.prune(until, limit)?, no_copy));
        Ok(self.database.write(prune).await?.0)
    }

    async fn erase_deleted(&self) -> Result<Erasure> {
        let alone = self.copying.clone().write_owned().await;
        self.database.with_file(move |file| (erase::rewrite(file), alone).0).await?;
        Ok(Erasure::Done)
    }

    async fn open_lanes(&self) -> Result<Vec<Target>> {
        self.database.read(read::open_lanes).await
    }

    async fn claim(&self, target: &Target) -> Result<Claim> {
        let (target, epoch) = (target.clone(), self.epoch);
        let read = move |snapshot: &redb::ReadTransaction| {
            let memory = get(&snapshot.open_table(LANES)?, target.as_str())?.unwrap_or_default();
            let exchanges = read::unfinished(snapshot, &target, 0)?;
            Ok(Claim { epoch, memory, exchanges, has_forwarded: false })
        };
        self.database.look_up(read).await
    }

    async fn unfinished(&self, target: &Target, after: u64) -> Result<Vec<Exchange>> {
        let target = target.clone();
        self.database.look_up(move |snapshot| read::unfinished(snapshot, &target, after)).await
    }

    async fn commit(&self, commit: Commit) -> Result<()> {
        self.database.write(move |tables| tables.commit(&commit)).await
    }

    async fn owing_wake_ups(&self) -> Result<Vec<Key>> {
        self.database.read(read::owing_wake_ups).await
    }

    async fn settle_wake_up(&self, settled: Exchange) -> Result<()> {
        let no_copy = self.copying.clone().read_owned().await;
        let settle =
            move |tables: &mut write::Tables| Ok((tables.settle_wake_up(&settled)?, no_copy));
        self.database.write(settle).await.map(drop)
    }

    async fn schedule(&self, binding: &str) -> Result<Option<Schedule>> {
        let binding = binding.to_owned();
        self.database.look_up(move |snapshot| get(&snapshot.open_table(SCHEDULES)?, &binding)).await
    }

    async fn schedules(&self) -> Result<Vec<Schedule>> {
        self.database.read(|snapshot| read::values(snapshot, SCHEDULES, "", usize::MAX)).await
    }

    async fn claim_schedule(&self, _binding: &str) -> Result<Option<Epoch>> {
        Ok(Some(self.epoch))
    }

    async fn advance_schedule(&self, next: &Schedule, _: Option<Epoch>) -> Result<bool> {
        let record = Record::Schedule(Box::new(next.clone()));
        self.database.write(move |tables| tables.import(&record)).await.map(|()| true)
    }

    async fn unsynced(&self, after: u64, limit: usize) -> Result<Vec<Exchange>> {
        self.database.read(move |snapshot| read::unsynced(snapshot, after, limit)).await
    }

    async fn mark_synced(&self, synced: Vec<(u64, Stage)>) -> Result<()> {
        self.database.write(move |tables| tables.mark_synced(&synced)).await
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> Result<()> {
        let _no_copy = self.copying.read().await;
        self.database.read(move |snapshot| read::export(snapshot, &records)).await
    }
}
