//! What `relay down` tells the carrier, which is another process: that no turn may begin, and which
//! turns it has ended on purpose.

use std::{
    fs::{self, File},
    io,
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{SERVERS, is_locked};

const STOPPING: &str = "stopping";
const INTERRUPTED: &str = "interrupted.json";

/// An exchange meets its turn's end by the next start, so only the newest need to be kept.
const MOST_KEPT: usize = 1000;

/// While one exists, the home's native carrier starts no turn. It is a lock, so it cannot outlive
/// its process.
pub struct Stopping {
    _lock: Option<File>,
}

impl Stopping {
    pub async fn begin(home: &Path) -> Self {
        // Without the folder there is no private server.
        let Ok(lock) = File::create(home.join(SERVERS).join(STOPPING)) else {
            return Self { _lock: None };
        };
        // The carrier takes the lock for an instant to test it. A longer hold is another `down`'s.
        for _ in 0..50 {
            if lock.try_lock().is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Self { _lock: Some(lock) }
    }

    pub fn is_under_way(home: &Path) -> bool {
        File::open(home.join(SERVERS).join(STOPPING)).and_then(|it| is_locked(&it)).unwrap_or(false)
    }
}

/// The turns that `relay down --force` has ended.
#[derive(Default, Serialize, Deserialize)]
pub struct Interrupted {
    pub turns: Vec<String>,
    /// For a server that could not be asked for its turns: when it ran, in Unix milliseconds.
    pub lifetimes: Vec<Range<u64>>,
}

impl Interrupted {
    pub fn read(home: &Path) -> io::Result<Self> {
        let bytes = relay_base::if_found(fs::read(path(home)))?;
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?.unwrap_or_default())
    }

    /// Adds these to the ones on disk. It must come before the turns are ended.
    pub fn record(self, home: &Path) -> io::Result<()> {
        let mut all = Self::read(home)?;
        all.turns.splice(..0, self.turns);
        all.lifetimes.splice(..0, self.lifetimes);
        all.turns.truncate(MOST_KEPT);
        all.lifetimes.truncate(MOST_KEPT);
        relay_base::replace_file(&path(home), serde_json::to_vec(&all)?)
    }
}

fn path(home: &Path) -> PathBuf {
    home.join(SERVERS).join(INTERRUPTED)
}
