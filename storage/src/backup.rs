//! The backup format: JSON lines between a header and the SHA-256 of all that came before.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use relay_rules::{Reason, Target, Time};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Embedded, Error, FORMAT, Record, Result, forms::Stored};

/// Room for the largest exchange with every character escaped.
const MAX_LINE_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Header {
    relay_backup: u64,
    store: String,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    sha256: String,
}

/// Turns a store's records into the lines of a backup.
#[derive(Default)]
pub struct Encoder(Sha256);

impl Encoder {
    pub fn header(&mut self, store: &str) -> Result<Vec<u8>> {
        self.line(&Header { relay_backup: FORMAT, store: store.to_owned() })
    }

    pub fn record(&mut self, record: &Record) -> Result<Vec<u8>> {
        self.line(&record.to_form())
    }

    pub fn trailer(mut self) -> Result<Vec<u8>> {
        self.line(&Trailer { sha256: hex::encode(self.0.clone().finalize()) })
    }

    fn line(&mut self, value: &impl Serialize) -> Result<Vec<u8>> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.0.update(&line);
        Ok(line)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Restored {
    pub exchanges: u64,
    pub unfinished: u64,
    /// The callers whose tokens work.
    pub tokens: BTreeSet<String>,
    /// The bindings that may be sent to, with their targets.
    pub send_grants: BTreeMap<String, Target>,
}

impl Restored {
    pub(crate) fn count(&mut self, record: &Record) {
        match record {
            Record::Exchange(exchange, _) => {
                self.exchanges += 1;
                self.unfinished += u64::from(exchange.ending.is_none());
            }
            Record::Caller(caller) => {
                self.tokens.insert(caller.name.clone());
            }
            Record::Binding(binding) if binding.grants.send.is_some() => {
                self.send_grants.insert(binding.name.clone(), binding.target.clone());
            }
            _ => {}
        }
    }
}

/// Makes a new store at `store` from a backup. It appears only if the whole backup is sound.
///
/// The old store may have gone on after the copy was made, so nothing unfinished will be sent.
/// The store keeps `now`, which makes each lane look for the ids that it has forgotten.
pub fn restore(backup: &Path, store: &Path, now: Time) -> Result<Restored> {
    let file = File::open(backup).map_err(unreadable)?;
    let mut lines = Lines { reader: BufReader::new(file), hasher: Sha256::new(), number: 0 };
    let header: Header = lines.next(1 << 10).and_then(|line| lines.parse(&line))?;
    if header.relay_backup > FORMAT {
        return Err(Error::NewerFormat(header.relay_backup));
    }
    let mut restored = Restored::default();
    Embedded::create_from(store, &header.store, now, || {
        let digest = hex::encode(lines.hasher.clone().finalize());
        let line = lines.next(MAX_LINE_BYTES)?;
        if line.starts_with(b"{\"sha256\"") {
            let whole = lines.parse::<Trailer>(&line)?.sha256 == digest
                && lines.reader.fill_buf()?.is_empty();
            return if whole { Ok(None) } else { Err(Error::BadBackup("it was changed".into())) };
        }
        let mut record = Record::from_form(lines.parse(&line)?);
        restored.count(&record);
        match &mut record {
            Record::Exchange(exchange, _) => {
                exchange.settle_wake_up(Err(Reason::Restored.into()));
                if exchange.ending.is_none() {
                    exchange.restore();
                }
            }
            Record::Schedule(schedule) if !schedule.is_done() => schedule.abort(Reason::Restored),
            _ => {}
        }
        Ok(Some(record))
    })?;
    Ok(restored)
}

fn unreadable(cause: io::Error) -> Error {
    Error::BadBackup(format!("it cannot be read: {cause}"))
}

struct Lines {
    reader: BufReader<File>,
    hasher: Sha256,
    number: u64,
}

impl Lines {
    fn next(&mut self, limit: u64) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        self.reader.by_ref().take(limit).read_until(b'\n', &mut line).map_err(unreadable)?;
        self.number += 1;
        if !line.ends_with(b"\n") {
            return Err(Error::BadBackup(format!("line {} is cut off", self.number)));
        }
        self.hasher.update(&line);
        Ok(line)
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, line: &[u8]) -> Result<T> {
        serde_json::from_slice(line)
            .map_err(|_| Error::BadBackup(format!("line {} is malformed", self.number)))
    }
}
