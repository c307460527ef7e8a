//! What the coordinator needs of any store.

use std::{collections::BTreeMap, sync::Arc};

use relay_rules::{Binding, Caller, Digest, Exchange, Key, Memory, Schedule, State, Target, Time};
use tokio::sync::mpsc;

use crate::{Error, Ownership, Result};

/// Every write is atomic, and durable by the time it returns.
#[async_trait::async_trait]
pub trait Store: Ownership + 'static {
    /// Fixed when the store is made, and kept by a restore.
    fn id(&self) -> &str;
    /// When it was made from a backup, if it was.
    fn restored(&self) -> Option<Time>;

    async fn binding(&self, name: &str) -> Result<Option<Binding>>;
    /// Ordered by name.
    async fn bindings(&self, after: &str, limit: usize) -> Result<Vec<Binding>>;
    /// Refuses another target under the name, and any change under unfinished exchanges.
    async fn put_binding(&self, binding: Binding) -> Result<()>;
    /// Refuses a binding that has unfinished exchanges.
    async fn delete_binding(&self, name: &str) -> Result<()>;

    /// Ordered by name.
    async fn callers(&self) -> Result<Vec<Caller>>;
    /// Those of the callers with these secrets that exist. It is asked for every call.
    async fn callers_with(&self, secrets: &[Digest]) -> Result<Vec<Caller>>;
    async fn add_caller(&self, caller: Caller) -> Result<()>;
    async fn remove_caller(&self, name: &str) -> Result<()>;

    /// What a start must know first: the binding of that name, and whether the key is taken.
    async fn look_ahead(&self, binding: &str, key: &Key) -> Result<(Option<Binding>, bool)>;
    /// Stores a new exchange, and returns it with its sequence number.
    ///
    /// Refuses it if its key is taken, its binding has changed, its lane is full or its caller
    /// already has `caller_limit` unfinished exchanges.
    async fn freeze(
        &self,
        exchange: Exchange,
        request: Request,
        caller_limit: u64,
    ) -> Result<Exchange>;
    async fn exchange(&self, key: &Key) -> Result<Option<Exchange>>;
    /// The first `limit` of a caller's ids that begin with the id of `prefix`, in their byte order.
    async fn ids(&self, prefix: &Key, limit: usize) -> Result<Vec<String>>;
    async fn content(&self, sequence: u64, part: Part) -> Result<Option<Vec<u8>>>;
    /// The content of any part but an attachment.
    async fn text(&self, sequence: u64, part: Part) -> Result<Option<String>> {
        let text = self.content(sequence, part).await?.map(String::from_utf8).transpose();
        text.map_err(|_| Error::Damaged("a text is not UTF-8".into()))
    }
    /// Newest first, below the sequence `before`. The work done for one page is bounded.
    async fn list(&self, filter: Filter, before: u64, limit: usize) -> Result<Listing>;
    /// Deletes the content of up to `limit` exchanges that finished by `until`, and returns them.
    /// One that still owes its wake-up is left alone.
    async fn prune(&self, until: Time, limit: usize) -> Result<Vec<Exchange>>;
    /// Clears the bytes of all that has been deleted out of the store's files.
    async fn erase_deleted(&self) -> Result<Erasure>;
    /// The same for removed bindings alone, where a store can do that with less work.
    async fn erase_unbound(&self) -> Result<()> {
        self.erase_deleted().await.map(drop)
    }

    /// The targets that have unfinished exchanges.
    async fn open_lanes(&self) -> Result<Vec<Target>>;
    /// [`crate::Error::Superseded`] while another coordinator owns the lane.
    async fn claim(&self, target: &Target) -> Result<Claim>;
    /// Oldest first, above the sequence `after`.
    async fn unfinished(&self, target: &Target, after: u64) -> Result<Vec<Exchange>>;
    async fn commit(&self, commit: Commit) -> Result<()>;

    /// The exchanges, finished or not, that owe a wake-up.
    async fn owing_wake_ups(&self) -> Result<Vec<Key>>;
    /// Stores the revision of a finished exchange that owes none any more, unless one came first.
    async fn settle_wake_up(&self, settled: Exchange) -> Result<()>;

    async fn schedule(&self, binding: &str) -> Result<Option<Schedule>>;
    async fn schedules(&self) -> Result<Vec<Schedule>>;
    /// `None` if this coordinator is not to run it: it may be done, gone, or another's.
    async fn claim_schedule(&self, binding: &str) -> Result<Option<Epoch>>;
    /// Stores the next revision of a schedule. The one who runs it gives its `epoch`.
    ///
    /// False if another coordinator's edit came first. [`crate::Error::Superseded`] if the epoch is
    /// no longer the newest.
    async fn advance_schedule(&self, next: &Schedule, epoch: Option<Epoch>) -> Result<bool>;

    /// Exchanges whose files may not be on the disk as they should be, oldest first.
    async fn unsynced(&self, after: u64, limit: usize) -> Result<Vec<Exchange>>;
    /// Forgets those that are still at the stage given.
    async fn mark_synced(&self, synced: Vec<(u64, Stage)>) -> Result<()>;

    /// Sends every record as of one moment. Stops early if the receiver is dropped.
    async fn export(&self, records: mpsc::Sender<Record>) -> Result<()>;
}

/// Rises each time a lane changes owner; the store refuses writes from an older one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub u64);

/// A lane as its new owner finds it.
#[derive(Debug)]
pub struct Claim {
    pub epoch: Epoch,
    pub memory: Memory,
    /// The unfinished ones, oldest first.
    pub exchanges: Vec<Exchange>,
    /// An earlier owner has left forwarded actions undone.
    pub has_forwarded: bool,
}

/// One step of one lane.
#[derive(Debug)]
pub struct Commit {
    pub target: Target,
    pub epoch: Epoch,
    pub memory: Option<Memory>,
    pub exchanges: Vec<Exchange>,
    /// The replies and receipts of those that end with this step, by sequence. They are shared,
    /// since each can be 32 MiB long.
    pub texts: Vec<(u64, Part, Arc<String>)>,
}

/// All that an exchange sends.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub text: String,
    pub attachments: Vec<Vec<u8>>,
}

/// One of an exchange's evidence files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Request,
    Reply,
    Receipt,
    Attachment(u32),
}

/// Which files an exchange should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Frozen = 0,
    Finished = 1,
    Pruned = 2,
}

/// An exchange must meet every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub caller: Option<String>,
    pub binding: Option<String>,
    pub states: Vec<State>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Listing {
    pub exchanges: Vec<Exchange>,
    /// The `before` of the next page, if there may be one.
    pub next: Option<u64>,
}

/// The store's content, in a form that belongs to no backend.
#[derive(Debug, PartialEq)]
pub enum Record {
    Binding(Binding),
    Caller(Caller),
    Lane(Target, Memory),
    Schedule(Box<Schedule>),
    /// With its request, reply and receipt.
    Exchange(Box<Exchange>, [Option<String>; 3]),
    /// By its exchange's sequence and its place among that exchange's attachments.
    Attachment(u64, u32, Bytes),
}

/// Whether deleted bytes have left the store's files.
#[derive(Debug, PartialEq, Eq)]
pub enum Erasure {
    Done,
    /// The store is too large to do it while serving. The text says what to do instead.
    LeftToOperator(String),
}

/// Stored as Base64 where only text can stand.
#[derive(Debug, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl Commit {
    pub(crate) fn text(&self, sequence: u64, part: Part) -> Option<&str> {
        let found = self.texts.iter().find(|text| (text.0, text.1) == (sequence, part));
        found.map(|(.., text)| text.as_str())
    }
}

impl From<String> for Request {
    fn from(text: String) -> Self {
        Self { text, attachments: Vec::new() }
    }
}

impl Part {
    pub const TEXTS: [Self; 3] = [Self::Request, Self::Reply, Self::Receipt];

    /// Every part that the exchange has or may get.
    pub fn all(exchange: &Exchange) -> Vec<Self> {
        Self::TEXTS.into_iter().chain(Self::attachments(exchange)).collect()
    }

    pub fn attachments(exchange: &Exchange) -> impl Iterator<Item = Self> + use<> {
        (0..exchange.frozen.attachments.len() as u32).map(Self::Attachment)
    }
}

impl Stage {
    pub fn of(exchange: &Exchange) -> Self {
        match &exchange.ending {
            _ if exchange.pruned => Self::Pruned,
            Some(_) => Self::Finished,
            None => Self::Frozen,
        }
    }
}

impl Filter {
    pub fn admits(&self, exchange: &Exchange) -> bool {
        let frozen = &exchange.frozen;
        let is_annotated = |(key, value)| frozen.annotations.get(key) == Some(value);
        self.caller.as_ref().is_none_or(|caller| *caller == frozen.key.caller)
            && self.binding.as_ref().is_none_or(|name| *name == frozen.binding.name)
            && (self.states.is_empty() || self.states.contains(&exchange.state()))
            && self.annotations.iter().all(is_annotated)
    }
}
