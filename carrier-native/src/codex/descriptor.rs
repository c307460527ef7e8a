//! What the rest of Relay knows of Codex.

use std::process::Command;

use relay_carrier::Host;
use relay_kit::{HostInfo, Outcome, Output};
use relay_private_server::{Needs, PrivateServer};
use relay_proto::carrier::Obstacle;
use relay_service::{
    Error, Home, Settings,
    settings::{Group, Program},
};

use super::{
    CodexHost, KIND, TESTED, attach, environment, options::CodexSettings, private, server::Servers,
};
use crate::{Descriptor, RunningTurn, Tested};

pub struct Codex;

#[async_trait::async_trait(?Send)]
impl Descriptor for Codex {
    fn info(&self) -> &'static HostInfo {
        &HostInfo {
            kind: KIND,
            id: "<thread id>",
            where_to_find: "/status in Codex shows it, and so does the message when Codex exits",
            settings: CodexSettings::keys,
            secrets: CodexSettings::SECRETS,
            own_id_variable: Some("CODEX_THREAD_ID"),
            own_id_keys: &["threadId", "openai/threadId"],
        }
    }

    fn tested(&self) -> Tested {
        TESTED
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Host>, Error> {
        Ok(Box::new(CodexHost::new(settings)?))
    }

    fn program(&self, settings: &Settings) -> Result<Program, Error> {
        Ok(settings.read::<CodexSettings>()?.codex_program)
    }

    fn needs(&self, settings: &Settings) -> Needs {
        environment::needs(settings)
    }

    async fn own_server(
        &self,
        settings: &Settings,
    ) -> Result<Option<(String, &'static str)>, String> {
        let place = match settings.text("codex_url") {
            Some(_) => "serves at RELAY_CODEX_URL",
            None => "runs its shared daemon, so relayed turns show live in Codex",
        };
        let servers = Servers::new(settings).map_err(|error| error.to_string())?;
        let server = servers.of_the_user().await.map_err(|obstacle| obstacle.detail)?;
        Ok(server.map(|server| (server.connection.version.clone(), place)))
    }

    async fn interface(
        &self,
        settings: &Settings,
        address: &str,
        id: &str,
        _: &Output,
    ) -> Outcome<Command> {
        Ok(attach::interface(settings, address, id)?)
    }

    async fn running_turns(
        &self,
        _: &Home,
        server: &PrivateServer,
    ) -> Result<Vec<RunningTurn>, Obstacle> {
        private::running_turns(server).await
    }

    /// A turn's id is a UUID of version 7, which begins with its time.
    fn began(&self, turn_id: &str) -> Option<u64> {
        let (seconds, nanos) = uuid::Uuid::try_parse(turn_id).ok()?.get_timestamp()?.to_unix();
        Some(seconds * 1000 + u64::from(nanos) / 1_000_000)
    }
}
