//! A loop's files: its state, the last round's texts, and the `.env` files that it has seen.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use relay_kit::{Failure, Outcome, Reason};
use relay_service::{Home, if_found};
use serde::Deserialize;

use crate::{
    echo::Fingerprint,
    file_name,
    state::{FORMAT, State},
};

const LOOPS: &str = "loops";
const STATE: &str = "state.json";
const DOTENV: &str = "dotenv.json";
const PRUNED_HANDOVER: &str = "handover.json";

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
        let loops = home.create()?.join(LOOPS);
        let path = loops.join(file_name(conversation));
        let made = fs::create_dir_all(&path).and_then(|()| sync(&loops)).and(sync(home.path()));
        made.map_err(|cause| Failure::unwritable(&path, &cause))?;
        Ok(Self(path))
    }

    pub fn all(home: &Home) -> Outcome<Vec<Self>> {
        let loops = home.path().join(LOOPS);
        let entries = fs::read_dir(&loops).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = if_found(entries).map_err(|cause| Failure::unreadable(&loops, &cause))?;
        let paths = entries.iter().flatten().map(fs::DirEntry::path);
        Ok(paths.filter(|path| path.is_dir()).map(Self).collect())
    }

    /// A damaged state is an error: to start afresh could run an instruction again.
    pub fn load(&self) -> Outcome<Option<State>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.0.join(STATE);
        let read = if_found(fs::read(&path)).map_err(|cause| Failure::unreadable(&path, &cause))?;
        let Some(bytes) = read else { return Ok(None) };
        if serde_json::from_slice(&bytes).is_ok_and(|Versioned { format }| format > FORMAT) {
            let detail = format!("{} was written by a newer Relay", path.display());
            return Err(Failure::new(Reason::NewerFormat, detail, "Upgrade Relay."));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(|cause| {
            let detail = format!("{} is damaged: {cause}", path.display());
            let remedy = "`relay list` shows what was sent. Once you delete the file, the loop \
                          runs the advisor's newest reply, even if it has done so before.";
            Failure::new(Reason::StateDamaged, detail, remedy)
        })
    }

    pub fn save(&self, state: &State) -> Outcome {
        replace(&self.state_path(), serde_json::to_vec_pretty(state))
    }

    pub fn state_path(&self) -> PathBuf {
        self.0.join(STATE)
    }

    pub fn path(&self, text: Text) -> PathBuf {
        self.0.join(match text {
            Text::Instruction => "instruction.md",
            Text::Handover => "handover.md",
        })
    }

    pub fn keep(&self, text: Text, words: &str) -> Outcome {
        replace(&self.path(text), Ok(words.into()))
    }

    pub fn kept(&self, text: Text) -> Outcome<String> {
        let path = self.path(text);
        fs::read_to_string(&path).map_err(|cause| Failure::unreadable(&path, &cause))
    }

    /// Deletes a text. A handover leaves its fingerprint behind.
    pub fn remove(&self, text: Text) -> Outcome {
        if let Text::Handover = text
            && let Some(fingerprint) = self.last_handover()?
        {
            replace(&self.0.join(PRUNED_HANDOVER), serde_json::to_vec(&fingerprint))?;
        }
        let path = self.path(text);
        fs::remove_file(&path).map_err(|cause| Failure::unwritable(&path, &cause))
    }

    /// The fingerprint of the newest handover, whether its text is still kept or not.
    pub fn last_handover(&self) -> Outcome<Option<Fingerprint>> {
        let path = self.path(Text::Handover);
        let kept = if_found(fs::read(&path)).map_err(|cause| Failure::unreadable(&path, &cause))?;
        if let Some(text) = kept {
            return Ok(Some(Fingerprint::of(&String::from_utf8_lossy(&text))));
        }
        let path = self.0.join(PRUNED_HANDOVER);
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        if_found(read).map_err(|cause| Failure::unreadable(&path, &cause))
    }

    /// Adds `present` to the texts of all the `.env` files seen so far, and returns those.
    pub fn remember_dotenv(&self, present: Vec<String>) -> Outcome<BTreeSet<String>> {
        let path = self.0.join(DOTENV);
        let read = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let read = if_found(read).map_err(|cause| Failure::unreadable(&path, &cause))?;
        let mut texts: BTreeSet<String> = read.unwrap_or_default();
        if present.iter().any(|text| !texts.contains(text)) {
            texts.extend(present);
            replace(&path, serde_json::to_vec(&texts))?;
        }
        Ok(texts)
    }

    /// Removes the copies of texts that a crash has left half written.
    pub fn sweep(&self, is_old: impl Fn(&Path) -> bool) {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path());
        let is_copy = |path: &PathBuf| path.extension().is_none_or(|ending| ending == "new");
        paths.filter(|it| is_copy(it) && is_old(it)).for_each(|it| drop(fs::remove_file(it)));
    }
}

fn replace(path: &Path, bytes: serde_json::Result<Vec<u8>>) -> Outcome {
    let write = || relay_service::replace_file(path, bytes?);
    write().map_err(|cause| Failure::unwritable(path, &cause))
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_handover_is_known_whether_it_was_removed_or_not() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::of(&Home::at(home.path()), "test:a").unwrap();
        assert!(folder.last_handover().unwrap().is_none());
        let echoes = || {
            let last = folder.last_handover().unwrap().unwrap();
            ["First.", "Second."].map(|reply| last.is_echoed_by(reply))
        };
        for (handover, expected) in [("First.", [true, false]), ("Second.", [false, true])] {
            folder.keep(Text::Handover, handover).unwrap();
            assert_eq!(echoes(), expected);
            folder.remove(Text::Handover).unwrap();
            assert_eq!(echoes(), expected);
        }
    }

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
            assert_eq!(folder.load().unwrap_err().reason.to_string(), reason);
        }
    }
}
