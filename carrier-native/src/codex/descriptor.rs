//! What the rest of Relay knows of Codex.

use std::{process::Command, sync::Arc};

use relay_carrier::Host;
use relay_kit::{HostInfo, Outcome, Output};
use relay_private_server::{Needs, PrivateServer};
use relay_proto::carrier::{Obstacle, observe_request::Window};
use relay_service::{
    Error, Home, Settings,
    settings::{Group, Program},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    CodexHost, KIND, TESTED, environment, history,
    options::{CodexSettings, Options},
    server::{Servers, join_private},
    wire::{Batch, Status},
};
use crate::{Descriptor, RunningTurn, Tested};

/// Every user of the machine can read a command's arguments, so the token goes in a variable.
const TOKEN_VARIABLE: &str = "RELAY_CODEX_TOKEN";

pub struct Codex;

#[async_trait::async_trait(?Send)]
impl Descriptor for Codex {
    fn info(&self) -> &'static HostInfo {
        &HostInfo {
            kind: KIND,
            id: "<thread id>",
            where_to_find: "/status in Codex shows it, and so does the message when Codex exits",
            settings: CodexSettings::DECLARED,
            secrets: CodexSettings::SECRETS,
            foreign_variables: None,
            own_id_variable: Some("CODEX_THREAD_ID"),
            own_id_keys: &["threadId", "openai/threadId"],
            own_id_lookup: None,
            own_id_now: None,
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

    /// Codex repeats an open prompt to its interface.
    async fn interface(
        &self,
        settings: &Settings,
        address: &str,
        id: &str,
        _: &Output,
    ) -> Outcome<Command> {
        let options = Options::read(settings)?;
        let mut command = Command::new(&options.program);
        command.args(["resume", "--remote", address]);
        // Otherwise Codex offers to move the thread to the folder in which the person happens to be.
        command.args(["-c", "tui.resume_cwd=session"]);
        // The token is not shown to a server other than the one that it was set for.
        let takes_token =
            address.starts_with("ws://") && options.url.is_none_or(|url| url == address);
        if let Some(token) = options.token.filter(|_| takes_token) {
            command.args(["--remote-auth-token-env", TOKEN_VARIABLE]).env(TOKEN_VARIABLE, token);
        }
        command.arg(id);
        Ok(command)
    }

    async fn running_turns(
        &self,
        _: &Home,
        server: &PrivateServer,
    ) -> Result<Vec<RunningTurn>, Obstacle> {
        let Some(connection) = join_private(server).await? else { return Ok(Vec::new()) };
        // Without a limit, the one batch holds them all.
        let loaded: Batch<String> = connection.call("thread/loaded/list", json!({})).await?;
        let (connection, mut running) = (Arc::new(connection), Vec::new());
        for thread in loaded.data {
            let status = history::thread(&connection, &thread).await?.status;
            let Status::Active { .. } = status else { continue };
            let last =
                history::tail(&connection, &thread, &Window::LastTurns(1)).await?.turns.pop();
            let id = last.map(|turn| turn.id).unwrap_or_default();
            let (connection, params) =
                (connection.clone(), json!({"threadId": thread, "turnId": id}));
            let interrupt = Box::pin(async move {
                connection.call::<IgnoredAny>("turn/interrupt", params).await.ok();
            });
            running.push(RunningTurn { target: format!("{KIND}:{thread}"), id, interrupt });
        }
        Ok(running)
    }

    /// A turn's id is a UUID of version 7, which begins with its time.
    fn began(&self, turn_id: &str) -> Option<u64> {
        let (seconds, nanos) = uuid::Uuid::try_parse(turn_id).ok()?.get_timestamp()?.to_unix();
        Some(seconds * 1000 + u64::from(nanos) / 1_000_000)
    }
}
