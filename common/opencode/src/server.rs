//! The server that the settings name; or else the person's shared service of OpenCode 2, if it is
//! running; or else Relay's private one.

use std::{
    ffi::OsString,
    io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
    time::Duration,
};

use relay_base::{Settings, Token, lock, settings::Program};
use relay_private_server::{Contact, Environment, Needs, PrivateServer, program_version};
use tokio::{process::Command, time};
use url::Url;

use crate::{
    Api, Connected, Connection, Error, Major,
    connection::{Clients, DEFAULT_USER},
    environment,
    v2::{self, Owner, service::Registration},
};

const TIME_TO_START: Duration = Duration::from_secs(90);
const TIME_TO_GREET: Duration = Duration::from_secs(5);
/// How long reads rely on a greeting. Each one holds up a running turn, as the server has one thread.
const GREETING_LIFE: Duration = Duration::from_secs(2);

/// Where OpenCode is served. Making one contacts and starts nothing.
pub struct Server {
    place: Place,
    needs: Needs,
    http: OnceLock<Clients>,
    greeted: Mutex<Option<Greeted>>,
}

/// A start of the service that has answered as the process which it is registered to be.
struct Greeted {
    id: String,
    version: String,
    at: time::Instant,
}

enum Place {
    Attached {
        url: Url,
        user: String,
        password: Option<String>,
    },
    /// The private server, or the service in its place.
    Private {
        server: PrivateServer,
        program: PathBuf,
    },
}

relay_base::group! {
    pub struct OpenCodeSettings {
        /// The address of your own `opencode serve`. Unset, Relay uses OpenCode 2's shared service
        /// if that is running, and otherwise starts a private server.
        pub opencode_url: Option<String>,
        /// The user name for the server at `opencode_url`.
        opencode_username: String = DEFAULT_USER,
        /// The password for the server at `opencode_url`.
        opencode_password: Option<String>,
        /// The program, of version 1 or 2, to start as the private OpenCode server. Unset, it is
        /// `opencode`.
        #[serde(default)]
        pub opencode_program: Program,
    }
    secrets: opencode_password
}

impl Server {
    pub fn new(settings: &Settings) -> Result<Self, relay_base::Error> {
        let set: OpenCodeSettings = settings.read()?;
        let place = match set.opencode_url {
            Some(url) => Place::Attached {
                url: parse_url(&url)
                    .map_err(|problem| settings.invalid("opencode_url", problem))?,
                user: set.opencode_username,
                password: set.opencode_password,
            },
            None => Place::Private {
                server: PrivateServer::new(settings.home().path(), "opencode"),
                program: set.opencode_program.or("opencode"),
            },
        };
        Ok(Self {
            place,
            needs: environment::needs(settings),
            http: OnceLock::new(),
            greeted: Mutex::default(),
        })
    }

    /// The server at `address`, which is never started. It is given a password only if that is
    /// known to be its own: the private server's, the service's, or the settings' if they name no
    /// other server.
    pub fn at(address: Url, settings: &Settings) -> Result<Self, relay_base::Error> {
        let set: OpenCodeSettings = settings.read()?;
        let is_there = |text: &str| parse_url(text).is_ok_and(|url| url == address);
        let private = PrivateServer::new(settings.home().path(), "opencode").running();
        let service = Registration::read().ok().flatten().map(Registration::into_contact);
        let mut known = private.ok().flatten().into_iter().chain(service);
        let (user, password) = match known.find(|it| is_there(&it.address)) {
            Some(contact) => (None, contact.secret),
            None if set.opencode_url.as_deref().is_none_or(is_there) => {
                (Some(set.opencode_username), set.opencode_password)
            }
            None => (None, None),
        };
        let user = user.unwrap_or(DEFAULT_USER.into());
        let place = Place::Attached { url: address, user, password };
        Ok(Self {
            place,
            needs: environment::needs(settings),
            http: OnceLock::new(),
            greeted: Mutex::default(),
        })
    }

    /// Stays the same across the server's restarts, though a private one changes its port.
    pub fn name(&self) -> String {
        match &self.place {
            Place::Attached { url, .. } => url.as_str().replacen("//localhost", "//127.0.0.1", 1),
            Place::Private { server, .. } => server.dir().display().to_string(),
        }
    }

    /// For OpenCode 1: gives the commands of `session` the variables in `file`, or no more than the server's.
    /// The server must have been asked about that session's folder, which loads its plugins.
    pub fn set_env_file(&self, session: &str, file: Option<&Path>) -> io::Result<()> {
        match (&self.place, file) {
            (Place::Private { server, .. }, _) => environment::assign(server.dir(), session, file),
            (Place::Attached { .. }, None) => Ok(()),
            (Place::Attached { .. }, Some(_)) => Err(environment::takes_no_env_file()),
        }
    }

    /// For OpenCode 2: the environment files of its sessions.
    pub fn env_files(&self) -> v2::EnvFiles<'_> {
        let server = match &self.place {
            Place::Attached { .. } => None,
            Place::Private { server, .. } => Some(server),
        };
        v2::EnvFiles { server, needs: &self.needs }
    }

    /// Finds a server of that major version, or of any, and starts the private one if need be.
    pub async fn connect(&self, major: Option<Major>) -> Result<Connected, Error> {
        let connected = match &self.place {
            Place::Attached { url, user, password } => {
                let mut connection = self.connection(url, user, password.clone())?;
                connection.greet(major).await?;
                connected(connection, Owner::Settings)?
            }
            Place::Private { server, program } => {
                let service = if major == Some(Major::One) { None } else { self.service().await? };
                match service {
                    Some(service) => service,
                    None => self.start(server, program, major).await?,
                }
            }
        };
        self.check_major(connected.version(), major).map(|()| connected)
    }

    /// As [`Server::connect`], but the server always shows anew which it is.
    pub async fn connect_to_send(&self, major: Major) -> Result<Connected, Error> {
        *lock(&self.greeted) = None;
        self.connect(Some(major)).await
    }

    /// The server that [`Server::connect`] would give, if that needs no start.
    pub async fn running(&self, major: Major) -> Result<Option<Connected>, Error> {
        let is_private = major == Major::One && matches!(self.place, Place::Private { .. });
        match if is_private { None } else { self.persons().await? } {
            None => self.private().await,
            persons => Ok(persons),
        }
    }

    /// The server that the settings name, or else the person's service. Nothing is started.
    pub async fn persons(&self) -> Result<Option<Connected>, Error> {
        match &self.place {
            Place::Attached { .. } => self.connect(None).await.map(Some),
            Place::Private { .. } => self.service().await,
        }
    }

    /// What a command can come across on the person's service, if that runs. It asks no server.
    pub async fn service_variables(&self) -> io::Result<Vec<(String, OsString)>> {
        let Some(service) = Registration::read()?.filter(Registration::has_process) else {
            return Ok(Vec::new());
        };
        let mut variables = self.env_files().visible_on_service(service.pid).await?;
        variables.extend(service.password.map(|it| ("OPENCODE_PASSWORD".into(), it.into())));
        Ok(variables)
    }

    /// The private server, if it is running.
    pub async fn private(&self) -> Result<Option<Connected>, Error> {
        let Place::Private { server, .. } = &self.place else { return Ok(None) };
        let Some(contact) = server.running()? else { return Ok(None) };
        self.await_private(server, contact, None).await.map(Some)
    }

    async fn service(&self) -> Result<Option<Connected>, Error> {
        let failed = |cause: &dyn ToString| Error::Service { cause: cause.to_string() };
        let deadline = time::Instant::now() + TIME_TO_START;
        while time::Instant::now() < deadline {
            let registered = Registration::read().map_err(|cause| failed(&cause))?;
            // A service that was killed leaves its file behind.
            let Some(service) = registered.filter(Registration::has_process) else {
                return Ok(None);
            };
            let url = parse_url(&service.url).map_err(|_| failed(&"its address is not one"))?;
            let mut connection = self.connection(&url, DEFAULT_USER, service.password)?;
            let owner = Owner::Service { pid: service.pid, id: service.id.clone() };
            if let Some(known) = &*lock(&self.greeted)
                && known.id == service.id
                && known.at.elapsed() < GREETING_LIFE
            {
                connection.version.clone_from(&known.version);
                return connected(connection, owner).map(Some);
            }
            match connection.greet(Some(Major::Two)).await {
                Ok(pid) if pid == Some(service.pid) => {
                    let (version, at) = (connection.version.clone(), time::Instant::now());
                    *lock(&self.greeted) = Some(Greeted { id: service.id, version, at });

                    return connected(connection, owner).map(Some);
                }
                Ok(_) | Err(Error::Unauthorized | Error::Unrecognised) => {
                    return Err(failed(&"another server answers at its address"));
                }
                // It registers only once it listens.
                Err(Error::Unreachable { .. }) => return Ok(None),
                Err(Error::Status(503)) => time::sleep(Duration::from_millis(100)).await,
                Err(error) => return Err(failed(&error)),
            }
        }
        Err(failed(&"it does not finish starting"))
    }

    async fn start(
        &self,
        server: &PrivateServer,
        program: &Path,
        major: Option<Major>,
    ) -> Result<Connected, Error> {
        let launch = |given| self.launch(server, program, given, major);
        let contact =
            server.ensure_with(&self.needs, launch).await.map_err(|error| match error {
                Error::Start { cause } => {
                    Error::Start { cause: format!("{}: {cause}", program.display()) }
                }
                error => error,
            })?;
        self.await_private(server, contact, major).await
    }

    async fn await_private(
        &self,
        server: &PrivateServer,
        contact: Contact,
        likely: Option<Major>,
    ) -> Result<Connected, Error> {
        let url = contact.address.parse().map_err(io::Error::other)?;
        let mut connection = self.connection(&url, DEFAULT_USER, contact.secret)?;
        let deadline = time::Instant::now() + TIME_TO_START;
        while time::Instant::now() < deadline && server.running()?.is_some() {
            match time::timeout(TIME_TO_GREET, connection.greet(likely)).await {
                Ok(Err(Error::Unreachable { .. } | Error::Broken { .. })) | Err(_) => {}
                // OpenCode 2 answers so while it starts.
                Ok(Err(Error::Status(503))) => {}
                Ok(greeted) => return greeted.and_then(|_| connected(connection, Owner::Relay)),
            }
            time::sleep(Duration::from_millis(100)).await;
        }
        Err(Error::NotServing { log: server.log() })
    }

    /// The server keeps the user's own configuration, logins and sessions. The program is asked
    /// for its version first, since each needs a plugin of its own.
    async fn launch(
        &self,
        server: &PrivateServer,
        program: &Path,
        given: Environment,
        major: Option<Major>,
    ) -> Result<(Command, Contact), Error> {
        let version = program_version(given.command(program)?).await?;
        self.check_major(&version, major)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let config = match Major::of(&version)? {
            Major::One => environment::install_plugin(server.dir(), &given)?,
            Major::Two => {
                // Read first: a service that registers after this is one that the plugin notices.
                let dead = Registration::read()?.map(|registration| registration.id);
                if self.service().await?.is_some() {
                    let cause = "it has only just started; try again".to_owned();
                    return Err(Error::Service { cause });
                }
                Some(v2::service::install_guard(server.dir(), &given, port, dead)?)
            }
        };
        let password = Token::generate().map_err(io::Error::other)?.expose().to_owned();
        let mut command = given.command(program)?;
        command
            .args(["serve", "--hostname", "127.0.0.1", "--port", &port.to_string()])
            .current_dir(server.dir())
            .envs(config.map(|config| (environment::INLINE_CONFIG, config)))
            .env_remove("OPENCODE_PASSWORD")
            .env("OPENCODE_SERVER_USERNAME", DEFAULT_USER)
            .env("OPENCODE_SERVER_PASSWORD", &password)
            .env("OPENCODE_DISABLE_AUTOUPDATE", "1");
        Ok((
            command,
            Contact { address: format!("http://127.0.0.1:{port}"), secret: Some(password) },
        ))
    }

    /// One session id can name two histories, one in each major version.
    fn check_major(&self, version: &str, wanted: Option<Major>) -> Result<(), Error> {
        let (major, found) = (Major::of(version)?, version.to_owned());
        match (wanted.filter(|wanted| *wanted != major), &self.place) {
            (None, _) => Ok(()),
            (Some(Major::Two), Place::Private { .. }) => Err(Error::NoService { found }),
            (Some(bound), _) => Err(Error::OtherMajor { bound, found }),
        }
    }

    fn connection(
        &self,
        url: &Url,
        user: &str,
        password: Option<String>,
    ) -> Result<Connection, Error> {
        let http = match self.http.get() {
            Some(http) => http,
            None => {
                let made = Clients::new(url)?;
                self.http.get_or_init(|| made)
            }
        };
        Ok(Connection::new(http.clone(), url.clone(), user, password))
    }
}

fn connected(connection: Connection, owner: Owner) -> Result<Connected, Error> {
    Ok(match Major::of(connection.version())? {
        Major::One => Connected::One(Api(connection)),
        Major::Two => Connected::Two(v2::Api { connection, owner }),
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_scheme_and_may_not_hold_a_password() {
        assert!(parse_url(" http://localhost:4096/ ").is_ok());
        assert!(parse_url("localhost:4096").unwrap_err().contains("http://"));
        assert!(parse_url("http://a:b@localhost").unwrap_err().contains("RELAY_OPENCODE_PASSWORD"));
    }
}
