//! Finding the app-server to talk to: the configured one, Codex's shared daemon, or our own.

use std::{io, path::Path, sync::Arc, time::Duration};

use relay_private_server::{Contact, Environment, Needs, PrivateServer};
use relay_proto::carrier::{Obstacle, ObstacleCode as Code};
use relay_service::{Error, Settings};
use tokio::{
    net::UnixStream,
    process::Command,
    sync::Mutex,
    time::{Instant, sleep, timeout},
};
use tokio_tungstenite::{
    client_async_with_config, connect_async_with_config,
    tungstenite::{
        self,
        client::IntoClientRequest,
        http::{HeaderValue, StatusCode, header::AUTHORIZATION},
        protocol::WebSocketConfig,
    },
};

use super::{
    connection::{Connection, Link},
    history,
    options::Options,
    wire::Status,
};
use crate::unavailable;

const TIME_TO_CONNECT: Duration = Duration::from_secs(20);
const TIME_TO_START: Duration = Duration::from_secs(60);
/// How long a daemon that has gone is expected back, as after an update.
const TIME_TO_RESTART: Duration = Duration::from_secs(15);

/// How long an idle server takes to end.
const TIME_TO_LEAVE: Duration = Duration::from_secs(10);

/// In the private server's folder: the link to its socket.
const SOCKET: &str = "socket";

/// A batch of turns carries its tools' output too.
const LARGEST_FRAME: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "the app-server at RELAY_CODEX_URL")]
    Configured,
    #[strum(to_string = "Codex's shared daemon")]
    Daemon,
    #[strum(to_string = "Relay's private app-server")]
    Private,
}

#[derive(Clone)]
pub struct Server {
    pub kind: Kind,
    /// As `codex --remote` takes it.
    pub address: String,
    pub connection: Arc<Connection>,
}

pub struct Servers {
    options: Options,
    private: PrivateServer,
    needs: Needs,
    /// The last connection made, for each kind.
    connections: [Mutex<Option<Arc<Connection>>>; 3],
}

impl Servers {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let private = PrivateServer::new(settings.home().path(), "codex");
        Ok(Self {
            options: Options::read(settings)?,
            private,
            needs: super::environment::needs(settings),
            connections: Default::default(),
        })
    }

    /// The server for a thread that is not held. The daemon comes and goes, so this is asked anew
    /// each time.
    pub async fn choose(&self, thread: &str) -> Result<Server, Obstacle> {
        if self.options.url.is_some() {
            return self.connect(Kind::Configured).await;
        }
        let Ok(daemon) = self.connect(Kind::Daemon).await else { return self.private().await };
        // A turn that began before the daemon did is still running where it began.
        if matches!(self.private.running(), Ok(Some(_)))
            && let Ok(private) = self.private().await
            && let Ok(thread) = history::thread(&private.connection, thread).await
            && thread.status != Status::NotLoaded
        {
            return Ok(private);
        }
        Ok(daemon)
    }

    /// The configured server, or else the daemon if it runs. This never starts one.
    pub async fn of_the_user(&self) -> Result<Option<Server>, Obstacle> {
        match &self.options.url {
            Some(_) => self.connect(Kind::Configured).await.map(Some),
            None => Ok(self.connect(Kind::Daemon).await.ok()),
        }
    }

    /// To be called before a thread is loaded. On the private server it would be locked against
    /// the daemon as that returns, and against the person who has it open there.
    pub async fn check_daemon_is_not_restarting(&self) -> Result<(), Obstacle> {
        let last = self.connections[Kind::Daemon as usize].lock().await.clone();
        if last.is_some_and(|connection| connection.closed_within(TIME_TO_RESTART)) {
            let gone = "Codex's shared daemon has just stopped, and is given a moment to return";
            self.connect(Kind::Daemon).await.map_err(|_| unavailable(gone))?;
        }
        Ok(())
    }

    /// As [`Servers::choose`], but never the daemon, which cannot be given a thread's variables.
    pub async fn choose_for_environment(&self, thread: &str) -> Result<Server, Obstacle> {
        if self.options.url.is_some() { self.choose(thread).await } else { self.private().await }
    }

    /// Uses the last connection to that server, if it is still open.
    async fn connect(&self, kind: Kind) -> Result<Server, Obstacle> {
        let mut last = self.connections[kind as usize].lock().await;
        let open = last.clone().filter(|connection| connection.is_open());
        let connection = match (open, kind, &self.options.url) {
            (Some(connection), ..) => connection,
            (None, Kind::Private, _) => Arc::new(self.start_private().await?),
            (None, Kind::Configured, Some(url)) => Arc::new(self.dial(url).await?),
            (None, ..) => Arc::new(dial_unix(&self.options.daemon_socket()).await?),
        };
        *last = Some(connection.clone());
        Ok(Server { kind, address: self.address(kind), connection })
    }

    fn address(&self, kind: Kind) -> String {
        match (kind, self.options.url.as_deref()) {
            (Kind::Private, _) => format!("unix://{}", self.private.dir().join(SOCKET).display()),
            (Kind::Configured, Some(url)) if url != "unix://" => url.into(),
            (Kind::Configured | Kind::Daemon, _) => {
                format!("unix://{}", self.options.daemon_socket().display())
            }
        }
    }

    async fn private(&self) -> Result<Server, Obstacle> {
        self.connect(Kind::Private).await
    }

    async fn start_private(&self) -> Result<Connection, Obstacle> {
        retire_unreachable(&self.private).await?;
        let contact =
            self.private.ensure(&self.needs, |it| self.launch(it)).await.map_err(|error| {
                let program = self.options.program.display();
                unavailable(format!(
                    "cannot start `{program}`: {error}. Install Codex, name it in \
                 RELAY_CODEX_PROGRAM, or set RELAY_CODEX_URL to a running `codex app-server`"
                ))
            })?;
        let deadline = Instant::now() + TIME_TO_START;
        loop {
            if let Ok(connection) = self.dial(&contact.address).await {
                connection.fail_tool_calls();
                return Ok(connection);
            }
            if Instant::now() > deadline || !matches!(self.private.running(), Ok(Some(_))) {
                let log = self.private.log();
                return Err(unavailable(format!("Codex did not start; see {}", log.display())));
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    fn launch(&self, environment: &Environment) -> io::Result<(Command, Contact)> {
        let link = self.private.dir().join(SOCKET);
        // The last server's link would make this one look unreachable while it starts.
        std::fs::remove_file(&link).ok();
        let address = format!("unix://{}", link.display());
        let mut command = environment.command(&self.options.program)?;
        command.args(["app-server", "--listen", &address]);
        // By default an unsubscribed thread stays locked against its owner for a minute or more.
        command.args(["-c", "thread_unload_delay_secs=0"]);
        // Its folder must not lend a project's configuration to the threads of other projects.
        command.current_dir(self.private.dir());
        command.envs(self.options.home.iter().map(|home| ("CODEX_HOME", home)));
        Ok((command, Contact { address, secret: None }))
    }

    async fn dial(&self, url: &str) -> Result<Connection, Obstacle> {
        match url.strip_prefix("unix://") {
            Some("") => dial_unix(&self.options.daemon_socket()).await,
            Some(path) => dial_unix(Path::new(path)).await,
            None => dial_tcp(url, self.options.token.as_deref()).await,
        }
    }
}

/// Codex keeps its socket in the temporary folder, where a cleaner may remove it. That server
/// can never be reached again, so it is told to finish its turns and leave.
async fn retire_unreachable(server: &PrivateServer) -> Result<(), Obstacle> {
    let link = server.dir().join(SOCKET);
    if !link.is_symlink() || link.exists() {
        return Ok(());
    }
    let deadline = Instant::now() + TIME_TO_LEAVE;
    server.hang_up().map_err(|error| unavailable(format!("cannot end Codex: {error}")))?;
    while matches!(server.running(), Ok(Some(_))) {
        if Instant::now() > deadline {
            let why = "the socket of Relay's private Codex server was deleted. A new server \
                       takes its place once the turns that it runs have ended";
            return Err(unavailable(why));
        }
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

/// Connects to the private server if it is running, and starts none.
pub async fn join_private(server: &PrivateServer) -> Result<Option<Connection>, Obstacle> {
    retire_unreachable(server).await?;
    let is_starting =
        || server.started().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < TIME_TO_CONNECT));
    while let Ok(Some(contact)) = server.running() {
        match dial_unix(Path::new(contact.address.trim_start_matches("unix://"))).await {
            Ok(connection) => return Ok(Some(connection)),
            Err(_) if is_starting() => sleep(Duration::from_millis(20)).await,
            Err(_) => return Err(unavailable("nothing answers at its socket")),
        }
    }
    Ok(None)
}

async fn dial_unix(path: &Path) -> Result<Connection, Obstacle> {
    let connect = async {
        // Codex makes the path a link to a short one, since a socket's path has about 100 bytes.
        let stream = UnixStream::connect(path.canonicalize()?).await?;
        client_async_with_config("ws://localhost/", stream, Some(limits())).await
    };
    let (socket, _) = in_time(connect).await.map_err(|error| unreachable(path.display(), error))?;
    Ok(Connection::open(socket, Link::Unix).await?)
}

async fn dial_tcp(url: &str, token: Option<&str>) -> Result<Connection, Obstacle> {
    let connect = async {
        let mut request = url.into_client_request()?;
        if let Some(token) = token {
            let bearer = HeaderValue::from_str(&format!("Bearer {token}"))?;
            request.headers_mut().insert(AUTHORIZATION, bearer);
        }
        connect_async_with_config(request, Some(limits()), true).await
    };
    let (socket, _) = in_time(connect).await.map_err(|error| match error {
        tungstenite::Error::Http(answer) if answer.status() == StatusCode::UNAUTHORIZED => {
            let fix = "Codex refused the connection; set RELAY_CODEX_TOKEN to the server's token";
            Obstacle::new(Code::Denied, fix)
        }
        error => unreachable("RELAY_CODEX_URL", error),
    })?;
    Ok(Connection::open(socket, Link::Tcp).await?)
}

async fn in_time<T>(
    connect: impl Future<Output = tungstenite::Result<T>>,
) -> tungstenite::Result<T> {
    timeout(TIME_TO_CONNECT, connect).await.map_err(io::Error::from)?
}

fn limits() -> WebSocketConfig {
    let largest = Some(LARGEST_FRAME);
    WebSocketConfig::default().max_frame_size(largest).max_message_size(largest)
}

fn unreachable(place: impl std::fmt::Display, error: tungstenite::Error) -> Obstacle {
    unavailable(format!(
        "cannot reach Codex at {place}: {error}. Start `codex app-server --listen` there, or \
         unset RELAY_CODEX_URL"
    ))
}
