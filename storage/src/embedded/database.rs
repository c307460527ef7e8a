//! The redb file: one thread that commits writes in groups, and snapshots for everyone else.

use std::{
    path::Path,
    sync::{Arc, PoisonError, RwLock},
    thread,
    time::Duration,
};

use redb::{ReadTransaction, ReadableDatabase, TableError};
use relay_disk::{DatabaseFile, Disk};
use tokio::sync::{mpsc, oneshot};

use super::{
    tables::{META, get},
    wal::Open,
    write::Tables,
};
use crate::{Error, FORMAT, Result};

const CACHE_BYTES: usize = 8 << 20;
const QUEUE: usize = 1024;
const GATHERING: Duration = Duration::from_millis(2);

/// Makes its changes, and returns how to answer once the commit's outcome is known.
type Job = Box<dyn FnOnce(Result<&mut Tables>) -> (Option<Error>, Reply) + Send>;
type Reply = Box<dyn FnOnce(Result<()>) + Send>;

pub struct Database {
    file: Arc<File>,
    jobs: Option<mpsc::Sender<Job>>,
    writer: Option<thread::JoinHandle<()>>,
}

/// redb refuses all work after one I/O error, so a failure closes it until it is next needed.
pub struct File {
    pub place: DatabaseFile,
    wal_from: u64,
    open: RwLock<Option<Open>>,
}

impl Database {
    pub fn open(path: &Path, disk: Arc<dyn Disk>, wal_from: u64) -> Result<Self> {
        let place = DatabaseFile::new(path, disk, CACHE_BYTES);
        place.peek().as_ref().map_or(Ok(()), check_format)?;
        place.create()?;
        let file = Arc::new(File { place, wal_from, open: RwLock::new(None) });
        file.with(|_| Ok(()))?;
        let (jobs, queue) = mpsc::channel(QUEUE);
        let writing = file.clone();
        let writer =
            thread::Builder::new().name("store".into()).spawn(move || writing.serve(queue))?;
        Ok(Self { file, jobs: Some(jobs), writer: Some(writer) })
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&ReadTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_file(|file| file.with(|open| read(&open.database.begin_read()?))).await
    }

    /// Runs `work` on a thread that may block.
    pub async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.file.clone();
        tokio::task::spawn_blocking(move || work(&file)).await.map_err(|_| closed())?
    }

    /// For a read by key, which costs less than handing it to another thread.
    pub async fn look_up<T: Send + 'static>(
        &self,
        read: impl FnOnce(&ReadTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if let Ok(Some(open)) = self.file.open.try_read().as_deref() {
            return read(&open.database.begin_read()?);
        }
        self.read(read).await
    }

    /// Once queued, the write happens even if this future is dropped.
    pub async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&mut Tables) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |tables| {
            let result = tables.and_then(write);
            let fatal = result.as_ref().err().filter(|error| spoils_transaction(error)).cloned();
            (fatal, Box::new(move |committed| drop(reply.send(committed.and(result)))))
        });
        self.jobs.as_ref().ok_or_else(closed)?.send(job).await.map_err(|_| closed())?;
        answer.await.map_err(|_| closed())?
    }

    /// One transaction, on this thread.
    pub fn write_now<T>(&self, write: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        self.file.transact(write)
    }
}

/// Returns once queued writes are done, so that the file can be opened again at once.
impl Drop for Database {
    fn drop(&mut self) {
        self.jobs = None;
        let _ = self.writer.take().map(thread::JoinHandle::join);
    }
}

impl File {
    pub fn with<T>(&self, work: impl FnOnce(&Open) -> Result<T>) -> Result<T> {
        loop {
            if let Some(open) = &*self.open.read().unwrap_or_else(PoisonError::into_inner) {
                return work(open);
            }
            let mut open = self.open.write().unwrap_or_else(PoisonError::into_inner);
            if open.is_none() {
                *open = Some(self.recover(self.place.open()?)?);
            }
        }
    }

    /// Keeps all other work waiting. `work` returns the database to go on with.
    pub fn alone(&self, work: impl FnOnce(redb::Database) -> Result<redb::Database>) -> Result<()> {
        let mut open = self.open.write().unwrap_or_else(PoisonError::into_inner);
        let before = open.take().map_or_else(|| self.recover(self.place.open()?), Ok)?;
        *open = Some(self.recover(work(before.into_database())?)?);
        Ok(())
    }

    fn recover(&self, database: redb::Database) -> Result<Open> {
        check_format(&database)?;
        Open::recover(database, &self.place, self.wal_from)
    }

    fn transact<T>(&self, write: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        let result = self.with(|open| open.commit(write));
        if result.is_err() {
            *self.open.write().unwrap_or_else(PoisonError::into_inner) = None;
        }
        result
    }

    fn serve(&self, mut queue: mpsc::Receiver<Job>) {
        let mut jobs = Vec::new();
        while let group @ 1.. = queue.blocking_recv_many(&mut jobs, QUEUE) {
            let (mut waiting, mut replies) = (jobs.drain(..), Vec::new());
            let committed = self.transact(|tables| {
                waiting.try_for_each(|job| {
                    let (fatal, reply) = job(Ok(tables));
                    replies.push(reply);
                    fatal.map_or(Ok(()), Err)
                })
            });
            if let Err(error) = &committed {
                tracing::error!("cannot write the store {}: {error}", self.place.path().display());
                replies.extend(waiting.map(|job| job(Err(error.clone())).1));
            }
            replies.into_iter().for_each(|reply| reply(committed.clone()));
            relay_disk::gather(group, GATHERING);
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let open = self.open.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        // After a failure the log stays, and the next start repeats it.
        let _ = open.map(Open::close);
    }
}

/// A refusal changes nothing. Any other error may have left a change half made.
fn spoils_transaction(error: &Error) -> bool {
    !matches!(error, Error::Refused(_) | Error::Superseded)
}

fn check_format(database: &impl ReadableDatabase) -> Result<()> {
    let format = match database.begin_read()?.open_table(META) {
        Err(TableError::TableDoesNotExist(_)) => None,
        meta => get(&meta?, "format")?,
    };
    format.filter(|format| *format > FORMAT).map_or(Ok(()), |newer| Err(Error::NewerFormat(newer)))
}

fn closed() -> Error {
    Error::Failed("the store is closed".into())
}
