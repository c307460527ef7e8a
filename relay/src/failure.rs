//! The services' errors as a command reports them. Most hold their remedy in their one line.

use relay_kit::Failure;
use relay_service::Error;

pub const HOME_IN_USE: &str = "home_in_use";
/// A new home would do too, but it would lack the journals that guard ids newer than the backup.
const MAKE_ROOM: &str =
    "Move store.redb and evidence out of the home, leave its journals, and run `relay restore`.";

pub fn service(error: Error) -> Failure {
    let reason = match error {
        Error::Setting { .. } | Error::Address { .. } => "bad_setting",
        Error::HomeInUse { .. } => HOME_IN_USE,
        _ => "start_failed",
    };
    Failure::new(reason, error.to_string(), "")
}

pub fn carrier(error: relay_carrier::Error) -> Failure {
    match error {
        relay_carrier::Error::Service(error) => service(error),
        error => Failure::new("start_failed", error.to_string(), ""),
    }
}

pub fn coordinator(error: relay_coordinator::Error) -> Failure {
    use relay_coordinator::{Error::*, StoreError::*};
    let detail = error.to_string();
    let (reason, remedy) = match error {
        Service(error) => return service(error),
        Backup { .. } => ("bad_backup", "Use a file exactly as `relay backup` wrote it."),
        Store { cause: Exists, .. } => ("store_exists", MAKE_ROOM),
        Store { cause: DiskFull, .. } => ("store_unavailable", "Free some disk space."),
        Store { cause: Damaged(_), .. } => ("store_unavailable", MAKE_ROOM),
        Store { cause: Moved, .. } => (
            "store_moved",
            "Set RELAY_DATABASE_URL to that database, and run `relay store migrate` to finish.",
        ),
        NothingToMove { .. } => ("store_not_found", "Set RELAY_HOME to the home to move."),
        Database { cause: Exists, .. } => {
            ("store_exists", "Set RELAY_DATABASE_URL to an empty database.")
        }
        Database { cause: InUse, .. } => (
            "store_unavailable",
            "To move or restore a store, stop every coordinator first. To serve, give each \
             coordinator a home of its own, not a copy of another's.",
        ),
        Database { cause: Failed(_), .. } => (
            "store_unavailable",
            "Check that PostgreSQL is running, RELAY_DATABASE_URL and, for TLS, RELAY_DATABASE_TLS_CA.",
        ),
        Store { .. } | Database { .. } => ("store_unavailable", ""),
    };
    Failure::new(reason, detail, remedy)
}
