//! What the rest of Relay knows of Claude Code.

use std::{path::Path, process::Command};

use relay_carrier::Host;
use relay_kit::{HostInfo, Outcome, Output};
use relay_private_server::{Needs, PrivateServer};
use relay_proto::carrier::Obstacle;
use relay_service::{
    Error, Home, Settings,
    settings::{Group, Program},
};

use super::{
    ClaudeHost, KIND, TESTED, attach, cannot,
    environment::{self, ClaudeSettings},
    headless, registry,
};
use crate::{Descriptor, RunningTurn, Tested};

pub struct Claude;

#[async_trait::async_trait(?Send)]
impl Descriptor for Claude {
    fn info(&self) -> &'static HostInfo {
        &HostInfo {
            kind: KIND,
            id: "<session id>",
            where_to_find: "/status in Claude Code shows it, and so does the message when it exits",
            settings: ClaudeSettings::DECLARED,
            secrets: ClaudeSettings::SECRETS,
            foreign_variables: None,
            own_id_variable: Some("CLAUDE_CODE_SESSION_ID"),
            own_id_keys: &[],
            own_id_lookup: None,
            own_id_now: Some(registry::own_session),
        }
    }

    fn tested(&self) -> Tested {
        TESTED
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Host>, Error> {
        Ok(Box::new(ClaudeHost::new(settings)?))
    }

    fn program(&self, settings: &Settings) -> Result<Program, Error> {
        Ok(settings.read::<ClaudeSettings>()?.claude_program)
    }

    fn needs(&self, settings: &Settings) -> Needs {
        environment::needs(settings)
    }

    fn objection(&self, version: &str) -> Option<String> {
        environment::objection(version)
    }

    /// The address is the folder in which the carrier finds Claude Code's files.
    async fn interface(
        &self,
        settings: &Settings,
        address: &str,
        id: &str,
        out: &Output,
    ) -> Outcome<Command> {
        let program = self.program(settings)?.or(KIND);
        attach::interface(&program, settings.home().path(), address.as_ref(), id, out).await
    }

    /// Each headless run is a process of its own.
    fn servers(&self, home: &Path) -> Vec<PrivateServer> {
        PrivateServer::all(home).filter(|it| headless::session_of(it).is_some()).collect()
    }

    async fn running_turns(
        &self,
        home: &Home,
        server: &PrivateServer,
    ) -> Result<Vec<RunningTurn>, Obstacle> {
        let Some(id) = headless::session_of(server) else { return Ok(Vec::new()) };
        let server = headless::server(home.path(), id);
        headless::let_exit(&server).await;
        let running = server.running().map_err(cannot("read the record of a headless run"))?;
        let turn = |contact: relay_private_server::Contact| RunningTurn {
            target: format!("{KIND}:{id}"),
            id: contact.address,
            interrupt: Box::pin(async move { drop(server.end().await) }),
        };
        Ok(running.map(turn).into_iter().collect())
    }
}
