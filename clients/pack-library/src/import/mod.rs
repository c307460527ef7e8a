//! Reads conversations from files, telling their formats by shape.
//!
//! `source` unpacks and decodes a file, `records` cuts the stream into JSON records, and `formats`
//! turns records into histories. Only one conversation is in memory at a time.

mod export;
mod formats;
mod json;
mod records;
mod report;
mod source;

use std::path::PathBuf;

pub use report::{Format, Report, Skipped};

use crate::input::MAX_RECORD_BYTES;
use crate::text::abridge;
use crate::{Code, History, Result};
use formats::Reader;
use source::Source;

/// The most text that one import reads, after unpacking.
pub const MAX_INPUT_BYTES: u64 = 4 << 30;
/// How deeply JSON may nest.
const MAX_DEPTH: usize = 100;
/// How many times its packed size an archive may grow. Real exports grow about tenfold.
const MAX_UNPACK_RATIO: u64 = 500;

/// Is told the bytes read so far and the bytes in all.
type Progress = Box<dyn FnMut(u64, u64) + Send>;

/// One file to read.
pub struct Import {
    source: Source,
    source_uri: Option<String>,
    progress: Progress,
}

impl Import {
    /// A JSON, JSONL, Markdown, text, zip or zstd file, or the folder of an unzipped export.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::Path(path.into()))
    }

    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Source::Bytes(bytes.into()))
    }

    /// Reads a pipe, by way of a temporary file.
    pub fn stream(input: impl std::io::Read) -> Result<Self> {
        source::spool(input).map(Self::file)
    }

    /// Reads an open file from its start.
    pub fn file(file: std::fs::File) -> Self {
        Self::new(Source::File(file))
    }

    fn new(source: Source) -> Self {
        Self { source, source_uri: None, progress: Box::new(|_, _| {}) }
    }

    /// What packs should call the source, in place of the name that its format gives it.
    pub fn source_uri(self, uri: Option<String>) -> Self {
        Self { source_uri: uri.filter(|uri| !uri.is_empty()), ..self }
    }

    pub fn progress(self, progress: impl FnMut(u64, u64) + Send + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Hands over each conversation as it is read, empty ones too. The import may still fail
    /// afterwards, so commit to nothing until it returns.
    pub fn each(self, mut take: impl FnMut(History) -> Result<()>) -> Result<Report> {
        let mut reader = Reader::new(self.source_uri, &mut take);
        let unread = source::read(self.source, self.progress, &mut |stream| reader.read(stream))?;
        reader.finish(unread)
    }

    /// The conversation with this number, id or title; with no name, the only one there is. `#2`
    /// is the second, for a file whose ids are numbers too.
    pub fn one(self, name: Option<&str>) -> Result<(History, Report)> {
        let place = name.and_then(|name| name.strip_prefix('#')?.parse::<usize>().ok());
        let (mut chosen, mut matches, mut number) = (None, Vec::new(), 0);
        let report = self.each(|history| {
            number += 1;
            let wanted = match (place, name) {
                (Some(place), _) => place == number,
                (None, Some(name)) => [&history.id, &history.title, &Some(number.to_string())]
                    .iter()
                    .any(|known| known.as_deref() == Some(name)),
                (None, None) => history.dialogue().next().is_some(),
            };
            if wanted {
                matches.push(number);
                chosen.get_or_insert(history);
            }
            Ok(())
        })?;
        let detail = match (chosen, &matches[..], name.map(|name| abridge(name, 60))) {
            (Some(history), [_], _) => return Ok((history, report)),
            (_, [a, b, ..], Some(name)) => {
                format!("{name:?} could mean conversation '#{a}' or '#{b}'; use one of those")
            }
            (_, _, Some(name)) => format!("none of the {number} conversations is {name:?}"),
            (_, _, None) => format!("the file has {} conversations", matches.len()),
        };
        Err(Code::AmbiguousConversation.because(detail))
    }
}
