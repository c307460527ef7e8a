//! Being told when a watched folder changes. Only Linux tells.

use std::{path::Path, time::Duration};

use tokio::{sync::watch, time::timeout};

/// How long a wait lasts without news. A process that is killed changes no file.
const SAFETY_READ: Duration =
    Duration::from_millis(if cfg!(target_os = "linux") { 2000 } else { 100 });

/// One for all sessions, since a user may have only a few of the kernel's watchers.
#[derive(Default)]
pub struct Changes {
    news: watch::Sender<()>,
    #[cfg(target_os = "linux")]
    watcher: std::sync::OnceLock<Option<std::sync::Arc<std::os::fd::OwnedFd>>>,
}

/// Hears of every change since it was made or last waited.
pub struct Listener(watch::Receiver<()>);

impl Changes {
    pub fn listen(&self) -> Listener {
        Listener(self.news.subscribe())
    }

    pub fn announce(&self) {
        self.news.send_replace(());
    }

    /// A folder that cannot be watched, as when it is not there yet, is left to the safety read.
    #[cfg(target_os = "linux")]
    pub fn watch(&self, folder: &Path) {
        use rustix::{
            fs::inotify::{self, CreateFlags, WatchFlags},
            io::{read, retry_on_intr},
        };

        let start = || {
            let watcher = std::sync::Arc::new(inotify::init(CreateFlags::CLOEXEC).ok()?);
            let (events, news) = (watcher.clone(), self.news.clone());
            std::thread::spawn(move || {
                while retry_on_intr(|| read(&*events, &mut [0; 4096])).is_ok() {
                    news.send_replace(());
                }
            });
            Some(watcher)
        };
        if let Some(watcher) = self.watcher.get_or_init(start) {
            let kinds =
                WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            inotify::add_watch(&**watcher, folder, kinds).ok();
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn watch(&self, _folder: &Path) {}
}

impl Listener {
    /// Returns on a change, or after `at_most`.
    pub async fn wait(&mut self, at_most: Duration) {
        timeout(at_most.min(SAFETY_READ), self.0.changed()).await.ok();
    }
}
