//! `relay restore` and `relay store`, which work while no coordinator is running.

use std::path::PathBuf;

use relay_coordinator::now;
use relay_kit::{Outcome, Output};
use relay_service::Settings;
use relay_storage::{backup::Restored, location};
use serde_json::{Value, json};

use crate::failure;

/// No store can know what was revoked after its backup, so the person is shown all of it.
const BROUGHT_BACK: &str = "These are in force again, even if they were revoked after the backup. \
    The command beside each revokes it; give `bind` the binding's other flags too, without --allow-send.";

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `relay backup` wrote
    file: PathBuf,
}

impl Restore {
    pub async fn run(self, out: &Output) -> Outcome {
        let restore =
            async |settings: &Settings| location::restore(settings, &self.file, now()).await;
        let (home, restored) = offline(restore).await?;
        let (mut tokens, mut send_grants, mut commands) = (Vec::new(), Vec::new(), String::new());
        for name in &restored.tokens {
            let revoke = format!("relay token revoke {name}");
            commands += &format!("\n  the token {name}: {revoke}");
            tokens.push(json!({ "name": name, "revoke": revoke }));
        }
        for (name, target) in &restored.send_grants {
            let revoke = format!("relay bind {name} {target}");
            commands += &format!("\n  sending to {name}: {revoke}");
            send_grants.push(json!({ "binding": name, "target": target, "revoke": revoke }));
        }
        let mut result = summary(&home, &restored);
        (result["tokens"], result["send_grants"]) = (tokens.into(), send_grants.into());
        out.result(result, || {
            let unfinished = match restored.unfinished {
                0 => "",
                _ => "The unfinished will be looked for, and never sent. ",
            };
            let text = format!(
                "Restored into {home}. {}\n{unfinished}An id that is newer than the backup is \
                 looked up at its host before anything is sent.",
                counts(&restored)
            );
            if commands.is_empty() { text } else { format!("{text}\n{BROUGHT_BACK}{commands}") }
        })
    }
}

/// Work on the store while no coordinator is running
#[derive(clap::Subcommand)]
pub enum Store {
    /// Move this home's store into the empty PostgreSQL database at RELAY_DATABASE_URL
    ///
    /// The copy is read back and compared before it counts. The old store is marked so that it can
    /// never send again. If this is cut short, run it again.
    Migrate,
}

impl Store {
    pub async fn run(self, out: &Output) -> Outcome {
        let (home, moved) = offline(location::migrate).await?;
        out.result(summary(&home, &moved), || {
            format!(
                "Moved the store of {home} into the database, and verified it. {}\n\
                 From now on this home needs RELAY_DATABASE_URL, or `database_url` in its relay.toml.",
                counts(&moved)
            )
        })
    }
}

/// Runs `work` while no coordinator can have the home, and returns the home and what it stored.
async fn offline(
    work: impl AsyncFnOnce(&Settings) -> Result<Restored, location::Error>,
) -> Outcome<(String, Restored)> {
    let settings = Settings::load().map_err(failure::service)?;
    let _claim = settings.home().claim().map_err(failure::service)?;
    let stored = work(&settings).await.map_err(failure::coordinator)?;
    Ok((settings.home().path().display().to_string(), stored))
}

fn summary(home: &str, Restored { exchanges, unfinished, .. }: &Restored) -> Value {
    json!({ "home": home, "exchanges": exchanges, "unfinished": unfinished })
}

fn counts(Restored { exchanges, unfinished, .. }: &Restored) -> String {
    format!("Exchanges: {exchanges}; unfinished: {unfinished}.")
}

/// Deletes the copies of conversation text that the clients have kept in the home for `age`.
pub fn prune_copies(home: &relay_service::Home, age: std::time::Duration) -> Outcome {
    relay_worker_loop::prune(home, age)?;
    relay_mcp::prune_prepared(home, age)?;
    relay_pack_commands::prune_imports(home, age)
}
