//! The real PostgreSQL server, on a scratch folder and a free loopback port.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        OnceLock,
        atomic::{AtomicU8, AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, anyhow, ensure};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/bin/postgres");
/// Waits for its input to close, which happens however the test's process ends.
const JANITOR: &str = r#"read -r _; "$1/pg_ctl" stop -D data -m immediate; rm -rf "$2""#;

/// Stopped and removed when it is dropped, or when this process ends.
pub struct Server {
    programs: PathBuf,
    folder: PathBuf,
    /// The user and group to run as, since PostgreSQL refuses to run as root.
    account: Option<(u32, u32)>,
    address: SocketAddr,
    databases: AtomicU32,
    janitor: Option<Child>,
}

/// An empty database on a [`Server`].
#[derive(Clone, Debug)]
pub struct Database {
    pub url: String,
}

/// The folder of PostgreSQL's programs.
pub fn programs() -> Result<PathBuf> {
    let program = fs::canonicalize(PROGRAM).context("run `cargo xtask install postgres`")?;
    Ok(program.parent().context("postgres is in no folder")?.to_owned())
}

impl Server {
    /// With PostgreSQL's defaults, but for the lines of `postgresql.conf` in `settings`.
    pub fn start(settings: &[&str]) -> Result<Self> {
        let server = Self::prepare(settings)?;
        server.resume()?;
        Ok(server)
    }

    /// One for the whole test program. It does not sync, as no test cuts the power.
    pub fn shared() -> Result<&'static Self> {
        static SHARED: OnceLock<Result<Server>> = OnceLock::new();
        let started = SHARED.get_or_init(|| Self::start(&["fsync = off", "max_connections = 400"]));
        started.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// Makes the folder, and leaves the start to [`Server::resume`].
    pub fn prepare(settings: &[&str]) -> Result<Self> {
        // Its own loopback address, so that nothing takes the port between a crash and a restart.
        let ip = own_loopback();
        let address = TcpListener::bind((ip, 0))?.local_addr()?;
        let (programs, account) = (programs()?, account()?);
        let folder = tempfile::Builder::new().prefix("relay-postgres-").tempdir()?.keep();
        let databases = AtomicU32::new(0);
        let mut server = Self { programs, folder, account, address, databases, janitor: None };
        server.hand_over(&server.folder)?;
        let mut janitor = server.command("/bin/sh".as_ref());
        janitor.args(["-c", JANITOR, "janitor"]).args([&server.programs, &server.folder]);
        janitor.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        server.janitor = Some(janitor.spawn()?);

        let plain = ["-Ddata", "-Atrust", "-Upostgres", "-EUTF8", "--no-locale", "--no-sync"];
        server.run("initdb", &plain)?;
        let place = format!("listen_addresses = '{ip}'\nport = {}", address.port());
        let lines = [&[&place, "unix_socket_directories = ''"], settings].concat().join("\n");
        server.write("postgresql.auto.conf", &lines)?;
        Ok(server)
    }

    /// Puts a file into the data folder, such as `server.key` or `pg_hba.conf`.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.folder.join("data").join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        self.hand_over(&path)
    }

    /// Starts it, and returns once it takes connections.
    pub fn resume(&self) -> Result<()> {
        let started = self.run("pg_ctl", &["start", "-Ddata", "-llog", "--timeout=120"]);
        started.with_context(|| fs::read_to_string(self.folder.join("log")).unwrap_or_default())
    }

    /// Ends it with no checkpoint and no word to its clients, so that the next start recovers.
    pub fn crash(&self) -> Result<()> {
        self.run("pg_ctl", &["stop", "-Ddata", "-mimmediate"])
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn database(&self) -> Result<Database> {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.administration().sql(&format!("CREATE DATABASE {name}"))?;
        Ok(self.named(&name))
    }

    /// The database `postgres`, from which to look at the others.
    pub fn administration(&self) -> Database {
        self.named("postgres")
    }

    fn named(&self, name: &str) -> Database {
        Database { url: format!("postgres://postgres@{}/{name}", self.address) }
    }

    fn hand_over(&self, path: &Path) -> Result<()> {
        let (user, group) = self.account.unzip();
        Ok(chown(path, user, group)?)
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        output(self.command(&self.programs.join(program)).args(args)).map(drop)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir(&self.folder);
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.janitor.as_mut().map(Child::wait);
    }
}

impl Database {
    /// Runs statements as one transaction, and returns the last one's rows, with `|` between columns.
    pub fn sql(&self, statements: &str) -> Result<String> {
        let mut psql = Command::new(programs()?.join("psql"));
        psql.env_clear().args(["-XAtqw", "-vSHOW_ALL_RESULTS=off", "-c", statements, &self.url]);
        output(&mut psql)
    }
}

fn account() -> Result<Option<(u32, u32)>> {
    let id = |args: &[&str]| anyhow::Ok(output(Command::new("id").args(args))?.parse::<u32>()?);
    if id(&["-u"])? != 0 {
        return Ok(None);
    }
    Ok(Some((id(&["-u", "postgres"])?, id(&["-g", "postgres"])?)))
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// A loopback address that no other running test has.
///
/// macOS has only those that were added by hand, so there the tests take turns among 127.1.N.1.
pub fn own_loopback() -> Ipv4Addr {
    static NEXT: AtomicU8 = AtomicU8::new(0);
    if cfg!(target_os = "linux") {
        Ipv4Addr::new(127, fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255))
    } else {
        Ipv4Addr::new(127, 1, NEXT.fetch_add(1, Ordering::Relaxed), 1)
    }
}
