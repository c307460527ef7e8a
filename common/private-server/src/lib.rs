//! A host's server that Relay starts for itself when the user runs none.
//!
//! It must outlive a crash of the carrier, or the running turn would die with it, so what is known
//! about it lives in `servers/<name>/` under Relay's home. The server's standard input is the file
//! `alive`, locked: the lock lasts exactly as long as the server does, which tells a live server
//! from a stale record without trusting a process id that may have been reused.

mod environment;
mod login;
mod orphans;
mod stopping;
mod version;
mod visible;

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    future::ready,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, SystemTime},
};

pub use environment::{AWS_LOGIN, Environment, Needs, Origin, PrivateSettings};
pub use login::{IN_NEW_SESSION, Variables};
pub use orphans::end_with_home;
use relay_base::{if_found, is_gone, lock};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};
pub use stopping::{Interrupted, Stopping};
use tokio::{
    process::{Child, Command},
    task::spawn_blocking,
    time,
};
pub use version::program_version;
pub use visible::{env_files, note_env_file, shown_variables, variables_of, visible_variables};

const SERVERS: &str = "servers";
const ALIVE: &str = "alive";
const FORMAT: u32 = 1;

/// How long a server is given to obey each signal.
const TIME_TO_END: Duration = Duration::from_secs(5);

/// How to reach a private server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contact {
    pub address: String,
    /// The password that it was started with, if any.
    pub secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    #[serde(flatten)]
    contact: Contact,
    /// Also its process group. Absent only for the moment in which it is being started.
    pid: Option<u32>,
    /// The first release recorded none.
    origin: Option<Origin>,
}

impl Record {
    fn group(&self) -> Option<Pid> {
        Pid::from_raw(self.pid?.try_into().ok()?)
    }
}

/// The folder of one private server, running or not.
pub struct PrivateServer {
    dir: PathBuf,
    /// The `alive` file of the server that was last found running.
    last_alive: std::sync::Mutex<Option<File>>,
}

/// A process whose files are all written, so that starting it waits for no disk.
pub struct Prepared<'a> {
    server: &'a PrivateServer,
    command: Command,
    record: Record,
    _guard: File,
}

impl Prepared<'_> {
    pub fn start(&mut self) -> io::Result<Child> {
        let alive = File::open(self.server.dir.join(ALIVE))?;
        alive.lock()?;
        let child = self.command.stdin(alive).spawn();
        // Our copy of the file would keep the lock after the process has ended.
        self.command.stdin(Stdio::null());
        let child = child?;
        self.record.pid = child.id();
        self.server.write(&self.record).map(|()| child)
    }
}

impl PrivateServer {
    pub fn new(home: &Path, name: &str) -> Self {
        Self::at(home.join(SERVERS).join(name))
    }

    fn at(dir: PathBuf) -> Self {
        Self { dir, last_alive: Default::default() }
    }

    pub fn all(home: &Path) -> impl Iterator<Item = Self> {
        let folders = fs::read_dir(home.join(SERVERS)).into_iter().flatten().flatten();
        folders.map(|folder| Self::at(folder.path())).filter(|server| server.dir.is_dir())
    }

    /// A folder that only the user can enter. It exists once the server has been started.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn create_dir(&self) -> io::Result<()> {
        // Never the home itself, which may just have been deleted.
        for folder in [&self.dir.with_file_name(""), &self.dir] {
            DirBuilder::new()
                .mode(0o700)
                .create(folder)
                .or_else(|cause| folder.is_dir().then_some(()).ok_or(cause))?;
        }
        Ok(())
    }

    /// Where the server's own output goes.
    pub fn log(&self) -> PathBuf {
        self.dir.join("log")
    }

    /// How to reach the server if it is running. It may not be listening yet.
    pub fn running(&self) -> io::Result<Option<Contact>> {
        Ok(self.live_record()?.map(|record| record.contact))
    }

    /// Where the running server's environment came from.
    pub fn origin(&self) -> Option<Origin> {
        self.live_record().ok()??.origin
    }

    /// When the server was last started.
    pub fn started(&self) -> io::Result<SystemTime> {
        self.record_path().metadata()?.modified()
    }

    /// Starts the server as `launch` says, unless it is running. It may not be listening yet.
    pub async fn ensure(
        &self,
        needs: &Needs,
        launch: impl FnOnce(&Environment) -> io::Result<(Command, Contact)>,
    ) -> io::Result<Contact> {
        self.ensure_with(needs, |environment| ready(launch(&environment))).await
    }

    /// As [`PrivateServer::ensure`], for a `launch` that has to wait, or has errors of its own.
    pub async fn ensure_with<
        E: From<io::Error>,
        F: Future<Output = Result<(Command, Contact), E>>,
    >(
        &self,
        needs: &Needs,
        launch: impl FnOnce(Environment) -> F,
    ) -> Result<Contact, E> {
        self.check_not_deleted()?;
        let guard = self.guard().await?;
        if let Some(contact) = self.running()? {
            self.remember()?;
            return Ok(contact);
        }
        self.check_not_deleted()?;
        let environment = Environment::of(needs).await?;
        let origin = environment.origin.clone();
        let (command, contact) = launch(environment).await?;
        let mut prepared = self.prepare(guard, origin, command, contact.clone(), b"")?;
        let mut child = prepared.start()?;
        tokio::spawn(async move { child.wait().await });
        self.remember()?;
        Ok(contact)
    }

    /// Readies a process that does one piece of work and ends by itself. It reads `input` from its
    /// standard input, which stays on the disk until [`PrivateServer::erase_input_and_log`].
    pub async fn prepare_run(
        &self,
        environment: &Environment,
        command: Command,
        contact: Contact,
        input: &[u8],
    ) -> io::Result<Prepared<'_>> {
        let guard = self.guard().await?;
        if self.is_alive()? {
            return Err(io::Error::other("the last one is still running"));
        }
        self.prepare(guard, environment.origin.clone(), command, contact, input)
    }

    pub fn erase_input_and_log(&self) -> io::Result<()> {
        if_found(File::options().write(true).truncate(true).open(self.dir.join(ALIVE)))?;
        if_found(fs::remove_file(self.log())).map(drop)
    }

    /// The process group of the server, if it is running.
    pub fn group(&self) -> Option<Pid> {
        self.live_record().ok()??.group()
    }

    fn prepare(
        &self,
        guard: File,
        origin: Origin,
        mut command: Command,
        contact: Contact,
        input: &[u8],
    ) -> io::Result<Prepared<'_>> {
        let record = Record { format: FORMAT, contact, pid: None, origin: Some(origin) };
        self.write(&record)?;
        create_private(&self.dir.join(ALIVE))?.write_all(input)?;
        let log = create_private(&self.log())?;
        // In a group of its own, the Ctrl-C that stops Relay does not reach it.
        command.process_group(0).stdout(log.try_clone()?).stderr(log);
        Ok(Prepared { server: self, command, record, _guard: guard })
    }

    fn remember(&self) -> io::Result<()> {
        let alive = File::open(self.dir.join(ALIVE))?;
        *lock(&self.last_alive) = Some(alive);
        Ok(())
    }

    /// A server whose files are gone only looks as if it had ended. Its home is being deleted, and
    /// nothing would ever end a new one.
    fn check_not_deleted(&self) -> io::Result<()> {
        match &*lock(&self.last_alive) {
            Some(alive) if is_gone(alive, &self.dir.join(ALIVE)) && is_locked(alive)? => {
                Err(io::Error::other("its files in Relay's home were deleted, and it still runs"))
            }
            _ => Ok(()),
        }
    }

    /// Sends SIGHUP to the server alone, if it is running. Codex then ends once its turns have.
    pub fn hang_up(&self) -> io::Result<()> {
        let pid = self.live_record()?.and_then(|record| record.group());
        pid.map_or(Ok(()), |pid| Ok(rustix::process::kill_process(pid, Signal::HUP)?))
    }

    /// Ends the server and any turn that it runs, and says whether one was running.
    pub async fn end(&self) -> io::Result<bool> {
        if !self.dir.exists() {
            return Ok(false);
        }
        let _guard = self.guard().await?;
        let Some(record) = self.live_record()? else { return Ok(false) };
        let group = record.group();
        let group = group.ok_or_else(|| io::Error::other("its process id was never recorded"))?;
        for signal in [Signal::TERM, Signal::KILL] {
            // It may have just ended by itself; only the lock tells whether it has.
            kill_process_group(group, signal).ok();
            let deadline = time::Instant::now() + TIME_TO_END;
            while time::Instant::now() < deadline {
                if !self.is_alive()? {
                    return fs::remove_file(self.record_path()).map(|()| true);
                }
                time::sleep(Duration::from_millis(20)).await;
            }
        }
        Err(io::Error::other(format!("process {} does not end", group.as_raw_nonzero())))
    }

    /// Keeps everyone else from starting or ending the server until it is dropped.
    async fn guard(&self) -> io::Result<File> {
        self.create_dir()?;
        let guard = File::create(self.dir.join("guard"))?;
        spawn_blocking(|| guard.lock().map(|()| guard)).await?
    }

    pub fn is_alive(&self) -> io::Result<bool> {
        if_found(File::open(self.dir.join(ALIVE)))?.as_ref().map_or(Ok(false), is_locked)
    }

    fn live_record(&self) -> io::Result<Option<Record>> {
        if !self.is_alive()? {
            return Ok(None);
        }
        let record: Record = serde_json::from_slice(&fs::read(self.record_path())?)?;
        if record.format > FORMAT {
            return Err(io::Error::other("a newer Relay started it"));
        }
        Ok(Some(record))
    }

    fn write(&self, record: &Record) -> io::Result<()> {
        relay_base::replace_file(&self.record_path(), serde_json::to_vec(record)?)
    }

    /// Holds its [`Contact`], as JSON.
    fn record_path(&self) -> PathBuf {
        self.dir.join("server.json")
    }
}

/// Whether one of this user's processes has that id.
pub fn is_running(pid: u32) -> bool {
    let pid = pid.try_into().ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Whether someone else holds the file's exclusive lock.
fn is_locked(file: &File) -> io::Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => file.unlock().map(|()| false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use relay_base::{Home, Settings};

    use super::*;

    fn sleeper(address: &str) -> io::Result<(Command, Contact)> {
        let mut command = Command::new("sleep");
        command.arg("60");
        Ok((command, Contact { address: address.into(), secret: None }))
    }

    #[tokio::test]
    async fn a_running_server_is_found_again_and_ended() {
        let home = tempfile::tempdir().unwrap();
        let place = || PrivateServer::new(home.path(), "sleeper");
        let needs = Needs::new(&Settings::new(Home::at(home.path())), |_| Vec::new());
        place().ensure(&needs, |_| sleeper("first")).await.unwrap();
        assert_eq!(place().ensure(&needs, |_| sleeper("second")).await.unwrap().address, "first");

        assert!(place().end().await.unwrap());
        assert!(place().running().unwrap().is_none());
        assert!(!place().end().await.unwrap());
    }

    #[tokio::test]
    async fn no_server_is_started_in_a_home_that_is_being_deleted() {
        let home = tempfile::tempdir().unwrap();
        let server = PrivateServer::new(home.path(), "sleeper");
        let needs = Needs::new(&Settings::new(Home::at(home.path())), |_| Vec::new());
        server.ensure(&needs, |_| sleeper("first")).await.unwrap();
        let group = server.live_record().unwrap().unwrap().group().unwrap();

        fs::remove_dir_all(home.path().join(SERVERS)).unwrap();
        let beside_it = server.ensure(&needs, |_| sleeper("second")).await;
        kill_process_group(group, Signal::KILL).unwrap();
        assert!(beside_it.is_err());
        fs::remove_dir(home.path()).unwrap();
        let other = PrivateServer::new(home.path(), "other");
        assert!(other.ensure(&needs, |_| sleeper("third")).await.is_err());
        assert!(!home.path().exists());
    }

    #[tokio::test]
    async fn a_stale_record_never_gets_its_process_id_signalled() {
        let home = tempfile::tempdir().unwrap();
        let server = PrivateServer::new(home.path(), "gone");
        let (mut command, contact) = sleeper("stale").unwrap();
        let mut bystander = command.process_group(0).kill_on_drop(true).spawn().unwrap();
        drop(server.guard().await.unwrap());
        server
            .write(&Record { format: FORMAT, contact, pid: bystander.id(), origin: None })
            .unwrap();
        File::create(server.dir.join(ALIVE)).unwrap();

        assert!(!server.end().await.unwrap());
        assert!(bystander.try_wait().unwrap().is_none());
    }
}
