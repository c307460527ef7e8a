//! Where a command's conversations come from.

use std::io;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use relay_kit::{Failure, Outcome, Output};
use relay_packs::import::Report;
use relay_packs::{Code, History, Import, bound};

/// A smaller file is read before a bar could be seen.
const BAR_FROM_BYTES: u64 = 4 << 20;

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Source {
    /// A chat export (JSON, zip or folder), session log, transcript or pack; - for standard input
    #[arg(required_unless_present = "thread")]
    pub file: Option<PathBuf>,

    /// Read the conversation bound as NAME instead of a file
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "source_uri"], display_order = 40)]
    thread: Option<String>,

    /// What a pack calls this source. Without ids of its own, a source needs one to be checked later
    #[arg(long, value_name = "URI", display_order = 41)]
    source_uri: Option<String>,
}

impl Source {
    /// Hands over each conversation as it is read.
    pub async fn each(
        &self,
        out: &Output,
        mut take: impl FnMut(History) -> relay_packs::Result<()>,
    ) -> Outcome<Report> {
        let Some(binding) = &self.thread else { return Ok(self.import()?.each(take)?) };
        let history = thread(binding, out).await?;
        let mut report = Report::default();
        (report.conversations, report.messages) = (1, history.dialogue().count());
        take(history)?;
        Ok(report)
    }

    pub async fn one(&self, name: Option<&str>, out: &Output) -> Outcome<(History, Report)> {
        match &self.thread {
            Some(binding) => Ok((thread(binding, out).await?, Report::default())),
            None => self.import()?.one(name).map_err(|error| match error.code {
                Code::AmbiguousConversation => Failure::from(error).with_remedy(
                    "Name one with --conversation; `relay pack import FILE` lists them.",
                ),
                _ => error.into(),
            }),
        }
    }

    fn import(&self) -> Outcome<Import> {
        let path = self.file.as_deref().unwrap_or(Path::new("-"));
        Ok(import(path)?.source_uri(self.source_uri.clone()))
    }
}

/// On a terminal it shows a progress bar, which is gone once the import is.
pub fn import(path: &Path) -> Outcome<Import> {
    let import =
        if path == Path::new("-") { Import::stream(io::stdin())? } else { Import::path(path) };
    let style =
        ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}, {eta} left");
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    Ok(import.progress(move |read, total| {
        if total >= BAR_FROM_BYTES {
            bar.set_length(total);
            bar.set_position(read);
        }
    }))
}

pub async fn thread(binding: &str, out: &Output) -> Outcome<History> {
    let history = bound::read(&relay_kit::connect(out).await?, binding).await?;
    if history.dialogue().next().is_none() {
        return Err(Code::EmptyHistory.because(format!("`{binding}` has no messages yet")).into());
    }
    history.warnings.iter().for_each(|warning| out.note(format_args!("warning: {warning}")));
    Ok(history)
}

/// Names what an import left out.
pub fn tell(report: &Report, out: &Output) {
    report.skipped.iter().for_each(|skipped| out.note(format_args!("skipped {skipped}")));
    report.warnings.iter().for_each(|warning| out.note(format_args!("warning: {warning}")));
}
