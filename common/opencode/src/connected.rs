//! What the loop and `relay attach` do with a server, whichever version it is.

use std::{ops::Deref, path::Path, process::Command};

use tokio::time::sleep;

use crate::{Api, Ask, Connection, Error, LOOK_EVERY, Major, v2, wire};

/// A server that has said which version it is.
pub enum Connected {
    One(Api),
    Two(v2::Api),
}

/// A session, with the server that has it.
pub enum OpenSession<'a> {
    One(&'a Api, wire::Session),
    Two(&'a v2::Api, v2::Session),
}

impl Deref for Connected {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        match self {
            Self::One(api) => api,
            Self::Two(api) => api,
        }
    }
}

impl Connected {
    pub fn major(&self) -> Major {
        match self {
            Self::One(_) => Major::One,
            Self::Two(_) => Major::Two,
        }
    }

    /// The process of the person's shared service, if that is what this is.
    pub fn service_pid(&self) -> Option<u32> {
        match self {
            Self::One(_) => None,
            Self::Two(api) => api.service_pid(),
        }
    }

    pub async fn open(&self, id: &str) -> Result<OpenSession<'_>, Error> {
        Ok(match self {
            Self::One(api) => OpenSession::One(api, api.session(id).await?),
            Self::Two(api) => OpenSession::Two(api, api.session(id).await?),
        })
    }

    /// Makes the session of the loop's worker, and returns its id.
    pub async fn create_worker(&self, directory: &str, advisor: &str) -> Result<String, Error> {
        Ok(match self {
            Self::One(api) => api.create_worker(directory, advisor).await?.id,
            Self::Two(api) => api.create_worker(directory, advisor).await?.id,
        })
    }
}

impl OpenSession<'_> {
    pub fn is_archived(&self) -> bool {
        match self {
            Self::One(_, session) => session.is_archived(),
            Self::Two(_, session) => session.is_archived(),
        }
    }

    /// OpenCode's own terminal interface, showing the session through its server.
    pub fn interface(&self, program: &Path) -> Command {
        match self {
            Self::One(api, session) => api.interface(program, session),
            Self::Two(api, session) => api.interface(program, session),
        }
    }

    /// What the session and its subagents are waiting for.
    pub async fn asks(&self) -> Result<Vec<Ask>, Error> {
        match self {
            Self::One(api, session) => api.asks(session).await,
            Self::Two(api, session) => api.asks(session).await,
        }
    }

    /// Has a person answer `ask`, and passes that on. `typed` shows a question and gives their
    /// line. False if it has none to give, which leaves `ask` open.
    pub async fn put(
        &self,
        ask: &Ask,
        typed: impl AsyncFnMut(&str) -> Option<String>,
    ) -> Result<bool, Error> {
        let reply = tokio::select! {
            reply = ask.reply(typed) => reply,
            answered = self.until_answered(ask) => return answered.map(|()| true),
        };
        let Some(reply) = reply else { return Ok(false) };
        let answered = match self {
            Self::One(api, session) => api.answer(session, ask, reply).await,
            Self::Two(api, session) => api.answer(session, ask, &reply).await,
        };
        match answered {
            Ok(()) | Err(Error::NotFound) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// Returns once `ask` waits no longer, as when it was answered in OpenCode itself.
    pub async fn until_answered(&self, ask: &Ask) -> Result<(), Error> {
        while self.asks().await?.iter().any(|open| open.id == ask.id) {
            sleep(LOOK_EVERY).await;
        }
        Ok(())
    }
}
