//! Why the coordinator cannot start, or has to stop.

use std::path::PathBuf;

use crate::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Service(#[from] relay_service::Error),
    #[error("cannot use the store {}: {cause}", path.display())]
    Store { path: PathBuf, cause: StoreError },
    #[error("cannot use the database {address}: {cause}")]
    Database { address: String, cause: StoreError },
    #[error("the home {} has no store of its own to move", home.display())]
    NothingToMove { home: PathBuf },
    #[error("cannot restore {}: {cause}", path.display())]
    Backup { path: PathBuf, cause: StoreError },
}
