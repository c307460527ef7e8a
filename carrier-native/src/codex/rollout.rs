//! A thread's rollout file, for the two things that the protocol does not tell: the sandbox of a
//! thread that is not loaded, and tool calls that left no item in the history.

use std::{
    fs::File,
    io::{self, Cursor, Read, Seek, SeekFrom},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{connection::Connection, wire::Thread};

const CHUNK: u64 = 64 << 10;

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
}

trait Source: Read + Seek + Send + Sync {}
impl<T: Read + Seek + Send + Sync> Source for T {}

impl Rollout {
    /// The file, if the server shares our disk.
    pub fn local(thread: &Thread) -> Option<Self> {
        let file = File::open(thread.path.as_ref().filter(|path| path.is_file())?).ok()?;
        Some(Self { length: file.metadata().ok()?.len(), source: Box::new(file) })
    }

    /// The file, fetched whole through the server if need be.
    pub async fn open(connection: &Connection, thread: &Thread) -> Option<Self> {
        if let Some(local) = Self::local(thread) {
            return Some(local);
        }
        let answer: Value =
            connection.call("fs/readFile", json!({"path": thread.path})).await.ok()?;
        STANDARD.decode(answer["dataBase64"].as_str()?).ok().map(Self::from)
    }

    /// The first thing that `judge` makes of the records, newest first. It gets `None` for a line
    /// that is not a record, as a crash leaves one.
    pub async fn find<T: Send + 'static>(
        self,
        mut judge: impl FnMut(Option<Record>) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let search = move || self.search(|line| judge(serde_json::from_slice(line).ok()));
        spawn_blocking(search).await.ok()?.ok()?
    }

    fn search<T>(mut self, mut judge: impl FnMut(&[u8]) -> Option<T>) -> io::Result<Option<T>> {
        // The start of what has been read, which may be the end of a line.
        let mut rest = Vec::new();
        let mut position = self.length;
        while position > 0 {
            // Doubling keeps the work linear in the length of a very long line.
            let step = position.min(CHUNK.max(rest.len() as u64));
            position -= step;
            let mut bytes = vec![0; step as usize];
            self.source.seek(SeekFrom::Start(position))?;
            self.source.read_exact(&mut bytes)?;
            bytes.append(&mut rest);

            let mut lines = bytes.split(|byte| *byte == b'\n');
            if position > 0 {
                rest = lines.next().unwrap_or_default().to_vec();
            }
            if let Some(found) = lines.rev().filter(|line| !line.is_empty()).find_map(&mut judge) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Whether the model called a tool in `turn`, which must be the last. A command that was cut
    /// off by a crash, and several of Codex's own tools, show nowhere else.
    pub async fn called_tools(self, turn: &str) -> Option<bool> {
        let turn = turn.to_owned();
        let judge = move |record: Option<Record>| {
            let Some(Record { kind, payload }) = record else { return Some(None) };
            match (kind.as_str(), payload["type"].as_str()?) {
                ("response_item", "message" | "reasoning" | "compaction") => None,
                ("response_item", _) => Some(Some(true)),
                ("event_msg", "task_started") => {
                    Some((payload["turn_id"] == turn).then_some(false))
                }
                _ => None,
            }
        };
        self.find(judge).await?
    }
}

impl From<Vec<u8>> for Rollout {
    fn from(bytes: Vec<u8>) -> Self {
        Self { length: bytes.len() as u64, source: Box::new(Cursor::new(bytes)) }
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

    #[tokio::test]
    async fn no_tools_is_claimed_only_for_a_turn_read_back_to_its_start() {
        let started = r#"{"type":"event_msg","payload":{"type":"task_started","turn_id":"u"}}"#;
        let said = r#"{"type":"response_item","payload":{"type":"message"}}"#;
        let called = r#"{"type":"response_item","payload":{"type":"function_call"}}"#;
        for (lines, turn, expected) in [
            (vec![called, started, said], "u", Some(false)),
            (vec![started, called, said], "u", Some(true)),
            (vec![started, said, r#"{"type":"response_it"#], "u", None),
            (vec![started, said], "an earlier turn", None),
            (vec![said], "u", None),
        ] {
            let rollout = Rollout::from(lines.join("\n").into_bytes());
            assert_eq!(rollout.called_tools(turn).await, expected, "{lines:?}");
        }
    }
}
