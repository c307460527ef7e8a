//! The variables that a new terminal of the user's would have.

use std::{
    env,
    ffi::OsString,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStringExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use relay_base::program;
use rustix::process::{Pid, Signal, kill_process_group};

pub type Variables = std::collections::BTreeMap<String, std::ffi::OsString>;

/// What the system tells a login shell: who the user is, and where their files are.
pub(crate) const SESSION: &str = "HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TZ TMPDIR ZDOTDIR \
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR \
    DBUS_SESSION_BUS_ADDRESS";

/// The hidden command of `relay` that runs its arguments in a new session. An interactive shell
/// would otherwise take over our terminal.
pub const IN_NEW_SESSION: &str = "in-new-session";

/// These describe the shell that was asked, and not the user.
const OF_THAT_SHELL: [&str; 6] = ["PWD", "OLDPWD", "SHLVL", "TERM", "PS1", "_"];

/// Start-up files may print anything, and may leave behind a process that keeps the pipe open, so
/// both ends of the list are marked. Every common shell reads this line alike.
const PRINT: &str =
    "/usr/bin/env -0 -i RELAY_BEGIN=1; /usr/bin/env -0; /usr/bin/env -0 -i RELAY_END=1";

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_BYTES: u64 = 4 << 20;

pub(crate) fn shell() -> PathBuf {
    env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh".into()).into()
}

/// What there is before any start-up file has run.
pub(crate) fn first_variables() -> Variables {
    let session = SESSION.split_whitespace();
    let session = session.filter_map(|name| Some((name.to_owned(), env::var_os(name)?)));
    session.chain([("PATH".to_owned(), "/usr/local/bin:/usr/bin:/bin".into())]).collect()
}

/// Most people set their keys and their `PATH` in a file that only an interactive shell reads. That
/// file may also start something that needs a terminal, and then the profile alone has to do.
pub(crate) fn variables() -> io::Result<Variables> {
    ask(&["-l", "-i"]).or_else(|_| ask(&["-l"]))
}

fn ask(flags: &[&str]) -> io::Result<Variables> {
    let mut command = Command::new(program::own());
    command.arg(IN_NEW_SESSION).arg(shell()).args(flags).args(["-c", PRINT]);
    command.env_clear().envs(first_variables()).env("TERM", "dumb").current_dir("/");
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(read(stdout)).ok());
    let answer = receiver.recv_timeout(PATIENCE);
    if answer.is_err() {
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
    }
    child.kill()?;
    child.wait()?;
    answer
        .map_err(|_| io::Error::other(format!("it did not finish within {PATIENCE:?}")))?
        .ok_or_else(|| io::Error::other("it ended before it had run a command"))
}

fn read(output: impl Read) -> Option<Variables> {
    let entries = BufReader::new(output.take(MOST_BYTES)).split(0).map_while(Result::ok);
    let mut variables = Variables::new();
    for entry in entries.skip_while(|entry| !entry.ends_with(b"RELAY_BEGIN=1")).skip(1) {
        if entry == b"RELAY_END=1" {
            variables.retain(|name, _| !OF_THAT_SHELL.contains(&name.as_str()));
            return Some(variables);
        }
        variables.extend(variable(&entry));
    }
    None
}

/// Splits `NAME=value`.
pub(crate) fn variable(entry: &[u8]) -> Option<(String, OsString)> {
    let at = entry.iter().position(|&byte| byte == b'=')?;
    let name = str::from_utf8(&entry[..at]).ok()?;
    Some((name.to_owned(), OsString::from_vec(entry[at + 1..].to_vec())))
}
