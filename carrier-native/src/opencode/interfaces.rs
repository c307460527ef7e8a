//! Finding a terminal interface that a person has open on a session's project.
//!
//! A plain `opencode` of version 1, and `opencode --standalone` of version 2, run a server of their
//! own that nobody else can reach. If a turn runs on another server meanwhile, both can take up the
//! person's next message, and its commands run twice. An interface leaves no lock or record of what
//! it shows, so the process list is the only sign.

use std::{
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
};

use relay_opencode::{Api, wire::Session};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::task::spawn_blocking;

/// What OpenCode's installers call the program itself.
const PROGRAMS: [&str; 5] =
    ["opencode", "opencode.exe", "opencode2", ".opencode", ".opencode-wrapped"];

/// Any other first word is a folder in which to open the interface. `pr` starts it as a child.
const COMMANDS: &str = "acp agent api attach auth completion db debug export github import mcp \
                        models pair plug plugin pr providers reload run serve service session \
                        stats uninstall update upgrade web";

/// The interface's flags that take no value.
const SWITCHES: &str = "--auto --continue -c --fork --mdns --mini --no-replay --print-logs --pure";

pub struct Interface {
    pub pid: Pid,
    /// `None` if the system does not say. It could then be open anywhere.
    folder: Option<PathBuf>,
    arguments: Arguments,
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (pid, folder) = (
            self.pid,
            self.folder.as_deref().map_or("an unknown folder".into(), Path::to_string_lossy),
        );
        let what =
            if self.is_standalone() { "`opencode --standalone`" } else { "a plain `opencode`" };
        write!(f, "{what} (process {pid}) is open in {folder}, on a server of its own")
    }
}

impl Interface {
    /// In version 2: it runs a server of its own, and not the shared service.
    pub fn is_standalone(&self) -> bool {
        self.arguments.is_standalone
    }

    pub fn was_opened_on(&self, session: &str) -> bool {
        self.arguments.session.as_deref() == Some(session)
    }

    /// Whether it could be showing the session `id` of `directory`.
    pub fn may_show(&self, id: &str, directory: &str) -> bool {
        let directory = Path::new(directory).canonicalize().unwrap_or_else(|_| directory.into());
        self.was_opened_on(id)
            || self.folder.as_ref().is_none_or(|folder| lists(folder, &directory))
    }
}

/// One of version 1 that could be showing `session`. The loop's sessions are nobody's to type in.
pub async fn beside(api: &Api, session: &Session) -> Option<Interface> {
    if session.is_loop_worker() {
        return None;
    }
    let our_port = api.url().port_or_known_default().unwrap_or_default().to_string();
    let mut plain =
        all().await.into_iter().filter(|it| it.arguments.port.as_ref() != Some(&our_port));
    plain.find(|it| it.may_show(&session.id, &session.directory))
}

/// Those that are open, unless they were given a server's address.
pub async fn all() -> Vec<Interface> {
    let interface = |process: &Process| {
        let (arguments, folder) =
            (Arguments::read(process.cmd())?, process.cwd().map(PathBuf::from));
        let is_wanted = arguments.is_interface && !arguments.has_server;
        is_wanted.then(|| Interface { pid: process.pid(), folder, arguments })
    };
    let search = move || {
        let system = opencode_processes()?;
        Some(
            system
                .processes()
                .values()
                .filter(|it| is_opencode(it))
                .filter_map(interface)
                .collect(),
        )
    };
    spawn_blocking(search).await.ok().flatten().unwrap_or_default()
}

/// Every process by name, with the arguments and the folder of OpenCode's alone. `None` on a system
/// whose processes the library cannot list, which Linux and macOS are not.
fn opencode_processes() -> Option<System> {
    let (mut system, names) = (System::new().ok()?, ProcessRefreshKind::nothing().without_tasks());
    let programs = names.with_exe(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, programs);
    let found = system.processes().values().filter(|process| is_opencode(process));
    let found: Vec<_> = found.map(Process::pid).collect();
    let details = names.with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&found), true, details);
    Some(system)
}

fn is_opencode(process: &Process) -> bool {
    // The name alone would also fit a script that starts it, and whose arguments are a shell's.
    let program = process.exe().and_then(Path::file_name);
    program.is_some_and(|program| PROGRAMS.iter().any(|known| program == *known))
}

/// Whether an interface in `folder` offers the sessions of `directory`: those of its repository,
/// or outside of one, those in and below its folder.
fn lists(folder: &Path, directory: &Path) -> bool {
    match directory.ancestors().find(|it| is_repository(it)) {
        Some(root) => folder.ancestors().find(|it| is_repository(it)) == Some(root),
        None => directory.starts_with(folder),
    }
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

#[derive(Debug, Default, PartialEq)]
struct Arguments {
    is_interface: bool,
    is_standalone: bool,
    /// In version 2: it was given a server's address.
    has_server: bool,
    /// With it, the interface's server can be reached, and may be the one that Relay uses.
    port: Option<String>,
    session: Option<String>,
}

impl Arguments {
    /// `None` for a process that has ended.
    fn read(command: &[OsString]) -> Option<Self> {
        let mut words = command.get(1..)?.iter().map(|word| word.to_string_lossy()).peekable();
        let (mut read, mut first_word) = (Self::default(), None);
        while let Some(word) = words.next() {
            let (flag, value) = match word.split_once('=') {
                _ if !word.starts_with('-') => {
                    first_word.get_or_insert(word);
                    continue;
                }
                None if word == "--standalone" => (&*word, None),
                Some((flag, value)) => (flag, Some(value.to_owned())),
                None if SWITCHES.split(' ').any(|switch| switch == word) => continue,
                None => (&*word, words.next_if(|next| !next.starts_with('-')).map(String::from)),
            };
            match flag {
                "--standalone" => read.is_standalone = true,
                "--server" => read.has_server = true,
                "--port" => read.port = value,
                "--session" | "-s" => read.session = value,
                _ => {}
            }
        }
        read.is_interface = first_word.is_none_or(|word| COMMANDS.split(' ').all(|it| it != word));
        Some(read)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read(line: &str) -> Arguments {
        Arguments::read(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_command_is_told_from_a_folder_and_from_a_flags_value() {
        for line in ["oc", "oc ../work", "oc -c", "oc --agent run", "oc --prompt=serve --mini"] {
            assert!(read(line).is_interface, "{line}");
        }
        for line in ["oc serve", "oc --pure attach url", "oc --log-level INFO run hello"] {
            assert!(!read(line).is_interface, "{line}");
        }
        let (port, session) = (Some("4096".into()), Some("ses_1".into()));
        assert_eq!(
            read("oc --port=4096 -s ses_1"),
            Arguments { is_interface: true, port, session, ..Arguments::default() }
        );
        assert!(!read("oc --standalone run hello").is_interface);
        assert!(read("oc --standalone ../work").is_standalone);
    }

    #[test]
    fn an_interface_whose_folder_is_hidden_may_show_any_session() {
        let open = |folder| Interface { pid: Pid::from(1), folder, arguments: read("oc") };
        assert!(open(None).may_show("ses_1", "/work"));
        assert!(!open(Some("/elsewhere".into())).may_show("ses_1", "/work"));
    }

    #[test]
    fn a_project_is_a_repository_or_else_a_folder_with_all_below_it() {
        let home = tempfile::tempdir().unwrap();
        for repository in ["repo", "repo/nested"] {
            fs::create_dir_all(home.path().join(repository).join(".git")).unwrap();
        }
        for (folder, directory, expected) in [
            ("repo/docs", "repo/src", true),
            ("repo/nested", "repo", false),
            ("", "repo", false),
            ("", "notes", true),
            ("notes", "notes-2", false),
            ("repo", "", false),
        ] {
            let listed = lists(&home.path().join(folder), &home.path().join(directory));
            assert_eq!(listed, expected, "{directory:?} from {folder:?}");
        }
    }
}
