//! `relay pack open` and `relay pack open-thread`

use std::{path::PathBuf, time::Duration};

use relay_base::{Home, Settings};
use relay_kit::console::Console;
use relay_kit::{Outcome, Output};
use relay_packs::{Draft, Saved, Store};
use serde_json::json;

use crate::source;

/// Make a draft of a file, and print its address in the console
///
/// The console is started in the background if need be; `relay down` stops it.
#[derive(Debug, clap::Args)]
pub struct Open {
    /// Anything that `relay pack import` reads, draft backups included
    file: PathBuf,
}

/// Make a draft of a bound conversation, and print its address in the console
#[derive(Debug, clap::Args)]
pub struct OpenThread {
    /// The binding to read
    name: String,
}

impl Open {
    pub async fn run(self, out: &Output) -> Outcome {
        let (saved, report) = store()?.import_draft(source::import(&self.file)?)?;
        source::tell(&report, out);
        show(saved, out).await
    }
}

impl OpenThread {
    pub async fn run(self, out: &Output) -> Outcome {
        let (history, store) = (source::thread(&self.name, out).await?, store()?);
        show(store.create(Draft::default(), Some(store.put_catalog(&history)?))?, out).await
    }
}

fn store() -> Outcome<Store> {
    Ok(Store::open(Settings::load()?.home().path())?)
}

async fn show(Saved { id, .. }: Saved, out: &Output) -> Outcome {
    let url = Console::ensure(&Settings::load()?, None).await?.link(Some(&id));
    out.result(json!({ "draft": id, "url": url }), || url.clone())
}

/// Deletes the conversations that were imported at least `age` ago, and that no draft uses.
pub fn prune_imports(home: &Home, age: Duration) -> Outcome {
    Ok(Store::existing(home.path())?.map_or(Ok(()), |store| store.prune(age))?)
}
