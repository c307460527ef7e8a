//! All that the rest of Relay needs to know of a host that has an API of its own.

use std::{path::Path, process::Command};

use futures_util::future::BoxFuture;
use relay_carrier::Host;
use relay_kit::{HostInfo, Outcome, Output};
use relay_private_server::{Needs, PrivateServer};
use relay_proto::carrier::Obstacle;
use relay_service::{Error, Home, Settings, settings::Program};

use crate::version::Tested;

/// Each host's folder has one. Its settings include `<kind>_program`, and `<kind>_url` if the
/// host has a server.
#[async_trait::async_trait(?Send)]
pub trait Descriptor: Sync {
    fn info(&self) -> &'static HostInfo;

    fn tested(&self) -> Tested;

    /// What a person should know of this version of the program; empty if it is a tested one.
    fn warning(&self, version: &str) -> String {
        self.tested().warning(version)
    }

    /// Checks the settings. Nothing is started or connected to before it is needed.
    fn open(&self, settings: &Settings) -> Result<Box<dyn Host>, Error>;

    /// The program that the settings name for a private server.
    fn program(&self, settings: &Settings) -> Result<Program, Error>;

    /// The variables that the program needs from whoever starts Relay.
    fn needs(&self, settings: &Settings) -> Needs;

    /// Why Relay cannot work with this version of the program, if it cannot.
    fn objection(&self, _version: &str) -> Option<String> {
        None
    }

    /// For `relay doctor`: the version of the server that is used in place of a private one, if
    /// any, and a few words on where it runs.
    async fn own_server(
        &self,
        _settings: &Settings,
    ) -> Result<Option<(String, &'static str)>, String> {
        Ok(None)
    }

    /// For `relay attach`: the host's own interface, showing `id` through the server at `address`.
    async fn interface(
        &self,
        settings: &Settings,
        address: &str,
        id: &str,
        out: &Output,
    ) -> Outcome<Command>;

    /// What Relay may have started in this home. Most hosts have one server for all conversations.
    fn servers(&self, home: &Path) -> Vec<PrivateServer> {
        vec![PrivateServer::new(home, self.info().kind)]
    }

    /// The turns that the home's private `server`, which is running, has under way.
    async fn running_turns(
        &self,
        home: &Home,
        server: &PrivateServer,
    ) -> Result<Vec<RunningTurn>, Obstacle>;

    /// When a turn began, in Unix milliseconds, where its id tells.
    fn began(&self, _turn_id: &str) -> Option<u64> {
        None
    }
}

pub struct RunningTurn {
    pub target: String,
    /// As an observation gives it.
    pub id: String,
    /// Asks the host to stop it. If that fails, it ends with its server.
    pub interrupt: BoxFuture<'static, ()>,
}
