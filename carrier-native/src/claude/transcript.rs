//! A session's transcript, as far as it has been read.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use relay_claude::{Class, Json, Record, Tail, Tree};
use relay_service::if_found;

use super::{launch::Launch, turn::TurnLog};

#[derive(Default)]
pub struct Transcript {
    /// A session that is open has none before its first message.
    pub path: Option<PathBuf>,
    tail: Tail,
    pub tree: Tree,
    /// By the tree's numbers.
    pub turns: Vec<TurnLog>,
    pub launch: Launch,
    /// The ids that senders gave their messages, on any branch.
    pub senders_ids: HashSet<String>,
    /// How many messages have been put in a process's queue.
    pub queued: u64,
}

/// The files of the session `id`. Claude Code keeps a folder for each project.
pub fn find(config: &Path, id: &str) -> io::Result<Vec<PathBuf>> {
    let projects = if_found(fs::read_dir(config.join("projects")))?.into_iter().flatten();
    let files = projects.flatten().map(|project| project.path().join(format!("{id}.jsonl")));
    Ok(files.filter(|file| file.is_file()).collect())
}

impl Transcript {
    /// Reads what has been added, and says whether anything has.
    pub fn catch_up(&mut self) -> io::Result<bool> {
        let Some(path) = self.path.clone() else { return Ok(false) };
        let Some(file) = if_found(File::open(&path))? else {
            *self = Self::default();
            return Ok(true);
        };
        if !self.tail.continues(&file)? {
            *self = Self { path: Some(path), ..Self::default() };
        }
        let mut tail = std::mem::take(&mut self.tail);
        let read = tail.read(&file, |line| self.add(line.ok()));
        self.tail = tail;
        read
    }

    pub fn add(&mut self, line: Option<&Json>) {
        let Some(record) = line.map(Record::of) else {
            if let Some(newest) = self.tree.branch(None).next() {
                self.turns[newest].add_unknown("unreadable line");
            }
            return;
        };
        if self.tree.has(&record) {
            return;
        }
        let turn = self.tree.add(&record);
        if record.is_sidechain {
            return;
        }
        self.launch.add(&record);
        match &record.class {
            Class::Queued(_) => self.queued += 1,
            Class::Prompt(prompt) => self.senders_ids.extend(prompt.senders_id.map(String::from)),
            _ => {}
        }
        let Some(turn) = turn else { return };
        if turn == self.turns.len() {
            self.turns.push(TurnLog::opened_by(&record));
        }
        self.turns[turn].awaits_agents = self.tree.awaits_agents(turn);
        self.turns[turn].add(&record);
    }
}
