//! The durable record of every attempt, behind one thread that commits in groups.

#[cfg(test)]
mod faults;
mod file;
#[cfg(test)]
mod tests;

use std::{io, path::Path, sync::Arc, thread, time::Duration};

use relay_disk::{DatabaseFile, Disk};
use relay_proto::carrier::{Fate, JournalPosition};
use tokio::sync::{mpsc, oneshot, watch};

use self::file::JournalFile;

const CACHE_BYTES: usize = 1 << 20;
const QUEUE: usize = 1024;
const GATHERING: Duration = Duration::from_micros(500);

/// Why the journal cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    #[error("another carrier has it open; stop that one, or give this one its own RELAY_HOME")]
    InUse,
    #[error("it has format {0}, which needs a newer version of Relay")]
    NewerFormat(u64),
    #[error("the disk is full; free some space")]
    DiskFull,
    #[error("it is damaged ({0}); move it away, and attempts still open will count as unknown")]
    Damaged(String),
    #[error("{0}")]
    Storage(String),
    #[error("it is closed")]
    Closed,
}

impl From<redb::Error> for JournalError {
    fn from(error: redb::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, InvalidData, QuotaExceeded, StorageFull, UnexpectedEof};
        match &error {
            redb::Error::DatabaseAlreadyOpen => Self::InUse,
            redb::Error::Corrupted(_) => Self::Damaged(error.to_string()),
            redb::Error::Io(cause) => match cause.kind() {
                StorageFull | QuotaExceeded | FileTooLarge => Self::DiskFull,
                InvalidData | UnexpectedEof => Self::Damaged(cause.to_string()),
                _ => Self::Storage(cause.to_string()),
            },
            _ => Self::Storage(error.to_string()),
        }
    }
}

/// What the journal made of an attempt that was put to it.
#[derive(Debug, PartialEq)]
pub(crate) enum Entry {
    /// It provably had never been here. If a fate came with it, that is now recorded.
    New,
    /// It must not be acted on, and this is the answer.
    Settled(Fate),
}

enum Change {
    Look { id: String, seen: Option<JournalPosition> },
    Enter { id: String, seen: Option<JournalPosition>, fate: Fate },
    Settle { id: String, fate: Fate },
    Advance,
}

type Reply = oneshot::Sender<Result<Entry, JournalError>>;

enum Command {
    Write(Change, Reply),
    Close,
}

/// Every write is durable by the time it returns.
#[derive(Clone)]
pub(crate) struct Journal {
    commands: mpsc::Sender<Command>,
    position: watch::Receiver<JournalPosition>,
}

impl Journal {
    /// Keeps the newest `capacity` attempts.
    pub(crate) fn open(
        path: &Path,
        disk: Arc<dyn Disk>,
        capacity: u64,
    ) -> Result<Self, JournalError> {
        let place = DatabaseFile::new(path, disk, CACHE_BYTES);
        let file = JournalFile::open(&place, capacity)?;
        let (commands, queue) = mpsc::channel(QUEUE);
        let (published, position) = watch::channel(file.position());
        let writer = Writer { file: Some(file), place, capacity, published };
        let thread = thread::Builder::new().name("journal".into());
        thread.spawn(|| writer.run(queue)).map_err(redb::Error::Io)?;
        Ok(Self { commands, position })
    }

    pub(crate) fn position(&self) -> JournalPosition {
        self.position.borrow().clone()
    }

    /// What [`Journal::enter`] would answer. It records nothing.
    pub(crate) async fn look(
        &self,
        id: &str,
        seen: Option<JournalPosition>,
    ) -> Result<Entry, JournalError> {
        self.write(Change::Look { id: id.to_owned(), seen }).await
    }

    /// Records `fate` for an attempt, unless the journal has it or may once have had it.
    pub(crate) async fn enter(
        &self,
        id: &str,
        seen: Option<JournalPosition>,
        fate: Fate,
    ) -> Result<Entry, JournalError> {
        self.write(Change::Enter { id: id.to_owned(), seen, fate }).await
    }

    /// Replaces the fate of an attempt that was entered as new.
    pub(crate) async fn settle(&self, id: &str, fate: Fate) -> Result<(), JournalError> {
        self.write(Change::Settle { id: id.to_owned(), fate }).await.map(drop)
    }

    /// Moves the position on and records nothing else.
    pub(crate) async fn advance(&self) -> Result<(), JournalError> {
        self.write(Change::Advance).await.map(drop)
    }

    /// Returns once the file is closed.
    pub(crate) async fn close(mut self) {
        let _ = self.commands.send(Command::Close).await;
        while self.position.changed().await.is_ok() {}
    }

    async fn write(&self, change: Change) -> Result<Entry, JournalError> {
        let (reply, answer) = oneshot::channel();
        let sent = self.commands.send(Command::Write(change, reply)).await;
        sent.map_err(|_| JournalError::Closed)?;
        answer.await.map_err(|_| JournalError::Closed)?
    }
}

struct Writer {
    /// Declared, and so dropped, before `published`, whose end `Journal::close` waits for.
    file: Option<JournalFile>,
    place: DatabaseFile,
    capacity: u64,
    published: watch::Sender<JournalPosition>,
}

impl Writer {
    fn run(mut self, mut queue: mpsc::Receiver<Command>) {
        let mut commands = Vec::new();
        while let group @ 1.. = queue.blocking_recv_many(&mut commands, QUEUE) {
            let (mut changes, mut replies) = (Vec::new(), Vec::new());
            for command in commands.drain(..) {
                match command {
                    Command::Write(change, reply) => {
                        changes.push(change);
                        replies.push(reply);
                    }
                    Command::Close => queue.close(),
                }
            }
            if changes.is_empty() {
                continue;
            }
            match self.commit(changes) {
                Ok(entries) => {
                    for (reply, entry) in replies.into_iter().zip(entries) {
                        let _ = reply.send(Ok(entry));
                    }
                }
                Err(error) => {
                    let path = self.place.path().display();
                    tracing::error!("cannot write the journal {path}: {error}");
                    for reply in replies {
                        let _ = reply.send(Err(error.clone()));
                    }
                }
            }
            relay_disk::gather(group, GATHERING);
        }
    }

    /// redb refuses all work after one I/O error, so a failure closes the file until next time.
    fn commit(&mut self, changes: Vec<Change>) -> Result<Vec<Entry>, JournalError> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => JournalFile::open(&self.place, self.capacity)?,
        };
        let entries = file.commit(changes)?;
        self.published.send_replace(file.position());
        self.file = Some(file);
        Ok(entries)
    }
}
