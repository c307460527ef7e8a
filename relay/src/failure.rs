//! The services' errors as a command reports them. Most hold their remedy in their one line.

use relay_kit::{Failure, Reason};
use relay_service::Error;

/// A new home would do too, but it would lack the journals that guard ids newer than the backup.
const MAKE_ROOM: &str =
    "Move store.redb and evidence out of the home, leave its journals, and run `relay restore`.";

pub fn service(error: Error) -> Failure {
    let reason = match error {
        Error::Setting { .. } | Error::Address { .. } => Reason::BadSetting,
        Error::HomeInUse { .. } => Reason::HomeInUse,
        _ => Reason::StartFailed,
    };
    Failure::new(reason, error.to_string(), "")
}

pub fn carrier(error: relay_carrier::Error) -> Failure {
    match error {
        relay_carrier::Error::Service(error) => service(error),
        error => Failure::new(Reason::StartFailed, error.to_string(), ""),
    }
}

pub fn coordinator(error: relay_storage::location::Error) -> Failure {
    use relay_storage::{Error::*, location::Error::*};
    let detail = error.to_string();
    let (reason, remedy) = match error {
        Setting(error) => return service(error),
        Backup { .. } => (Reason::BadBackup, "Use a file exactly as `relay backup` wrote it."),
        Store { cause: Exists, .. } => (Reason::StoreExists, MAKE_ROOM),
        Store { cause: DiskFull, .. } => (Reason::StoreUnavailable, "Free some disk space."),
        Store { cause: Damaged(_), .. } => (Reason::StoreUnavailable, MAKE_ROOM),
        Store { cause: Moved, .. } => (
            Reason::StoreMoved,
            "Set RELAY_DATABASE_URL to that database, and run `relay store migrate` to finish.",
        ),
        NothingToMove { .. } => (Reason::StoreNotFound, "Set RELAY_HOME to the home to move."),
        Database { cause: Exists, .. } => {
            (Reason::StoreExists, "Set RELAY_DATABASE_URL to an empty database.")
        }
        Database { cause: InUse, .. } => (
            Reason::StoreUnavailable,
            "To move or restore a store, stop every coordinator first. To serve, give each \
             coordinator a home of its own, not a copy of another's.",
        ),
        Database { cause: Failed(_), .. } => (
            Reason::StoreUnavailable,
            "Check that PostgreSQL is running, RELAY_DATABASE_URL and, for TLS, RELAY_DATABASE_TLS_CA.",
        ),
        Store { .. } | Database { .. } => (Reason::StoreUnavailable, ""),
    };
    Failure::new(reason, detail, remedy)
}
