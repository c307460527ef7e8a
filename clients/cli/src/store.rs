//! `relay backup` and `relay prune`.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use futures_util::TryStreamExt;
use relay_base::Home;
use relay_kit::{Failure, Outcome, Output, connect, render::count};
use relay_sdk::v1::PruneResponse;
use serde_json::json;
use tempfile::NamedTempFile;

#[derive(Debug, clap::Args)]
pub struct Backup {
    /// The file to write; it must not exist yet
    file: PathBuf,
}

impl Backup {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let path = &self.file;
        if path.symlink_metadata().is_ok() {
            return Err(Failure::exists(path));
        }
        let unwritable = |cause: io::Error| Failure::unwritable(path, &cause);
        // The name appears only once the copy is whole, so a broken one cannot pass for a backup.
        let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let directory = File::open(folder).map_err(unwritable)?;
        let mut partial = NamedTempFile::new_in(folder).map_err(unwritable)?;

        let mut pieces = pin!(connect(out).await?.backup().await?);
        let mut bytes = 0;
        while let Some(piece) = pieces.try_next().await? {
            partial.write_all(&piece).map_err(unwritable)?;
            bytes += piece.len() as u64;
        }
        partial.as_file().sync_all().map_err(unwritable)?;
        partial.persist_noclobber(path).map_err(|failed| unwritable(failed.error))?;
        directory.sync_all().map_err(unwritable)?;

        let path = path.display().to_string();
        out.result(json!({ "path": path, "bytes": bytes }), || {
            format!("Wrote {path} ({}). It holds conversation text.", count(bytes, "byte"))
        })
    }
}

#[derive(Debug, clap::Args)]
pub struct Prune {
    /// Only exchanges that finished at least this long ago, such as 30d
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration_with_unit)]
    older_than: Duration,
}

impl Prune {
    /// `copies` deletes what the clients have kept in the home for at least that long.
    pub async fn run(
        self,
        out: &Output,
        copies: impl FnOnce(&Home, Duration) -> Outcome,
    ) -> Outcome {
        let answer = connect(out).await?.prune(self.older_than).await;
        // That the store still has the text is no reason to keep the other copies.
        if answer.as_ref().err().is_none_or(|error| error.reason() == "not_erased") {
            copies(&Home::locate()?, self.older_than)?;
        }
        let PruneResponse { pruned, not_erased } = answer?;
        out.result(json!({ "pruned": pruned, "not_erased": not_erased }), || {
            let counted = format!("Pruned {}.", count(pruned, "exchange"));
            not_erased.iter().fold(counted, |text, advice| format!("{text}\n{advice}"))
        })
    }
}
