//! Keeps the evidence files in step with the store.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_rules::{Digest, Exchange, Key};
use relay_storage::{Draft, Files, Part, Request, Result, Stage, Store};

use crate::{StoreError, file_thread::FileThread, lock};

const SYNC_INTERVAL: Duration = Duration::from_secs(2);
const BATCH: usize = 500;

pub struct Evidence {
    store: Arc<dyn Store>,
    pub files: Files,
    file_thread: FileThread,
    /// Frozen in the store, or about to be, with the file of the request still to come.
    freezing: Mutex<HashSet<Key>>,
    /// Written, but not yet known to be on the disk.
    unsynced: Mutex<Vec<(Key, u64, Stage)>>,
    /// Could not be written, as on a full disk.
    unwritten: Mutex<HashSet<Key>>,
    /// Final in the store, or about to be, with files still to come.
    finishing: Mutex<HashSet<Key>>,
    /// Shared from reading a text out of the store to writing its file, and held alone to remove
    /// files. So a text that was read just before its prune does not come back.
    copying: tokio::sync::RwLock<()>,
}

impl Evidence {
    pub fn new(store: Arc<dyn Store>, files: Files) -> Result<Self> {
        let (freezing, unsynced, unwritten, finishing, copying) = Default::default();
        let file_thread = FileThread::start(files.clone())?;
        Ok(Self { store, files, file_thread, freezing, unsynced, unwritten, finishing, copying })
    }

    /// Writes again whatever the last run had not synced.
    pub async fn recover(&self) -> Result<()> {
        self.files.sweep();
        let mut after = 0;
        loop {
            let batch = self.store.unsynced(after, BATCH).await?;
            let Some(last) = batch.last() else { return Ok(()) };
            after = last.sequence;
            for exchange in batch {
                self.rewrite(exchange).await;
            }
        }
    }

    /// Makes an exchange's files what the store says: all there, or gone if it was pruned.
    async fn rewrite(&self, exchange: Exchange) {
        let _copying = self.copying.read().await;
        let mut parts = Vec::new();
        for part in Part::all(&exchange) {
            match self.store.content(exchange.sequence, part).await {
                Ok(content) => parts.extend(content.map(|content| (part, content))),
                Err(_) => return self.write_later(exchange.key().clone()),
            }
        }
        self.write_or_retry(exchange, parts).await;
    }

    pub async fn write_or_retry(&self, exchange: Exchange, parts: Vec<(Part, Vec<u8>)>) {
        self.note(self.write(&exchange, parts).await, &exchange);
    }

    /// Removes a pruned exchange's files, or else has that done later.
    pub async fn remove(&self, exchange: &Exchange) {
        let _alone = self.copying.write().await;
        self.note(self.write(exchange, Vec::new()).await, exchange);
    }

    /// Fails if the files of any pruned exchange still cannot be removed.
    pub async fn retry_removals(&self) -> Result<()> {
        let mut after = 0;
        loop {
            let batch = self.store.unsynced(after, BATCH).await?;
            let Some(last) = batch.last() else { return Ok(()) };
            after = last.sequence;
            for exchange in batch.iter().filter(|exchange| exchange.pruned) {
                self.write(exchange, Vec::new()).await?;
            }
        }
    }

    /// Writes a request under temporary names, before its exchange is frozen, and hands it back.
    pub async fn draft_request(&self, key: &Key, request: Request) -> Result<(Draft, Request)> {
        let drafted =
            self.file_thread.run(move |files| Ok((files.draft(&request)?, request))).await?;
        lock(&self.freezing).insert(key.clone());
        Ok(drafted)
    }

    /// Makes a draft the request's files, or else has them written later.
    pub async fn place_request(&self, draft: Draft, exchange: &Exchange) {
        let frozen = exchange.clone();
        let placed = self.file_thread.run(move |files| files.place(draft, &frozen)).await;
        self.note(placed, exchange);
    }

    /// No file is owed for the request under this key any more.
    pub fn end_freezing(&self, key: &Key) {
        lock(&self.freezing).remove(key);
    }

    fn note(&self, written: Result<()>, exchange: &Exchange) {
        match written {
            Ok(()) => self.written(exchange),
            Err(error) => {
                tracing::warn!("an evidence file will be written later: {error}");
                self.write_later(exchange.key().clone());
            }
        }
    }

    async fn write(&self, exchange: &Exchange, parts: Vec<(Part, Vec<u8>)>) -> Result<()> {
        let exchange = exchange.clone();
        let write = move |files: &Files| match exchange.pruned {
            true => files.remove(exchange.key()),
            false => parts.into_iter().try_for_each(|(part, it)| files.write(&exchange, part, it)),
        };
        self.file_thread.run(write).await
    }

    /// Writes those of the parts that may never have been here, and are not. A changed file stays.
    pub async fn mirror(&self, exchange: &Exchange, parts: &[Part]) -> Result<()> {
        let owed = self.store.has_other_writers() || lock(&self.freezing).contains(exchange.key());
        for &part in parts.iter().filter(|part| owed && self.files.lacks(exchange, **part)) {
            let _copying = self.copying.read().await;
            if let Some(content) = self.store.content(exchange.sequence, part).await? {
                self.write(exchange, vec![(part, content)]).await?;
            }
        }
        Ok(())
    }

    pub fn write_later(&self, key: Key) {
        lock(&self.unwritten).insert(key);
    }

    fn written(&self, exchange: &Exchange) {
        self.end_freezing(exchange.key());
        lock(&self.unsynced).push((exchange.key().clone(), exchange.sequence, Stage::of(exchange)));
    }

    /// A part's content from its file, or what is wrong with that file.
    pub async fn read(&self, exchange: &Exchange, part: Part) -> Result<Result<Vec<u8>, String>> {
        self.mirror(exchange, &[part]).await?;
        let exchange = exchange.clone();
        self.file_thread.run(move |files| files.read(&exchange, part)).await
    }

    /// All that is to be sent, from its files, or what is wrong with one of them.
    pub async fn request(&self, exchange: &Exchange) -> Result<Result<Request, String>> {
        let mut contents = Vec::new();
        for part in [Part::Request].into_iter().chain(Part::attachments(exchange)) {
            match self.read(exchange, part).await? {
                Ok(content) => contents.push(content),
                Err(problem) => return Ok(Err(problem)),
            }
        }
        let text = String::from_utf8(contents.remove(0)).map_err(|error| error.to_string());
        Ok(text.map(|text| Request { text, attachments: contents }))
    }

    /// What is wrong with a part's stored content or with its file, if anything is.
    pub async fn fault(&self, exchange: &Exchange, part: Part) -> Result<Option<String>> {
        let Some((path, digest)) = self.files.locate(exchange, part) else { return Ok(None) };
        let stored = self.store.content(exchange.sequence, part).await?;
        if stored.is_none_or(|content| Digest::of(content) != digest) {
            return Ok(Some(format!("the store's copy of {} is lost or changed", path.display())));
        }
        Ok(self.read(exchange, part).await?.err())
    }

    pub fn begin_finishing(&self, key: &Key) {
        lock(&self.finishing).insert(key.clone());
    }

    pub fn end_finishing(&self, key: &Key) {
        lock(&self.finishing).remove(key);
    }

    pub fn is_finishing(&self, key: &Key) -> bool {
        lock(&self.finishing).contains(key)
    }

    pub async fn keep_synced(&self) {
        loop {
            tokio::time::sleep(SYNC_INTERVAL).await;
            self.sync().await;
        }
    }

    /// What fails here, or is cut short, stays marked in the store for the next start.
    pub async fn sync(&self) {
        let unwritten = std::mem::take(&mut *lock(&self.unwritten));
        for key in unwritten {
            match self.store.exchange(&key).await {
                Ok(Some(exchange)) => self.rewrite(exchange).await,
                Ok(None) => self.end_freezing(&key),
                Err(_) => self.write_later(key),
            }
        }
        let written = lock(&self.unsynced).clone();
        if written.is_empty() {
            return;
        }
        let count = written.len();
        let (keys, marks): (Vec<_>, _) =
            written.into_iter().map(|(key, sequence, stage)| (key, (sequence, stage))).unzip();
        // Not a job for the file thread, as it waits for the disk.
        let files = self.files.clone();
        let synced = tokio::task::spawn_blocking(move || files.sync(&keys)).await;
        let synced = match synced.map_err(|error| StoreError::Failed(error.to_string())).flatten() {
            Ok(()) => self.store.mark_synced(marks).await,
            failed => failed,
        };
        lock(&self.unsynced).drain(..count);
        if let Err(error) = synced {
            tracing::warn!("cannot sync the evidence files: {error}");
        }
    }
}
