//! Why a service cannot start or go on.

use std::{
    io,
    path::{Path, PathBuf},
};

/// Each variant reads as one complete line, with the cause included.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `name` is the setting as the user wrote it: a flag, a variable or a key in a file.
    #[error("{name}: {problem}")]
    Setting { name: String, problem: String },
    #[error("cannot {action} {}: {cause}{}", path.display(), remedy(cause))]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "another coordinator is already running on {}; stop it with `relay down`, or set \
         RELAY_HOME to another folder",
        home.display()
    )]
    HomeInUse { home: PathBuf },
    #[error("{url:?} is not a usable address: {problem}")]
    Address { url: String, problem: String },
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: String },
}

impl Error {
    /// For `map_err` on a file operation.
    pub fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.to_owned(), cause }
    }
}

fn remedy(cause: &io::Error) -> &'static str {
    use io::ErrorKind::{FileTooLarge, PermissionDenied, QuotaExceeded, StorageFull};
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "; free some disk space",
        PermissionDenied => "; check its owner and permissions",
        _ => "",
    }
}

/// An error and its sources on one line. Transport errors say little without them.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut line = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        let text = source.to_string();
        if !line.contains(&text) {
            line = format!("{line}: {text}");
        }
    }
    line
}
