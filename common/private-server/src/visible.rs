//! What the commands of a turn can see, and so what has to be redacted from a worker's words.
//! No value is written down for this: each is read again from where it is.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::{PrivateServer, SERVERS, login};

/// One path a line.
const ENV_FILES: &str = "env-files.txt";

/// The variables of every private server that is running.
pub fn visible_variables(home: &Path) -> io::Result<Vec<(String, OsString)>> {
    let mut variables = Vec::new();
    for server in PrivateServer::all(home) {
        let Some(pid) = server.live_record()?.and_then(|record| record.pid) else { continue };
        variables.extend(variables_of(pid));
    }
    Ok(variables)
}

/// The variables of a host's server, which its commands inherit.
pub fn variables_of(pid: u32) -> Vec<(String, OsString)> {
    // If the login shell fails now, it gave the server nothing either.
    shown_variables(pid)
        .unwrap_or_else(|| login::variables().unwrap_or_default().into_iter().collect())
}

/// The variables that a process was started with, unless the system hides them.
pub fn shown_variables(pid: u32) -> Option<Vec<(String, OsString)>> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(pid));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    let all = system.process(pid)?.environ().iter();
    let all: Vec<_> = all.filter_map(|pair| login::variable(pair.as_encoded_bytes())).collect();
    Some(all).filter(|all| !all.is_empty())
}

/// Every environment file that a turn has been given.
pub fn env_files(home: &Path) -> io::Result<BTreeSet<PathBuf>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match fs::read_to_string(home.join(SERVERS).join(ENV_FILES)) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(BTreeSet::new()),
        list => Ok(list?.lines().map(PathBuf::from).collect()),
    }
}

/// To be called before a turn is given `file`.
pub fn note_env_file(home: &Path, file: &Path) -> io::Result<()> {
    if env_files(home)?.contains(file) {
        return Ok(());
    }
    let folder = home.join(SERVERS);
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let mut list = File::options().create(true).append(true).open(folder.join(ENV_FILES))?;
    list.write_all(format!("{}\n", file.display()).as_bytes())
}
