//! `relay restore` and `relay store`, which work while no coordinator is running.

use std::path::PathBuf;

use relay_coordinator::now;
use relay_kit::{Outcome, Output};
use relay_service::Settings;
use relay_storage::{backup::Restored, location};
use serde_json::json;

use crate::failure;

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `relay backup` wrote
    file: PathBuf,
}

impl Restore {
    pub async fn run(self, out: &Output) -> Outcome {
        let restore =
            async |settings: &Settings| location::restore(settings, &self.file, now()).await;
        offline(restore, out, |home, counts| {
            format!(
                "Restored into {home}. {counts}\n\
                 The unfinished will be looked for, and never sent. An id that is newer than the \
                 backup is looked up at its host before anything is sent."
            )
        })
        .await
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
        offline(location::migrate, out, |home, counts| {
    format!(
                "Moved the store of {home} into the database, and verified it. {counts}\n\
                 From now on this home needs RELAY_DATABASE_URL, or `database_url` in its relay.toml."
    )
}).await
    }
}

/// Runs `work` while no coordinator can have the home, and tells how many exchanges it stored.
async fn offline(
    work: impl AsyncFnOnce(&Settings) -> Result<Restored, location::Error>,
    out: &Output,
    describe: fn(&str, &str) -> String,
) -> Outcome {
    let settings = Settings::load().map_err(failure::service)?;
    let _claim = settings.home().claim().map_err(failure::service)?;
    let Restored { exchanges, unfinished } = work(&settings).await.map_err(failure::coordinator)?;
    let home = settings.home().path().display().to_string();
    out.result(json!({ "home": home, "exchanges": exchanges, "unfinished": unfinished }), || {
        describe(&home, &format!("Exchanges: {exchanges}; unfinished: {unfinished}."))
    })
}

/// Deletes the copies of conversation text that the clients have kept in the home for `age`.
pub fn prune_copies(home: &relay_service::Home, age: std::time::Duration) -> Outcome {
    relay_worker_loop::prune(home, age)?;
    relay_mcp::prune_prepared(home, age)?;
    relay_pack_commands::prune_imports(home, age)
}
