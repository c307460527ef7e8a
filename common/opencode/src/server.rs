//! The server that the settings name, or else Relay's private one.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use relay_base::{
    Settings, Token, causes,
    settings::{Group, Program},
};
use relay_private_server::{Contact, Environment, Needs, PrivateServer};
use reqwest::{Client, redirect, retry};
use tokio::{process::Command, time};
use url::Url;

use crate::{Api, Error, environment, error::OLDEST_VERSION};

const DEFAULT_USER: &str = "opencode";
const TIME_TO_START: Duration = Duration::from_secs(90);
const TIME_TO_GREET: Duration = Duration::from_secs(5);

/// Where OpenCode is served. Making one contacts and starts nothing.
pub struct Server {
    place: Place,
    needs: Needs,
    http: OnceLock<Client>,
}

enum Place {
    Attached { url: Url, user: String, password: Option<String> },
    Private { server: PrivateServer, program: PathBuf },
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct OpenCodeSettings {
    pub opencode_url: Option<String>,
    opencode_username: Option<String>,
    opencode_password: Option<String>,
    pub opencode_program: Program,
}

impl Group for OpenCodeSettings {
    const SECRETS: &[&str] = &["opencode_password"];
}

impl Server {
    pub fn new(settings: &Settings) -> Result<Self, relay_base::Error> {
        let set: OpenCodeSettings = settings.read()?;
        let place = match set.opencode_url {
            Some(url) => Place::Attached {
                url: parse_url(&url)
                    .map_err(|problem| settings.invalid("opencode_url", problem))?,
                user: set.opencode_username.unwrap_or(DEFAULT_USER.into()),
                password: set.opencode_password,
            },
            None => Place::Private {
                server: PrivateServer::new(settings.home().path(), "opencode"),
                program: set.opencode_program.or("opencode"),
            },
        };
        Ok(Self { place, needs: environment::needs(settings), http: OnceLock::new() })
    }

    /// The server at `address`, which is never started. It is given a password only if that is
    /// known to be its own: the private server's, or the settings' if they name no other server.
    pub fn at(address: Url, settings: &Settings) -> Result<Self, relay_base::Error> {
        let set: OpenCodeSettings = settings.read()?;
        let is_there = |text: &str| parse_url(text).is_ok_and(|url| url == address);
        let private = PrivateServer::new(settings.home().path(), "opencode").running();
        let (user, password) = match private.ok().flatten().filter(|it| is_there(&it.address)) {
            Some(contact) => (None, contact.secret),
            None if set.opencode_url.as_deref().is_none_or(is_there) => {
                (set.opencode_username, set.opencode_password)
            }
            None => (None, None),
        };
        let user = user.unwrap_or(DEFAULT_USER.into());
        let place = Place::Attached { url: address, user, password };
        Ok(Self { place, needs: environment::needs(settings), http: OnceLock::new() })
    }

    /// Stays the same across the server's restarts, though a private one changes its port.
    pub fn name(&self) -> String {
        match &self.place {
            Place::Attached { url, .. } => url.as_str().replacen("//localhost", "//127.0.0.1", 1),
            Place::Private { server, .. } => server.dir().display().to_string(),
        }
    }

    /// Gives the commands of `session` the variables in `file`, or no more than the server's.
    /// The server must have been asked about that session's folder, which loads its plugins.
    pub fn set_env_file(&self, session: &str, file: Option<&Path>) -> io::Result<()> {
        match (&self.place, file) {
            (Place::Private { server, .. }, _) => environment::assign(server.dir(), session, file),
            (Place::Attached { .. }, None) => Ok(()),
            (Place::Attached { .. }, Some(_)) => Err(io::Error::other(
                "only Relay's private server takes an environment file, and RELAY_OPENCODE_URL \
                 names another",
            )),
        }
    }

    /// Starts the private server if need be, and checks that the version is safe to prompt.
    pub async fn connect(&self) -> Result<Api, Error> {
        let api = match &self.place {
            Place::Attached { url, user, password } => {
                let mut api = Api::new(self.http(url)?, url.clone(), user, password.clone());
                api.greet().await?;
                api
            }
            Place::Private { server, program } => self.start(server, program).await?,
        };
        check_version(api.version()).map(|()| api)
    }

    async fn start(&self, server: &PrivateServer, program: &Path) -> Result<Api, Error> {
        let failed =
            |cause: io::Error| Error::Start { cause: format!("{}: {cause}", program.display()) };
        let contact =
            server.ensure(&self.needs, |it| launch(server, program, it)).await.map_err(failed)?;
        let url = contact.address.parse().map_err(io::Error::other).map_err(failed)?;
        let mut api = Api::new(self.http(&url)?, url, DEFAULT_USER, contact.secret);
        let deadline = time::Instant::now() + TIME_TO_START;
        while time::Instant::now() < deadline && server.running().map_err(failed)?.is_some() {
            match time::timeout(TIME_TO_GREET, api.greet()).await {
                Ok(Err(Error::Unreachable { .. } | Error::Broken { .. })) | Err(_) => {}
                // OpenCode 2 answers so while it starts, before it says what it is.
                Ok(Err(Error::Status(503))) => {}
                Ok(greeted) => return greeted.map(|()| api),
            }
            time::sleep(Duration::from_millis(100)).await;
        }
        Err(Error::NotServing { log: server.log() })
    }

    /// Each request has a connection of its own and is never repeated or redirected, so a failure
    /// to connect proves that nothing was sent.
    fn http(&self, url: &Url) -> Result<Client, Error> {
        if let Some(http) = self.http.get() {
            return Ok(http.clone());
        }
        // This fails only when a provider is installed already.
        #[expect(deprecated, reason = "ring is the provider that tonic is built with")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut http = Client::builder()
            .pool_max_idle_per_host(0)
            .retry(retry::never())
            .redirect(redirect::Policy::none())
            .no_proxy()
            .connect_timeout(Duration::from_secs(5));
        if url.scheme() == "http" {
            // Plain HTTP must work on a machine that has no root certificates.
            http = http.tls_certs_only([]);
        }
        let http = http
            .build()
            .map_err(|error| Error::Unreachable { url: url.to_string(), cause: causes(&error) })?;
        Ok(self.http.get_or_init(|| http).clone())
    }
}

/// The server keeps the user's own configuration, logins and sessions.
fn launch(
    server: &PrivateServer,
    program: &Path,
    given: &Environment,
) -> io::Result<(Command, Contact)> {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let password = Token::generate().map_err(io::Error::other)?.expose().to_owned();
    let mut command = given.command(program)?;
    if let Some(config) = environment::install_plugin(server.dir(), given)? {
        command.env(environment::INLINE_CONFIG, config);
    }
    command
        .args(["serve", "--hostname", "127.0.0.1", "--port", &port.to_string()])
        .current_dir(server.dir())
        .env("OPENCODE_SERVER_USERNAME", DEFAULT_USER)
        .env("OPENCODE_SERVER_PASSWORD", &password)
        .env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    Ok((command, Contact { address: format!("http://127.0.0.1:{port}"), secret: Some(password) }))
}

/// The problem never repeats the text, which may hold a password.
fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    match url {
        None => Err("it is not an address such as http://127.0.0.1:4096"),
        Some(url) if url.password().is_some() || !url.username().is_empty() => {
            Err("give the password in RELAY_OPENCODE_PASSWORD, not in the address")
        }
        Some(url) => Ok(url),
    }
}

/// Fails for a version that Relay cannot work with.
pub fn check_version(version: &str) -> Result<(), Error> {
    match numbers(version) {
        found if found < numbers(OLDEST_VERSION) => Err(Error::TooOld { found: version.into() }),
        found if found.first() != Some(&1) => Err(Error::TooNew { found: version.into() }),
        _ => Ok(()),
    }
}

/// A version's leading numbers, which compare as versions do.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number_and_an_unreadable_one_is_too_old() {
        let is_safe = |version| check_version(version).is_ok();
        assert!(["1.18.33", "1.18.100", "1.100.0-beta.1"].into_iter().all(is_safe));
        assert!(!["1.17.18", "1.18.4", "1.9.99", "2.0.0", "local", ""].into_iter().any(is_safe));
    }

    #[test]
    fn an_address_needs_a_scheme_and_may_not_hold_a_password() {
        assert!(parse_url(" http://localhost:4096/ ").is_ok());
        assert!(parse_url("localhost:4096").unwrap_err().contains("http://"));
        assert!(parse_url("http://a:b@localhost").unwrap_err().contains("RELAY_OPENCODE_PASSWORD"));
    }
}
