//! All that is known of one session, and bringing it up to date.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use relay_claude::Tail;
use relay_private_server::PrivateServer;
use relay_proto::carrier::{Obstacle, ObstacleCode};
use rustix::process::Pid;

use super::{
    cannot,
    changes::Changes,
    headless::{self, Run},
    inbox::{Outbox, Posted, Reports, Status},
    registry::{self, Process},
    transcript::{self, Transcript},
    visitor,
};

pub struct Session {
    pub id: String,
    pub config: PathBuf,
    pub transcript: Transcript,
    /// Every living process of Claude Code's, and those of them that have this session open.
    pub everyone: Vec<Process>,
    pub processes: Vec<Process>,
    pub server: PrivateServer,
    pub run: Option<Run>,
    /// Whether the process of that run is alive, and its group.
    pub is_running: bool,
    group: Option<Pid>,
    /// How far its log has been read. It is `None` until the run's record has been loaded.
    events: Option<Tail>,
    pub outbox: Arc<Outbox>,
    reports: Option<Reports>,
    pub changes: Arc<Changes>,
}

pub fn not_found() -> Obstacle {
    let detail = "Claude Code has no such session; by default it deletes one after 30 idle days";
    Obstacle::new(ObstacleCode::TargetNotFound, detail)
}

impl Session {
    pub fn new(id: &str, config: &Path, home: &Path, changes: Arc<Changes>) -> Self {
        let server = headless::server(home, id);
        Self {
            id: id.to_owned(),
            config: config.to_owned(),
            transcript: Transcript::default(),
            everyone: Vec::new(),
            processes: Vec::new(),
            run: None,
            is_running: false,
            group: None,
            events: None,
            outbox: Arc::new(Outbox::open(headless::server(home, id), changes.clone())),
            server,
            reports: None,
            changes,
        }
    }

    /// Reads the session, and keeps the records of what was sent to it.
    pub fn look(&mut self) -> Result<(), Obstacle> {
        let peeked = self.peek();
        self.follow_run().map_err(cannot("follow the headless run"))?;
        peeked?;
        if let Some(posted) = self.unseen().filter(|it| self.process_of(it).is_some()) {
            // Without it the message is still looked for.
            self.listen(&posted.reply_to).ok();
        }
        Ok(())
    }

    /// Only reads. The processes are looked at before the transcript's end, so that a turn is never
    /// taken for dead whose process has only just written its last records, or its first.
    pub fn peek(&mut self) -> Result<(), Obstacle> {
        self.changes.watch(&self.config);
        self.changes.watch(&registry::folder(&self.config));
        self.changes.watch(self.server.dir());
        for _ in 0..3 {
            self.is_running = self.server.is_alive().map_err(cannot("find the headless run"))?;
            self.group = self.server.group().or(self.group);
            self.everyone = registry::processes(&self.config)
                .map_err(cannot("tell whether the session is open"))?;
            self.processes =
                self.everyone.iter().filter(|it| it.session_id == self.id).cloned().collect();
            // A process that is ending gives up its lock before it is gone.
            let is_there = self.processes.iter().any(|process| self.is_ours(process));
            self.is_running |= is_there;
            self.group = self.group.filter(|_| self.is_running);
            self.find_transcript()?;
            if !self.transcript.catch_up().map_err(cannot("read the session's transcript"))? {
                break;
            }
        }
        match self.transcript.path {
            None if self.processes.is_empty() => Err(not_found()),
            _ => Ok(()),
        }
    }

    fn find_transcript(&mut self) -> Result<(), Obstacle> {
        if self.transcript.path.is_none() {
            let mut found = transcript::find(&self.config, &self.id)
                .map_err(cannot("look for the session's transcript"))?;
            if let [first, second, ..] = &found[..] {
                let (first, second) = (first.display(), second.display());
                let detail = format!("the session has two transcripts: {first} and {second}");
                return Err(Obstacle::new(ObstacleCode::LoadFailed, detail));
            }
            self.transcript.path = found.pop();
        }
        if let Some(folder) = self.transcript.path.as_deref().and_then(Path::parent) {
            self.changes.watch(folder);
        }
        Ok(())
    }

    fn follow_run(&mut self) -> io::Result<()> {
        if self.events.is_none() {
            self.run = Run::load(&self.server)?;
        }
        let others = self.processes.iter().filter(|process| !self.is_ours(process));
        let others: Vec<_> = others.map(Process::identity).collect();
        let events = self.events.get_or_insert_default();
        let Some(run) = self.run.as_mut().filter(|run| !run.is_over) else { return Ok(()) };
        run.catch_up(&self.server, events)?;
        run.is_over = run.completed.is_some() || !self.is_running;
        let known = run.visitors.len();
        for (pid, started_at) in others {
            let came_meanwhile = !run.is_over || started_at <= run.active_at;
            if came_meanwhile && !run.visitors.contains(&(pid, started_at)) {
                run.visitors.push((pid, started_at));
            }
        }
        if run.is_over || run.visitors.len() > known {
            run.save(&self.server)?;
            for process in self.processes.iter().filter(|it| run.visitors.contains(&it.identity()))
            {
                // The caller is told as well.
                visitor::tell(process).ok();
            }
        }
        if run.is_over { self.server.erase_input_and_log() } else { Ok(()) }
    }

    /// To be called once `run` has been saved and started.
    pub fn begin_run(&mut self, run: Run, group: Option<Pid>) {
        (self.run, self.events) = (Some(run), Some(Tail::default()));
        (self.is_running, self.group) = (true, group);
    }

    /// Whether `process` is our headless run, which a launcher may have started as its child.
    pub fn is_ours(&self, process: &Process) -> bool {
        match self.group {
            Some(group) => process.group == Some(group),
            None => self.is_running && process.entrypoint != "cli",
        }
    }

    /// The message that was written to the inbox and is not in the transcript.
    pub fn unseen(&self) -> Option<Posted> {
        let is_seen = |posted: &Posted| self.transcript.senders_ids.contains(&posted.attempt);
        self.outbox.get().filter(|posted| !posted.is_released && !is_seen(posted))
    }

    pub fn process_of(&self, posted: &Posted) -> Option<&Process> {
        self.everyone.iter().find(|process| process.identity() == posted.process)
    }

    pub fn listen(&mut self, path: &Path) -> io::Result<()> {
        if self.reports.as_ref().is_none_or(|reports| reports.path != path) {
            self.reports = Some(Reports::listen(path, self.outbox.clone())?);
        }
        Ok(())
    }

    /// Stops following the last message, unless it may yet be delivered.
    pub fn release(&mut self) -> Result<(), Obstacle> {
        self.look()?;
        match self.unseen() {
            Some(posted) if posted.status == Status::Held && self.process_of(&posted).is_some() => {
                Ok(())
            }
            unseen => {
                self.reports = None;
                unseen.map_or(Ok(()), |posted| self.forget(&posted))
            }
        }
    }

    pub fn forget(&self, posted: &Posted) -> Result<(), Obstacle> {
        let forgotten = self.outbox.update(&posted.attempt, |posted| posted.is_released = true);
        forgotten.map_err(cannot("record the end of a message"))
    }
}
