//! Where a home keeps its store: in its own file, or in the database that `database_url` names.
//!
//! A home never changes over by accident, since a store that lacks an id would send it again.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use relay_base::{
    Home, Settings, Token, if_found, replace_file,
    settings::{FileText, Interval, Parsed},
};
use relay_rules::Time;

use crate::{
    Embedded, Error as StoreError, Store,
    backup::Restored,
    postgres::{Address, AddressError, Membership, Postgres},
};

const STORE_FILE: &str = "store.redb";
const MOVED_FILE: &str = "store.moved.redb";
/// What the database knows this home by. A home that has it belongs to a database.
const ID_FILE: &str = "coordinator-id";
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3600);

relay_base::group! {
    pub struct DatabaseSettings {
        /// A `postgres://` URL, for [several coordinators](postgres.md). Unset, the store is a file
        /// in the home.
        database_url: Option<String>,
        /// A PEM file of the authorities to trust for the database instead of the system's.
        database_tls_ca: Option<FileText>,
        /// The size of the pool of database connections, from 1 to 1000. A coordinator opens two
        /// more.
        database_connections: Parsed<usize> = "8",
        /// How long the other coordinators wait for a silent one before they take its work, from
        /// `1s` to `1h`.
        lease: Interval = "10s",
    }
    secrets: database_url
}

/// Why a home's store cannot be opened or used any longer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] relay_base::Error),
    #[error("cannot use the store {}: {cause}", path.display())]
    Store { path: PathBuf, cause: StoreError },
    #[error("cannot use the database {address}: {cause}")]
    Database { address: String, cause: StoreError },
    #[error("the home {} has no store of its own to move", home.display())]
    NothingToMove { home: PathBuf },
    #[error("cannot restore {}: {cause}", path.display())]
    Backup { path: PathBuf, cause: StoreError },
}

struct Location {
    home: PathBuf,
    membership: Option<Membership>,
}

pub async fn open(settings: &Settings) -> Result<Arc<dyn Store>, Error> {
    let location = Location::find(settings)?;
    let Some(membership) = location.for_use(settings)? else {
        let store = Embedded::open(&location.file()).map_err(|cause| location.failed(cause))?;
        return Ok(Arc::new(store));
    };
    let database =
        Arc::new(Postgres::open(membership).await.map_err(|cause| location.failed(cause))?);
    location.remember(membership)?;
    Ok(database)
}

/// Makes the store from a backup. No coordinator may be running, and no store exist.
pub async fn restore(settings: &Settings, backup: &Path, now: Time) -> Result<Restored, Error> {
    let location = Location::find(settings)?;
    let restored = match location.for_use(settings)? {
        Some(membership) => Postgres::restore(membership, backup, &location.home, now).await,
        None => crate::backup::restore(backup, &location.file(), now),
    };
    let restored = restored.map_err(|cause| match cause {
        StoreError::BadBackup(_) | StoreError::NewerFormat(_) => {
            Error::Backup { path: backup.to_owned(), cause }
        }
        _ => location.failed(cause),
    })?;
    location.membership.iter().try_for_each(|membership| location.remember(membership))?;
    Ok(restored)
}

/// Moves the home's store into the database, and returns what it held. No coordinator may be running.
pub async fn migrate(settings: &Settings) -> Result<Restored, Error> {
    let location = Location::find(settings)?;
    let unset = || settings.invalid("database_url", "it must name the database to move to");
    let (membership, file) = (location.membership.as_ref().ok_or_else(unset)?, location.file());
    if !file.exists() {
        return Err(Error::NothingToMove { home: location.home });
    }
    let moved = Postgres::migrate(membership, &file).await.map_err(|cause| match cause {
        StoreError::Moved | StoreError::Damaged(_) => Error::Store { path: file.clone(), cause },
        _ => location.failed(cause),
    })?;
    location.remember(membership)?;
    let renamed = fs::rename(&file, file.with_file_name(MOVED_FILE));
    renamed.map_err(|cause| Error::Store { path: file, cause: cause.into() })?;
    Ok(moved)
}

/// Removes the file that [`migrate`] left. It holds every text as of the move, and cannot be used.
pub fn remove_moved_store(home: &Home) -> Result<(), StoreError> {
    Ok(if_found(fs::remove_file(home.path().join(MOVED_FILE))).map(drop)?)
}

impl Location {
    fn find(settings: &Settings) -> Result<Self, Error> {
        let home = settings.home().create()?.to_owned();
        let set: DatabaseSettings = settings.read()?;
        let Some(url) = set.database_url else { return Ok(Self { home, membership: None }) };
        let address = Address::new(&url, set.database_tls_ca.as_ref().map(|pem| &*pem.0));
        let address = address.map_err(|error| match error {
            AddressError::Authority => settings.invalid("database_tls_ca", error),
            _ => settings.invalid("database_url", error),
        })?;
        let lease = set.lease.0;
        settings.ensure(LEASES.contains(&lease), "lease", "it must be from 1s to 1h")?;
        let connections = set.database_connections.0;
        let is_valid = (1..=1000).contains(&connections);
        settings.ensure(is_valid, "database_connections", "it must be from 1 to 1000")?;
        let id = match home.join(ID_FILE) {
            file if file.exists() => Token::read(&file)?.expose().to_owned(),
            _ => uuid::Uuid::new_v4().to_string(),
        };
        Ok(Self { home, membership: Some(Membership { address, home: id, lease, connections }) })
    }

    /// Refuses settings that would turn the home away from the store that it has.
    fn for_use(&self, settings: &Settings) -> Result<Option<&Membership>, Error> {
        let home = self.home.display();
        let problem = match &self.membership {
            None if self.home.join(ID_FILE).exists() => format!(
                "the home {home} keeps its store in a database, so this must be set, or \
                 `database_url` in its relay.toml"
            ),
            Some(_) if self.file().exists() => format!(
                "the home {home} has a store of its own; move it with `relay store migrate`, or \
                 set RELAY_HOME to a new folder"
            ),
            membership => return Ok(membership.as_ref()),
        };
        Err(settings.invalid("database_url", problem).into())
    }

    fn remember(&self, membership: &Membership) -> Result<(), Error> {
        let path = self.home.join(ID_FILE);
        if path.exists() {
            return Ok(());
        }
        let written = replace_file(&path, format!("{}\n", membership.home));
        written.map_err(|cause| Error::Store { path, cause: cause.into() })
    }

    fn file(&self) -> PathBuf {
        self.home.join(STORE_FILE)
    }

    fn failed(&self, cause: StoreError) -> Error {
        match &self.membership {
            Some(membership) => Error::Database { address: membership.address.to_string(), cause },
            None => Error::Store { path: self.file(), cause },
        }
    }
}

/// For a failure of the store that [`open`] gave.
pub fn failed(settings: &Settings, cause: StoreError) -> Error {
    Location::find(settings).map_or_else(|error| error, |location| location.failed(cause))
}
