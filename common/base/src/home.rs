//! The private folder that holds one installation's state.

use std::{
    env,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use crate::{Error, Token, if_found, is_gone, replace_file};

const LOCK: &str = "coordinator.lock";
const ADDRESS: &str = "coordinator.json";
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// `RELAY_HOME`, by default `relay` in the platform's data directory.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// The coordinator that serves a home.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub struct Running {
    pub url: String,
    pub pid: u32,
}

/// The right to be a home's coordinator. It ends when dropped, or with the process.
#[derive(Debug)]
pub struct Claim {
    home: Home,
    previous: Option<Running>,
    lock: File,
}

impl Home {
    /// Finds the home without creating it.
    pub fn locate() -> Result<Self, Error> {
        let named = env::var_os("RELAY_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = named.or_else(|| Some(dirs::data_dir()?.join("relay")));
        path.map(Self::at).ok_or_else(|| Error::Setting {
            name: "RELAY_HOME".into(),
            problem: "this user has no data directory, so it must be set".into(),
        })
    }

    pub fn at(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }

    /// Always absolute.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the folder if need be, and closes it to other users.
    pub fn create(&self) -> Result<&Path, Error> {
        let create = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            if fs::metadata(&self.0)?.permissions().mode() & 0o077 != 0 {
                fs::set_permissions(&self.0, fs::Permissions::from_mode(0o700))?;
            }
            Ok(())
        };
        create().map_err(Error::file("set up RELAY_HOME at", &self.0))?;
        Ok(&self.0)
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("relay.toml")
    }

    /// Where a stack started in the background writes its log.
    pub fn log_file(&self) -> PathBuf {
        self.0.join("relay.log")
    }

    pub fn local_token_file(&self) -> PathBuf {
        self.0.join("token")
    }

    /// The token of the caller `local`, made on first use. Clients use [`Token::read`] instead.
    pub fn local_token(&self) -> Result<Token, Error> {
        self.create()?;
        Token::read_or_create(&self.local_token_file())
    }

    /// The coordinator that is serving now. An address left by one that ended does not count.
    pub fn running(&self) -> Option<Running> {
        self.is_claimed().then(|| self.last_address()).flatten()
    }

    /// Whether a coordinator is starting, serving or stopping.
    pub fn is_claimed(&self) -> bool {
        File::open(self.0.join(LOCK))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Makes this process the home's only coordinator.
    pub fn claim(&self) -> Result<Claim, Error> {
        let path = self.create()?.join(LOCK);
        let lock = File::create(&path).map_err(Error::file("create", &path))?;
        // `is_claimed` takes the lock for an instant, so one refusal proves nothing.
        for _ in 0..50 {
            match lock.try_lock() {
                Ok(()) => {
                    crate::Reserve::of(&self.0).release_for_start();
                    let previous = self.last_address();
                    let address = self.0.join(ADDRESS);
                    if_found(fs::remove_file(&address)).map_err(Error::file("remove", &address))?;
                    return Ok(Claim { home: self.clone(), previous, lock });
                }
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(cause)) => return Err(Error::file("lock", &path)(cause)),
            }
        }
        Err(Error::HomeInUse { home: self.0.clone() })
    }

    fn last_address(&self) -> Option<Running> {
        serde_json::from_slice(&fs::read(self.0.join(ADDRESS)).ok()?).ok()
    }
}

impl Claim {
    /// Where the home's last coordinator listened.
    pub fn previous_url(&self) -> Option<&str> {
        self.previous.as_ref().map(|running| running.url.as_str())
    }

    /// Whether the home has been deleted or moved, also if another has taken its place.
    pub fn is_lost(&self) -> bool {
        is_gone(&self.lock, &self.home.0.join(LOCK))
    }

    /// Returns once [`Claim::is_lost`].
    pub async fn lost(&self) {
        while !self.is_lost() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Tells this home's clients where to connect.
    pub fn publish(&self, url: &str) -> Result<(), Error> {
        let path = self.home.0.join(ADDRESS);
        let json = serde_json::json!({ "url": url, "pid": std::process::id() });
        replace_file(&path, json.to_string()).map_err(Error::file("write", &path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_counts_only_while_its_claim_lasts() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let claim = home.claim().unwrap();
        assert_eq!(home.running(), None);
        claim.publish("http://127.0.0.1:1").unwrap();
        assert_eq!(home.running().unwrap().url, "http://127.0.0.1:1");
        assert!(matches!(home.claim(), Err(Error::HomeInUse { .. })));

        drop(claim);
        assert_eq!(home.running(), None);
        assert_eq!(home.claim().unwrap().previous_url(), Some("http://127.0.0.1:1"));
    }

    #[test]
    fn the_home_and_its_token_are_private_and_the_token_lasts() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().join("new/home"));
        let token = home.local_token().unwrap();
        assert!(home.local_token().unwrap().matches(token.expose()));
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(home.path()), mode(&home.local_token_file())), (0o700, 0o600));
    }
}
