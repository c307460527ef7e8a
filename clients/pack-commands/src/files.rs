//! Reading and writing a pack's file.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use relay_kit::{Failure, Outcome, Output, render::count};
use relay_packs::{Pack, Size};
use serde_json::json;

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PackFile {
    /// A pack as JSON or Markdown; - for standard input
    pack: PathBuf,
}

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Destination {
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE", display_order = 50)]
    output: Option<PathBuf>,

    /// [default: md for a file named *.md, otherwise json]
    #[arg(long, ignore_case = true, display_order = 51)]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    /// Also read by Context Relay
    Json,
    /// The prompt, then the pack as an encoded block
    Md,
}

impl PackFile {
    pub fn read(&self) -> Outcome<Pack> {
        if self.pack == Path::new("-") {
            return Ok(Pack::read(io::stdin())?);
        }
        let file =
            File::open(&self.pack).map_err(|cause| Failure::unreadable(&self.pack, &cause))?;
        Ok(Pack::read(file)?)
    }
}

impl Destination {
    /// A pack holds only what was selected, so writing it over its source would lose the rest.
    pub fn spare(&self, source: Option<&Path>) -> Outcome {
        let Some((source, output)) = source.zip(self.output.as_deref()) else { return Ok(()) };
        let Ok(output) = output.canonicalize() else { return Ok(()) };
        let is_output = |path: &Path| path.canonicalize().is_ok_and(|real| real == output);
        // A folder's entries may be links to files elsewhere.
        let mut entries = fs::read_dir(source).into_iter().flatten().flatten();
        if is_output(source) || entries.any(|entry| is_output(&entry.path())) {
            let detail = "--output names a file of the source";
            return Err(Failure::usage(detail, "Name another file."));
        }
        Ok(())
    }

    pub fn write(&self, pack: &Pack, out: &Output) -> Outcome {
        warn_of_secrets(pack, out);
        let extension = self.output.as_deref().and_then(Path::extension);
        let named_md = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
        let markdown = self.format.map_or(named_md, |format| format == Format::Md);
        let text = if markdown { pack.to_markdown() } else { pack.to_json() };
        let Some(path) = &self.output else {
            let result =
                if markdown { json!({ "markdown": text }) } else { json!(pack.outgoing()) };
            return out.result(result, || text);
        };
        replace(path, &text).map_err(|cause| Failure::unwritable(path, &cause))?;
        let (quotes, size) = (pack.excerpts.len(), Size::of(&pack.prompt()));
        let result = json!({ "path": path.to_string_lossy(), "quotes": quotes, "size": size });
        out.result(result, || format!("Wrote {}: {}.", path.display(), summary(pack)))
    }
}

/// A file is replaced whole or not at all. A link, a device or a pipe is written through.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, text);
    }
    relay_base::replace_file(path, text)
}

pub fn summary(pack: &Pack) -> String {
    let quotes = count(pack.excerpts.len() as u64, "quote");
    let background = count(pack.outgoing().memory.len() as u64, "piece");
    let tokens = Size::of(&pack.prompt()).tokens;
    format!("{quotes}, {background} of background, about {tokens} tokens")
}

pub fn warn_of_secrets(pack: &Pack, out: &Output) {
    for secret in pack.secrets() {
        out.note(format_args!("warning: likely secret in {secret}"));
    }
}
