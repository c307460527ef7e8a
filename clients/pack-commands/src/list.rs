//! `relay pack import`

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use relay_kit::{Outcome, Output, render::count, render::table};
use relay_packs::{Error, History, abridge};
use serde_json::json;

use crate::source::{Source, tell};

const BATCH_BYTES: usize = 64 << 10;

/// List the conversations in a file, or the messages of one
///
/// Nothing is stored. The format is told by the file's shape.
#[derive(Debug, clap::Args)]
pub struct List {
    #[command(flatten)]
    source: Source,

    /// Only the conversation with this number, id or title
    #[arg(long, short, value_name = "NAME", conflicts_with = "thread")]
    conversation: Option<String>,
}

/// An import can fail at its last byte and may not fit in memory, so what it will print waits in a
/// temporary file.
struct Listing {
    json: bool,
    lines: BufWriter<File>,
    count: u64,
    /// The conversation, while there is just one.
    only: Option<History>,
}

impl List {
    pub async fn run(self, out: &Output) -> Outcome {
        let lines = BufWriter::new(tempfile::tempfile().map_err(Error::from)?);
        let mut listing = Listing { json: out.json, lines, count: 0, only: None };
        let report = match self.conversation.as_deref() {
            None => self.source.each(out, |history| Ok(listing.add(history)?)).await?,
            name => {
                let (history, report) = self.source.one(name, out).await?;
                listing.add(history).map_err(Error::from)?;
                report
            }
        };
        tell(&report, out);
        let print = |text: &str| Output::default().text(text);
        if out.json {
            let head = json!(report).to_string();
            print(&format!("{},\"conversations\":[", head.strip_suffix('}').unwrap_or_default()))?;
            listing.replay(print)?;
            print("]}\n")
        } else if let Some(history) = &listing.only {
            print(&messages(history))
        } else {
            print("     #  MESSAGES  TITLE\n")?;
            listing.replay(print)?;
            out.note("`--conversation NUMBER` lists the messages of one");
            Ok(())
        }
    }
}

impl Listing {
    fn add(&mut self, history: History) -> io::Result<()> {
        self.count += 1;
        if self.json {
            self.lines.write_all(if self.count == 1 { b"" } else { b"," })?;
            return write_json(&history, &mut self.lines);
        }
        let (number, length) = (self.count, history.dialogue().count());
        writeln!(self.lines, "{number:>6}  {length:>8}  {}", history.label())?;
        self.only = (number == 1).then_some(history);
        Ok(())
    }

    fn replay(self, print: impl Fn(&str) -> Outcome) -> Outcome {
        let mut file = self.lines.into_inner().map_err(|error| Error::from(error.into_error()))?;
        file.rewind().map_err(Error::from)?;
        let (end, mut batch) = (if self.json { "" } else { "\n" }, String::new());
        for line in BufReader::new(file).lines() {
            batch.extend([&line.map_err(Error::from)?, end]);
            if batch.len() >= BATCH_BYTES {
                print(&std::mem::take(&mut batch))?;
            }
        }
        print(&batch)
    }
}

/// Writes a message to a line, so that no second copy of a long conversation is ever in memory.
fn write_json(history: &History, to: &mut impl Write) -> io::Result<()> {
    writeln!(to, r#"{{"id":{},"title":{},"messages":["#, json!(history.id), json!(history.title))?;
    for (number, message) in (1..).zip(history.dialogue()) {
        let message = json!({
            "number": number,
            "id": message.message_id,
            "role": message.role,
            "timestamp": message.timestamp,
            "text": message.text,
        });
        writeln!(to, "{}{message}", if number == 1 { "" } else { "," })?;
    }
    writeln!(to, "]}}")
}

fn messages(history: &History) -> String {
    let rows = (1..).zip(history.dialogue()).map(|(number, message): (u64, _)| {
        [number.to_string(), message.role.to_string(), abridge(&message.text, 80)]
    });
    let length = count(history.dialogue().count() as u64, "message");
    format!("{} ({length})\n\n{}", history.label(), table(["#", "ROLE", "TEXT"], rows))
}
