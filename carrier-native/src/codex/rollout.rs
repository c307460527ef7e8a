//! A thread's rollout file, for what the protocol does not tell: the sandbox of a thread that is
//! not loaded, and whatever left no item in the history.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek},
    path::PathBuf,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rev_lines::RawRevLines;
use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{connection::Connection, wire::Thread};

const CHUNK: u64 = 64 << 10;

/// A compressed file cannot be read from its end, so it is unpacked in memory, up to this size.
const LARGEST_UNPACKED: u64 = 1 << 30;

/// One line of the file.
#[derive(Deserialize)]
pub struct Record {
    #[serde(rename = "type")]
    pub kind: String,
    pub payload: Value,
}

/// The file as it was when opened; what is appended later is not seen.
pub struct Rollout {
    source: Box<dyn Source>,
    length: u64,
    compressed: bool,
}

trait Source: Read + Seek + Send + Sync {}
impl<T: Read + Seek + Send + Sync> Source for T {}

impl Rollout {
    /// The file, if the server shares our disk.
    pub fn local(thread: &Thread) -> Option<Self> {
        places(thread).filter(|(path, _)| path.is_file()).find_map(|(path, compressed)| {
            let file = File::open(path).ok()?;
            Some(Self { length: file.metadata().ok()?.len(), source: Box::new(file), compressed })
        })
    }

    /// The file, fetched whole through the server if need be.
    pub async fn open(connection: &Connection, thread: &Thread) -> Option<Self> {
        if let Some(local) = Self::local(thread) {
            return Some(local);
        }
        for (path, compressed) in places(thread) {
            if let Ok(answer) = connection.call::<Value>("fs/readFile", json!({"path": path})).await
            {
                let bytes = STANDARD.decode(answer["dataBase64"].as_str()?).ok()?;
                return Some(Self { compressed, ..bytes.into() });
            }
        }
        None
    }

    /// All that `read` makes of the records, oldest first, from the newest one that `is_first` on.
    /// `read` gets `None` for a line that is not a record, as a crash leaves one.
    pub async fn since<T: Send + 'static>(
        self,
        read: fn(Option<Record>) -> Option<T>,
        is_first: impl Fn(&T) -> bool + Send + 'static,
    ) -> Option<Vec<T>> {
        let collect = move || {
            let mut found = Vec::new();
            self.unpacked()?.search(|line| {
                found.push(read(serde_json::from_slice(line).ok())?);
                found.last().is_some_and(&is_first).then_some(())
            })?;
            found.reverse();
            io::Result::Ok(found)
        };
        spawn_blocking(collect).await.ok()?.ok()
    }

    fn unpacked(self) -> io::Result<Self> {
        if !self.compressed {
            return Ok(self);
        }
        let (mut packed, mut bytes) = (BufReader::new(self.source), Vec::new());
        let decoder = StreamingDecoder::new(&mut packed).map_err(io::Error::other)?;
        decoder.take(LARGEST_UNPACKED).read_to_end(&mut bytes)?;
        // Without its end, an old record would pass for the last one.
        match packed.read(&mut [0])? {
            0 => Ok(bytes.into()),
            _ => Err(io::ErrorKind::FileTooLarge.into()),
        }
    }

    fn search<T>(self, mut judge: impl FnMut(&[u8]) -> Option<T>) -> io::Result<Option<T>> {
        let lines = RawRevLines::with_capacity(CHUNK as usize, self.source.take(self.length));
        let mut found = lines.filter_map(|line| match line {
            Ok(line) if line.is_empty() => None,
            line => line.map(|line| judge(&line)).transpose(),
        });
        found.next().transpose()
    }
}

/// Where the file may be, and whether it is compressed there. Codex goes on naming the plain file
/// after it has compressed it.
fn places(thread: &Thread) -> impl Iterator<Item = (PathBuf, bool)> + use<> {
    let named = thread.path.clone().into_iter();
    named.flat_map(|path| match path.extension().is_some_and(|it| it == "zst") {
        true => vec![(path, true)],
        false => vec![(path.clone(), false), (path.with_added_extension("zst"), true)],
    })
}

impl From<Vec<u8>> for Rollout {
    fn from(bytes: Vec<u8>) -> Self {
        Self { length: bytes.len() as u64, source: Box::new(Cursor::new(bytes)), compressed: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_any_length_come_whole_and_newest_first() {
        let lengths = [3, 200_000, 1, CHUNK as usize - 1, CHUNK as usize, 7];
        let text = lengths.map(|length| "x".repeat(length)).join("\n");
        let mut seen = Vec::new();
        let none = Rollout::from(text.into_bytes()).search(|line| {
            seen.insert(0, line.len());
            None::<()>
        });
        assert_eq!((none.unwrap(), seen), (None, lengths.to_vec()));
    }
}
