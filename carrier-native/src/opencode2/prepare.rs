//! What must hold before a turn of ours begins.

use std::path::Path;

use relay_opencode::v2::Session;
use relay_proto::carrier::{Obstacle, ObstacleCode};

use super::{Target, interface};
use crate::{environment_failed, opencode::obstacle};

impl Target<'_> {
    /// Sees to it that a new turn would run in one server only, and with the right variables.
    pub(super) async fn prepare(
        &self,
        session: &Session,
        env_file: Option<&Path>,
    ) -> Result<(), Obstacle> {
        if let Some(standalone) = interface(session, |it| it.is_standalone).await {
            let detail = format!("{standalone}, which would not see the turn running");
            return Err(Obstacle::new(ObstacleCode::OwnedElsewhere, detail));
        }
        self.api.check_guard(session).await.map_err(|error| obstacle(&error))?;

        let files = self.server.env_files();
        if env_file.is_none() && files.is_plain(self.api, self.id).map_err(environment_failed)? {
            return Ok(());
        }
        // An interface on the service gives the session that it shows its own variables.
        if self.api.service_pid().is_some()
            && let Some(open) = interface(session, |_| true).await
        {
            if env_file.is_some() {
                return Err(environment_failed(format!(
                    "`opencode` (process {}) is open in the session's project, and would replace \
                     the file's variables with its own; quit it, and use `relay attach`",
                    open.pid
                )));
            }
            if files.last(self.id).map_err(environment_failed)?.is_none() {
                return Ok(());
            }
        }
        files.set(self.api, self.id, env_file).await.map_err(environment_failed)
    }
}
