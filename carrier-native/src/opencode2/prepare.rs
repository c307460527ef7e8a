//! What must hold before a turn of ours begins.

use std::path::Path;

use relay_opencode::v2::Session;
use relay_proto::carrier::{Obstacle, ObstacleCode};

use super::{Target, showing};
use crate::{
    environment_failed,
    opencode::{interfaces::Interface, obstacles::obstacle},
};

impl Target<'_> {
    /// Sees to it that a new turn would run in one server only, and with the right variables.
    pub(super) async fn prepare(
        &self,
        session: &Session,
        env_file: Option<&Path>,
        open: &[Interface],
    ) -> Result<(), Obstacle> {
        let open = showing(open, session);
        if let Some(standalone) = open.iter().find(|it| it.is_standalone()) {
            let detail = format!("{standalone}, which would not see the turn running");
            return Err(Obstacle::new(ObstacleCode::OwnedElsewhere, detail));
        }
        self.api.check_guard(session).await.map_err(|error| obstacle(&error))?;

        // An interface on the service gives the session that it shows its own variables, again
        // whenever the session changes.
        if env_file.is_some()
            && self.api.service_pid().is_some()
            && let Some(open) = open.first()
        {
            return Err(environment_failed(format!(
                "`opencode` (process {}) is open in the session's project, and would replace the \
                 file's variables with its own; quit it, and use `relay attach`",
                open.pid
            )));
        }
        let own = open.iter().find(|it| it.was_opened_on(self.id));
        let own = own.filter(|_| self.api.service_pid().is_some()).map(|it| it.pid.as_u32());
        let env_files = self.server.env_files();
        env_files.set(self.api, self.id, env_file, own).await.map_err(environment_failed)
    }
}
