//! The browser route's settings, and its files in the home.

use std::{
    fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use relay_carrier::Spelling;
use relay_chatgpt::{KIND, ORIGIN};
use relay_service::{
    Error, Home, Settings, if_found,
    settings::{FilePath, Parsed},
};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

/// The format of the files under `browser/` in the home.
const STATE_VERSION: u64 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// Such as `https://chatgpt.com`, with no slash at the end.
    pub origin: String,
    pub cdp_url: Option<Url>,
    pub pairing_listen: Option<SocketAddr>,
    /// A file that was named, and so must exist.
    pub selectors: Option<PathBuf>,
    pub home: Home,
}

relay_service::group! {
    pub(crate) struct BrowserSettings {
        /// The site whose tabs Relay uses.
        browser_origin: Parsed<Url> = ORIGIN,
        /// The `http://` or `ws://` address of a browser's [DevTools](browser.md#devtools).
        browser_cdp_url: Option<String>,
        /// The address that the browser extension dials. Unset, it is a free loopback port, which
        /// is kept across restarts.
        browser_pairing_listen: Option<Parsed<SocketAddr>>,
        /// A file of changes to the page's selectors. Unset, it is `selectors.toml` in the home, if
        /// there is one.
        browser_selectors: Option<FilePath>,
    }
}

impl Config {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let set: BrowserSettings = settings.read()?;
        let origin = match set.browser_origin.0 {
            url if matches!(url.scheme(), "http" | "https") && url.path() == "/" => {
                url.origin().ascii_serialization()
            }
            _ => {
                let problem = format!("give an origin with no path, such as {ORIGIN}");
                return Err(settings.invalid("browser_origin", problem));
            }
        };
        let cdp_url = set.browser_cdp_url.map(|text| {
            let url = Url::parse(text.trim()).ok();
            url.filter(|url| matches!(url.scheme(), "http" | "ws")).ok_or_else(|| {
                let problem = "give an http:// or ws:// address, such as http://127.0.0.1:9222";
                settings.invalid("browser_cdp_url", problem)
            })
        });
        Ok(Self {
            origin,
            cdp_url: cdp_url.transpose()?,
            pairing_listen: set.browser_pairing_listen.map(|address| address.0),
            selectors: set.browser_selectors.map(|path| path.relative()),
            home: settings.home().clone(),
        })
    }

    /// The conversation that a tab's address names. A shared snapshot, a temporary chat and a
    /// provisional route name none.
    pub fn conversation_at(&self, address: &str) -> Option<String> {
        let url = Url::parse(address).ok()?;
        let (route, id) = url.path().trim_end_matches('/').rsplit_once('/')?;
        let is_uuid = Spelling::of_uuid(KIND, id) != Spelling::Malformed;
        (url.origin().ascii_serialization() == self.origin && route.ends_with("/c") && is_uuid)
            .then(|| id.to_ascii_lowercase())
    }

    pub fn state_path(&self, name: &str) -> PathBuf {
        self.home.path().join("browser").join(name)
    }

    pub fn read_state<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let path = self.state_path(name);
        let read = || -> io::Result<T> {
            let json: serde_json::Value = serde_json::from_slice(&fs::read(&path)?)?;
            if json["version"] != STATE_VERSION {
                return Err(io::Error::other("another version of Relay wrote it"));
            }
            Ok(serde_json::from_value(json)?)
        };
        if_found(read()).map_err(Error::file("read", &path))
    }

    pub fn write_state(&self, name: &str, state: &impl Serialize) -> Result<(), Error> {
        self.home.create()?;
        let path = self.state_path(name);
        let write = || -> io::Result<()> {
            let mut json = serde_json::to_value(state)?;
            json["version"] = STATE_VERSION.into();
            write_private(&path, json.to_string().as_bytes())
        };
        write().map_err(Error::file("write", &path))
    }
}

/// Replaces `path` in one step with a file that only its owner can read.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    relay_service::replace_file(path, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0c0de000-0000-4000-8000-00000000c0de";

    fn settings() -> Settings {
        Settings::new(Home::at("unused"))
    }

    #[test]
    fn only_a_durable_address_at_the_origin_names_a_conversation() {
        let config = Config::new(&settings()).unwrap();
        for path in ["c/ID", "c/ID/", "c/ID?model=x#y", "g/g-p-1a/c/ID", "g/some-gpt/c/ID"] {
            let address = format!("https://chatgpt.com/{}", path.replace("ID", &ID.to_uppercase()));
            assert_eq!(config.conversation_at(&address).as_deref(), Some(ID), "{path}");
        }
        for address in [
            "https://chatgpt.com/share/ID",
            "https://chatgpt.com/c/WEB:ID",
            "https://chatgpt.com/c/local-chatgpt%3AID",
            "https://chatgpt.com/?next=/c/ID",
            "https://chatgpt.com.example/c/ID",
            "http://chatgpt.com/c/ID",
            "about:blank",
        ] {
            assert_eq!(config.conversation_at(&address.replace("ID", ID)), None, "{address}");
        }
    }

    #[test]
    fn an_unusable_address_is_refused_with_an_example() {
        for (key, value, example) in [
            ("browser_cdp_url", "localhost:9222", "http://127.0.0.1:9222"),
            ("browser_cdp_url", "9222", "http://127.0.0.1:9222"),
            ("browser_origin", "https://chatgpt.com/c/1", "https://chatgpt.com"),
        ] {
            let error = Config::new(&settings().with(key, value)).unwrap_err().to_string();
            assert!(error.ends_with(example), "{error}");
        }
    }
}
