//! The one thread that reads and writes evidence files.
//!
//! Most jobs are over in microseconds, less than it costs to wake a thread of a pool for each.

use std::{io, thread};

use relay_storage::Files;
use tokio::sync::{mpsc, oneshot};

use crate::StoreError;

const QUEUE: usize = 256;

type Job = Box<dyn FnOnce(&Files) + Send>;

pub struct FileThread(mpsc::Sender<Job>);

impl FileThread {
    pub fn start(files: Files) -> io::Result<Self> {
        let (jobs, mut queue) = mpsc::channel::<Job>(QUEUE);
        thread::Builder::new().name("files".into()).spawn(move || {
            while let Some(job) = queue.blocking_recv() {
                job(&files);
            }
        })?;
        Ok(Self(jobs))
    }

    /// Once queued, the work is done even if this future is dropped.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Files) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(Box::new(move |files| drop(reply.send(work(files))))).await;
        answer.await.map_err(|_| StoreError::Failed("the files' thread has stopped".into()))?
    }
}
