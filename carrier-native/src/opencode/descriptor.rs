//! What the rest of Relay knows of OpenCode.

use std::{process::Command, sync::Arc};

use relay_carrier::Host;
use relay_kit::{HostInfo, Outcome, Output};
use relay_opencode::{
    Api, Connected, Error::TooNew, Error::TooOld, Major, OpenCodeSettings, Server,
};
use relay_private_server::{Needs, PrivateServer};
use relay_proto::carrier::{Obstacle, observe_request::Window};
use relay_service::{
    Error, Home, Settings,
    settings::{Group, Program},
};

use super::{OpenCodeHost, attach, naming::KIND, obstacles::obstacle, tested};
use crate::{Descriptor, RunningTurn, Tested, opencode2, private::started};

pub struct OpenCode;

#[async_trait::async_trait(?Send)]
impl Descriptor for OpenCode {
    fn info(&self) -> &'static HostInfo {
        &HostInfo {
            kind: KIND,
            id: "<session id>",
            where_to_find: "`opencode session list` shows it; it begins with ses_",
            settings: OpenCodeSettings::DECLARED,
            secrets: OpenCodeSettings::SECRETS,
            foreign_variables: Some(|| Box::pin(opencode2::service_variables())),
            own_id_variable: Some("OPENCODE_SESSION_ID"),
            own_id_keys: &["ai.opencode/sessionID"],
            own_id_lookup: Some(|| Box::pin(opencode2::own_session())),
            own_id_now: None,
        }
    }

    fn tested(&self) -> Tested {
        tested::BOTH
    }

    fn warning(&self, version: &str) -> String {
        tested::warning(version)
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Host>, Error> {
        Ok(Box::new(OpenCodeHost::new(settings)?))
    }

    fn program(&self, settings: &Settings) -> Result<Program, Error> {
        Ok(settings.read::<OpenCodeSettings>()?.opencode_program)
    }

    fn needs(&self, settings: &Settings) -> Needs {
        relay_opencode::needs(settings)
    }

    fn objection(&self, version: &str) -> Option<String> {
        Major::of(version).err().map(|error| error.to_string())
    }

    async fn own_server(
        &self,
        settings: &Settings,
    ) -> Result<Option<(String, &'static str)>, String> {
        let server = Server::new(settings).map_err(|error| error.to_string())?;
        let found = server.persons().await.map_err(|error| error.to_string())?;
        Ok(found.map(|connected| {
            let place = match connected.service_pid() {
                Some(_) => "runs as your shared service",
                None => "serves at RELAY_OPENCODE_URL",
            };
            (connected.version().to_owned(), place)
        }))
    }

    async fn interface(
        &self,
        settings: &Settings,
        address: &str,
        id: &str,
        out: &Output,
    ) -> Outcome<Command> {
        attach::interface(&self.program(settings)?.or(KIND), settings, address, id, out).await
    }

    async fn running_turns(
        &self,
        home: &Home,
        server: &PrivateServer,
    ) -> Result<Vec<RunningTurn>, Obstacle> {
        // With no settings, it is the private server that is meant.
        let host = OpenCodeHost::new(&Settings::new(home.clone()));
        let host =
            host.map_err(|error| Obstacle { detail: error.to_string(), ..Obstacle::default() })?;
        let list = async {
            match host.server.private().await? {
                Some(Connected::One(api)) => host.running_turns(api, started(server)).await,
                Some(Connected::Two(api)) => host.version_2.running_turns(&host.server, api).await,
                None => Ok(Vec::new()),
            }
        };
        match list.await {
            // No turn is ever started on such a server.
            Err(TooOld { .. } | TooNew { .. }) => Ok(Vec::new()),
            listed => listed.map_err(|error| obstacle(&error)),
        }
    }
}

impl OpenCodeHost {
    /// On a server of version 1 that started at this Unix millisecond.
    async fn running_turns(
        &self,
        api: Api,
        started: u64,
    ) -> Result<Vec<RunningTurn>, relay_opencode::Error> {
        let (api, mut running) = (Arc::new(api), Vec::new());
        for session in api.running_since(started).await? {
            let mut last = self.read(&api, &session.id, &Window::LastTurns(1)).await?;
            let id = last.observation.turns.pop().map(|turn| turn.id).unwrap_or_default();
            let (api, target) = (api.clone(), format!("{KIND}:{}", session.id));
            let interrupt = Box::pin(async move { drop(api.abort(&session).await) });
            running.push(RunningTurn { target, id, interrupt });
        }
        Ok(running)
    }
}
