//! The readers of Claude Code's files, for `tests/fuzz`.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use relay_carrier::Live;
use relay_claude::Tail;
use relay_private_server::PrivateServer;
use relay_proto::carrier::{Observation, observe_request::Window};

use super::{
    headless::{self, Run},
    launch::Grant,
    live::Log,
    session::Session,
};

/// A session that no process has open.
pub struct Transcript(Session);

impl Transcript {
    pub fn new(file: &Path) -> Self {
        let mut session = Session::new("s", Path::new(""), file, Arc::default());
        session.transcript.path = Some(file.to_owned());
        Self(session)
    }

    pub fn read(&mut self, window: &Window) -> io::Result<Observation> {
        self.0.transcript.catch_up()?;
        Ok(self.0.observation(window))
    }

    /// What it would be resumed with by a binding that grants nothing.
    pub fn flags(&self) -> Vec<String> {
        let launch = &self.0.transcript.launch;
        launch.flags(&launch.rights(&Grant::default()))
    }
}

/// The log of a headless run.
pub struct Stream {
    server: PrivateServer,
    run: Run,
    tail: Tail,
    log: Log,
}

impl Stream {
    pub fn new(home: &Path, attempt: &str) -> io::Result<Self> {
        let server = headless::server(home, "s");
        server.create_dir()?;
        let run = Run { attempt: attempt.into(), model: Some("asked".into()), ..Run::default() };
        Ok(Self { server, run, tail: Tail::default(), log: Log::default() })
    }

    pub fn file(&self) -> PathBuf {
        self.server.log()
    }

    /// Returns the run's record as it would be stored, less its time.
    pub fn read(&mut self, live: &Live) -> io::Result<serde_json::Value> {
        self.run.catch_up(&self.server, &mut self.tail)?;
        self.log.read(&File::open(self.file())?, live);
        Ok(serde_json::to_value(Run { active_at: 0, ..self.run.clone() })?)
    }
}
