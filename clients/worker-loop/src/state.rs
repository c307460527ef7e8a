//! What a loop remembers of one advisor conversation, and where.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use relay_cli::{Failure, Outcome};
use relay_service::Home;
use serde::{Deserialize, Serialize};

use crate::{advisor::Advisor, bad_setting, file_name, instruction::Consumed};

const FORMAT: u32 = 1;
const LOOPS: &str = "loops";
const STATE: &str = "state.json";
const DOTENV: &str = "dotenv.json";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// No round is open.
    #[default]
    Listening,
    /// The instruction is consumed.
    Working,
    /// The handover is redacted and kept.
    Posting,
}

/// Each change is saved before anything that follows from it is done.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// Sets this loop's exchanges apart from those of any other.
    pub id: String,
    pub advisor: String,
    pub conversation: String,
    pub dir: String,
    pub session: Option<String>,
    /// The open round, or else the last one. It counts on from run to run.
    pub round: u32,
    pub step: Step,
    /// The coordinator has confirmed this step's exchange.
    pub frozen: bool,
    /// How many posts of this round's handover have ended as `not_sent`.
    pub unsent_posts: u32,
    pub consumed: Option<Consumed>,
    /// The message that a new reply has to follow.
    pub after: Option<String>,
    /// What counts towards the cap.
    pub rounds_in_run: u32,
    /// Why the last run ended. A run that is going on, or crashed, has no reason.
    pub stopped: Option<String>,
}

impl State {
    pub fn begin_run(&mut self, advisor: &Advisor, dir: String, from_newest: bool) -> Outcome {
        if self.id.is_empty() {
            self.id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
            (self.format, self.conversation) = (FORMAT, advisor.conversation.clone());
        }
        if self.dir != dir {
            if self.step == Step::Working {
                let detail =
                    format!("round {} is still being worked on in {}", self.round, self.dir);
                let remedy = "Finish it there first, with that --dir and --max-rounds 1.";
                return Err(Failure::new("round_open", detail, remedy));
            }
            // A session cannot leave its folder.
            (self.dir, self.session) = (dir, None);
        }
        // Starting a crashed loop again must not be a way round the cap.
        if self.stopped.take().is_some() {
            self.rounds_in_run = 0;
        }
        if from_newest {
            self.after = None;
        }
        self.advisor.clone_from(&advisor.name);
        Ok(())
    }

    pub fn enter(&mut self, step: Step) {
        (self.step, self.frozen, self.unsent_posts) = (step, false, 0);
    }

    /// The exchange of the present step.
    pub fn exchange_id(&self) -> Option<String> {
        let Self { id, round, .. } = self;
        match self.step {
            Step::Listening => None,
            Step::Working => Some(format!("loop:{id}:{round}:work")),
            Step::Posting => Some(format!("loop:{id}:{round}:post:{}", self.unsent_posts + 1)),
        }
    }
}

/// The two texts of a round. Each is written before the state that refers to it.
#[derive(Clone, Copy)]
pub enum Text {
    Instruction,
    Handover,
}

/// One conversation's folder under `loops/` in the home.
pub struct Folder(PathBuf);

impl Folder {
    pub fn of(home: &Home, conversation: &str) -> Outcome<Self> {
        let loops = home.create().map_err(bad_setting)?.join(LOOPS);
        let path = loops.join(file_name(conversation));
        let made = fs::create_dir_all(&path).and_then(|()| sync(&loops)).and(sync(home.path()));
        made.map_err(|cause| Failure::unwritable(&path, &cause))?;
        Ok(Self(path))
    }

    pub fn all(home: &Home) -> Outcome<Vec<Self>> {
        let loops = home.path().join(LOOPS);
        match fs::read_dir(&loops).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => {
                let paths = entries.iter().map(fs::DirEntry::path);
                Ok(paths.filter(|path| path.is_dir()).map(Self).collect())
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(Failure::unreadable(&loops, &cause)),
        }
    }

    /// A damaged state is an error: to start afresh could run an instruction again.
    pub fn load(&self) -> Outcome<Option<State>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.0.join(STATE);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| Failure::unreadable(&path, &cause))?,
        };
        if serde_json::from_slice(&bytes).is_ok_and(|Versioned { format }| format > FORMAT) {
            let detail = format!("{} was written by a newer Relay", path.display());
            return Err(Failure::new("newer_format", detail, "Upgrade Relay."));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(|cause| {
            let detail = format!("{} is damaged: {cause}", path.display());
            let remedy = "`relay list` shows what was sent. Once you delete the file, the loop \
                          runs the advisor's newest reply, even if it has done so before.";
            Failure::new("state_damaged", detail, remedy)
        })
    }

    pub fn save(&self, state: &State) -> Outcome {
        self.replace(&self.0.join(STATE), |file| file.write_all(&serde_json::to_vec_pretty(state)?))
    }

    pub fn path(&self, text: Text) -> PathBuf {
        self.0.join(match text {
            Text::Instruction => "instruction.md",
            Text::Handover => "handover.md",
        })
    }

    pub fn keep(&self, text: Text, words: &str) -> Outcome {
        self.replace(&self.path(text), |file| file.write_all(words.as_bytes()))
    }

    pub fn kept(&self, text: Text) -> Outcome<String> {
        let path = self.path(text);
        fs::read_to_string(&path).map_err(|cause| Failure::unreadable(&path, &cause))
    }

    /// Adds `present` to the texts of all the `.env` files seen so far, and returns those.
    pub fn remember_dotenv(&self, present: Vec<String>) -> Outcome<BTreeSet<String>> {
        let path = self.0.join(DOTENV);
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let mut texts: BTreeSet<String> = match read {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => BTreeSet::new(),
            read => read.map_err(|cause| Failure::unreadable(&path, &cause))?,
        };
        if present.iter().any(|text| !texts.contains(text)) {
            texts.extend(present);
            self.replace(&path, |file| file.write_all(&serde_json::to_vec(&texts)?))?;
        }
        Ok(texts)
    }

    /// Whole or not at all, private, and on disk when it returns.
    fn replace(&self, path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Outcome {
        let draft = path.with_extension("new");
        let created =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft);
        let replaced = created.and_then(|mut file| {
            write(&mut file)?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            sync(&self.0)
        });
        replaced.map_err(|cause| Failure::unwritable(path, &cause))
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_newer_state_is_refused_and_not_taken_for_none() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::of(&Home::at(home.path()), "test:../a").unwrap();
        assert!(folder.load().unwrap().is_none());
        folder.save(&State { round: 7, ..State::default() }).unwrap();
        assert_eq!(folder.load().unwrap().unwrap().round, 7);

        for (json, reason) in [
            ("", "state_damaged"),
            (r#"{"format": 1}"#, "state_damaged"),
            (r#"{"format": 2}"#, "newer_format"),
        ] {
            fs::write(folder.0.join(STATE), json).unwrap();
            assert_eq!(folder.load().unwrap_err().reason, reason);
        }
    }
}
