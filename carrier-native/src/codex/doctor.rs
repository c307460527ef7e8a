//! What `relay doctor` asks of Codex.

use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_service::Settings;

use super::server::Servers;

/// The version of the server that the settings name, or else of the shared daemon if it runs.
pub async fn running_version(settings: &Settings) -> Result<Option<String>, Obstacle> {
    let servers = Servers::new(settings)
        .map_err(|error| Obstacle::new(ObstacleCode::Unavailable, error.to_string()))?;
    Ok(servers.of_the_user().await?.map(|server| server.connection.version.clone()))
}
