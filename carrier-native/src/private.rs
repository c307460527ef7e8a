//! The servers that Relay starts for itself, as `relay down`, `restart` and `doctor` deal with them.

use std::{
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use futures_util::future::join_all;
use relay_private_server::{Interrupted, PrivateServer};
use relay_proto::carrier::{Obstacle, ObstacleCode, Turn, TurnEnd};
use relay_service::Home;
use tokio::time::timeout;

use crate::{Descriptor, RunningTurn};

const TIME_TO_ANSWER: Duration = Duration::from_secs(30);

/// What would end with one private server.
pub struct Work {
    pub host: &'static dyn Descriptor,
    home: PathBuf,
    server: PrivateServer,
    turns: Result<Vec<RunningTurn>, String>,
}

impl dyn Descriptor {
    pub fn server(&self, home: &Path) -> PrivateServer {
        PrivateServer::new(home, self.info().kind)
    }

    /// Asks the servers that are running. Ending the others would lose nothing.
    pub async fn work(&'static self, home: &Home) -> Vec<Work> {
        let asked = self.servers(home.path()).into_iter().map(|it| self.work_of(home, it));
        join_all(asked).await.into_iter().flatten().collect()
    }

    async fn work_of(&'static self, home: &Home, server: PrivateServer) -> Option<Work> {
        let turns = match server.running() {
            Ok(None) => return None,
            Ok(Some(_)) => match timeout(TIME_TO_ANSWER, self.running_turns(home, &server)).await {
                Ok(turns) => turns.map_err(|obstacle| obstacle.detail),
                Err(_) => Err(format!("no answer within {TIME_TO_ANSWER:?}")),
            },
            Err(error) => Err(error.to_string()),
        };
        let has_ended = matches!(server.running(), Ok(None));
        let is_idle = turns.as_ref().is_ok_and(Vec::is_empty);
        (!has_ended && !is_idle).then(|| Work {
            host: self,
            home: home.path().to_owned(),
            server,
            turns,
        })
    }
}

impl Work {
    /// The conversations in which a turn is running, or why the server could not be asked.
    pub fn targets(&self) -> Result<Vec<&str>, &str> {
        let turns = self.turns.as_ref().map_err(String::as_str)?;
        Ok(turns.iter().map(|turn| turn.target.as_str()).collect())
    }

    /// Stops the turns, having first recorded that it was on purpose, so that none is sent again.
    pub async fn interrupt(self) -> io::Result<()> {
        let mut record = Interrupted::default();
        match &self.turns {
            Ok(turns) => record.turns.extend(turns.iter().map(|turn| turn.id.clone())),
            Err(_) => record.lifetimes.push(started(&self.server)..unix_millis(SystemTime::now())),
        }
        record.record(&self.home)?;
        let interrupts = self.turns.into_iter().flatten().map(|turn| turn.interrupt);
        timeout(TIME_TO_ANSWER, join_all(interrupts)).await.ok();
        Ok(())
    }
}

/// Gives each turn that `relay down --force` ended that cause, which forbids any resend.
pub(crate) fn explain_interruptions(
    host: &dyn Descriptor,
    home: &Path,
    turns: &mut [Turn],
) -> io::Result<()> {
    let was_cut_short = |turn: &Turn| matches!(turn.end(), TurnEnd::Interrupted | TurnEnd::Crashed);
    if !turns.iter().any(was_cut_short) {
        return Ok(());
    }
    let record = Interrupted::read(home)?;
    for turn in turns.iter_mut().filter(|turn| was_cut_short(turn)) {
        let began = host.began(&turn.id).filter(|_| turn.end() == TurnEnd::Crashed);
        if record.turns.contains(&turn.id)
            || began.is_some_and(|at| record.lifetimes.iter().any(|life| life.contains(&at)))
        {
            turn.set_end(TurnEnd::Interrupted);
            let detail = "`relay down --force` ended the turn, and it is not sent again";
            turn.failure = Some(Obstacle::new(ObstacleCode::InterruptedByDown, detail));
        }
    }
    Ok(())
}

/// A second early, since some file systems keep no finer time.
pub(crate) fn started(server: &PrivateServer) -> u64 {
    server.started().map_or(0, unix_millis).saturating_sub(1000)
}

pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
