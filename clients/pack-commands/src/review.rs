//! The commands that only look at a pack: `validate`, `preview`, `export` and `check`.

use std::path::PathBuf;

use relay_kit::render::{count, table, word};
use relay_kit::{Failure, Outcome, Output, Reason};
use relay_packs::{History, Pack, Size, SourceStatus};
use serde_json::{Map, json};

use crate::files::{Destination, PackFile, summary, warn_of_secrets};
use crate::source::{import, thread};

const NAME_ALL: &str = "Name every source that the pack draws on. A source without ids can be \
    checked only if `create` was given a --source-uri.";
const MAKE_AGAIN: &str = "Make the pack again, to quote what the source says now.";

pub fn validate(pack: &Pack, out: &Output) -> Outcome {
    let background = pack.outgoing().memory.len();
    let withheld = pack.memory.len() - background;
    let result = json!({
        "valid": true,
        "pack_id": pack.pack_id,
        "quotes": pack.excerpts.len(),
        "background": background,
        "withheld": withheld,
    });
    out.result(result, || match withheld {
        0 => format!("Valid: {}.", summary(pack)),
        _ => format!("Valid: {}; {withheld} unconfirmed or switched off.", summary(pack)),
    })
}

pub fn preview(pack: &Pack, out: &Output) -> Outcome {
    let prompt = pack.prompt();
    out.text(&prompt)?;
    warn_of_secrets(pack, out);
    let result = json!({ "size": Size::of(&prompt), "secrets": pack.secrets(), "prompt": prompt });
    out.result(result, String::new)
}

/// Write a pack as JSON or Markdown, without its unconfirmed background
#[derive(Debug, clap::Args)]
pub struct Export {
    #[command(flatten)]
    pack: PackFile,
    #[command(flatten)]
    destination: Destination,
}

impl Export {
    pub fn run(self, out: &Output) -> Outcome {
        self.destination.write(&self.pack.read()?, out)
    }
}

/// Compare a pack's quotes with their sources: unchanged, changed or missing
///
/// It exits with 1 unless every quote is unchanged.
#[derive(Debug, clap::Args)]
pub struct Check {
    #[command(flatten)]
    pack: PackFile,
    /// The sources: chat exports, session logs, message lists or transcripts; - for standard input
    #[arg(required_unless_present = "thread", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// A source that is bound as NAME; may be repeated
    #[arg(long, value_name = "NAME")]
    thread: Vec<String>,

    /// What the pack calls the files, if `create` was told so
    #[arg(long, value_name = "URI", requires = "files")]
    source_uri: Option<String>,
}

impl Check {
    pub async fn run(self, out: &Output) -> Outcome {
        let pack = self.pack.read()?;
        // Each quote begins as missing, and keeps its best finding in any of the conversations.
        let mut findings = pack.check(&History::default());
        let mut look = |history| {
            for (best, found) in findings.iter_mut().zip(pack.check(&history)) {
                if found.status > best.status {
                    *best = found;
                }
            }
            Ok(())
        };
        for file in &self.files {
            import(file)?.source_uri(self.source_uri.clone()).each(&mut look).map_err(|error| {
                error.code.because(format!("{}: {}", file.display(), error.detail))
            })?;
        }
        for binding in &self.thread {
            look(thread(binding, out).await?)?;
        }
        let rows = (findings.iter())
            .map(|found| [found.number.to_string(), word(found.status), found.reason.to_owned()]);
        out.text(&table(["QUOTE", "STATUS", "WHY"], rows))?;
        let result = Map::from_iter([("quotes".to_owned(), json!(findings))]);
        let doubtful = findings.iter().filter(|found| found.status != SourceStatus::Unchanged);
        match doubtful.count() {
            0 => out.result(result, String::new),
            n => {
                let detail = format!("no source bears out {}", count(n as u64, "quote"));
                let any_missing = findings.iter().any(|it| it.status == SourceStatus::Missing);
                let remedy = if any_missing { NAME_ALL } else { MAKE_AGAIN };
                Err(Failure::new(Reason::SourceDiffers, detail, remedy).with_result(result))
            }
        }
    }
}
