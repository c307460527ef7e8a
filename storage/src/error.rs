//! Why the store did not do what was asked.

use std::{io, path::Path};

use relay_rules::Cause;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rules forbid it. Nothing was changed.
    #[error(transparent)]
    Refused(#[from] Cause),
    #[error("another coordinator has the store open")]
    InUse,
    #[error("the lane has another owner")]
    Superseded,
    #[error("it has format {0}, which needs a newer version of Relay")]
    NewerFormat(u64),
    #[error("the disk is full")]
    DiskFull,
    #[error("a copy of the store needs {} MiB more than the disk has free", .0.div_ceil(1 << 20))]
    NoRoomForCopy(u64),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("it is not a whole Relay backup: {0}")]
    BadBackup(String),
    #[error("there is already a store there")]
    Exists,
    #[error("it has been moved into a database")]
    Moved,
    /// A write that fails so may still have taken effect.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// For `map_err` on a file operation.
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match Self::from(cause) {
            Self::Failed(cause) => Self::Failed(format!("{}: {cause}", path.display())),
            other => other,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::DiskFull,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// Serde's own message may quote the text that it choked on, so only the place is kept.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a record cannot be read at byte {}", error.column()))
    }
}

impl From<redb::Error> for Error {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::DatabaseAlreadyOpen => Self::InUse,
            redb::Error::Corrupted(problem) => Self::Damaged(problem),
            redb::Error::Io(cause) => match cause.kind() {
                io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                    Self::Damaged(cause.to_string())
                }
                _ => cause.into(),
            },
            other => Self::Failed(other.to_string()),
        }
    }
}

macro_rules! from_redb {
    ($($error:ident),*) => {$(
        impl From<redb::$error> for Error {
            fn from(error: redb::$error) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}

from_redb!(
    CommitError,
    CompactionError,
    DatabaseError,
    SetDurabilityError,
    StorageError,
    TableError,
    TransactionError
);
