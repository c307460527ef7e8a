//! One loop at a time for each conversation, and for each OpenCode server on which it makes one.
//!
//! The locks are the kernel's, and so end with their holder. They lie outside Relay's home, since
//! two homes can lead to the same conversation or server.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use relay_kit::{Failure, Outcome, Reason};
use relay_service::Home;
use serde::{Deserialize, Serialize};

use crate::{events, file_name};

/// Written into a lock's file. It means something only while the lock is held.
#[derive(Serialize, Deserialize)]
pub struct Holder {
    pub pid: u32,
    home: String,
    advisor: String,
    dir: String,
}

impl Holder {
    pub fn this_process(home: &Home, advisor: &str, dir: &str) -> Self {
        let (pid, home) = (std::process::id(), home.path().display().to_string());
        Self { pid, home, advisor: advisor.to_owned(), dir: dir.to_owned() }
    }

    /// The loop of `home` that is running on `conversation`.
    pub fn of(home: &Home, conversation: &str) -> Option<Self> {
        let path = path_of(conversation).ok()?;
        let lock = File::open(&path).ok()?.try_lock_shared();
        let holder = Self::named_in(&path).filter(|it| Path::new(&it.home) == home.path());
        holder.filter(|_| matches!(lock, Err(TryLockError::WouldBlock)))
    }

    fn named_in(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }
}

/// The advisor's and the worker's, held until dropped.
pub type Locks = [File; 2];

/// `kind` is `conversation` or `server`.
pub async fn take(kind: &'static str, name: &str, holder: &Holder) -> Outcome<File> {
    let path = path_of(name)?;
    if let Some(file) = lock(&path, holder).await.map_err(|e| Failure::unwritable(&path, &e))? {
        return Ok(file);
    }
    let other = Holder::named_in(&path);
    events::second_loop_refused(kind, other.as_ref().map(|other| other.pid));
    let show = |it: &Holder| format!("the loop of `{}` in {} (pid {})", it.advisor, it.dir, it.pid);
    let who = other.as_ref().map_or_else(|| "another loop".to_owned(), show);
    let detail = format!("{who} is using the {kind} {name}");
    let failure = Failure::new(Reason::LoopRunning, detail, "Wait for that loop, or stop it.");
    let holder = ("holder".to_owned(), serde_json::json!(other));
    Err(failure.with_result([holder].into_iter().collect()))
}

async fn lock(path: &Path, holder: &Holder) -> io::Result<Option<File>> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let mut file = File::options().append(true).create(true).open(path)?;
    // `relay loop status` takes the lock for an instant, so one refusal proves nothing.
    for _ in 0..25 {
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)?;
                file.write_all(&serde_json::to_vec(holder)?)?;
                return Ok(Some(file));
            }
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(10)).await,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
    Ok(None)
}

fn path_of(name: &str) -> Outcome<PathBuf> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir).ok_or_else(|| {
        let detail = "this user has no folder for the loop's locks";
        Failure::new(Reason::BadSetting, detail, "Set HOME.")
    })?;
    Ok(state.join("relay/locks").join(file_name(name)))
}
