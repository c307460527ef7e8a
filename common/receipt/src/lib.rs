//! The receipt format and its offline verification.
//!
//! An exchange's evidence is one folder: the request with its attachments, the reply and the receipt.
//! The receipt holds the digests of the others, and its own digest stands in its name.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub const SCHEMA_VERSION: u64 = 1;
pub const REQUEST_FILE: &str = "request.txt";
pub const RESPONSE_FILE: &str = "response.txt";

/// Room for the largest reply with every character escaped.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Each names the file at fault.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not a receipt: {problem}", path.display())]
    NotAReceipt { path: PathBuf, problem: String },
    #[error("{} has schema version {version}, which needs a newer Relay", path.display())]
    NewerSchema { path: PathBuf, version: u64 },
    #[error("{} was changed: its SHA-256 is {found}, not {expected}", path.display())]
    Changed { path: PathBuf, expected: String, found: String },
}

impl Error {
    /// The file at fault.
    pub fn path(&self) -> &Path {
        match self {
            Self::Unreadable { path, .. }
            | Self::NotAReceipt { path, .. }
            | Self::NewerSchema { path, .. }
            | Self::Changed { path, .. } => path,
        }
    }
}

/// What a receipt that verified says.
#[derive(Debug, Deserialize)]
pub struct Receipt {
    pub exchange_id: String,
    pub caller: String,
    pub target_identity: String,
    pub state: String,
    pub delivery: String,
    pub reason: String,
    pub missing_proof: Vec<String>,
    #[serde(default)]
    pub notes: Vec<String>,
    pub request_sha256: String,
    pub remote_assistant_sha256: Option<String>,
    remote_assistant_text: Option<String>,
    #[serde(default)]
    attachments: Vec<Attachment>,
    #[serde(skip)]
    pub receipt_sha256: String,
    /// The files that were checked, the receipt first.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

#[derive(Debug, Deserialize)]
struct Attachment {
    name: String,
    sha256: String,
}

/// The file of the attachment at `index`. It keeps a plain extension, so that it can be opened.
pub fn attachment_file(index: usize, name: &str) -> String {
    let is_plain = |it: &&str| {
        (1..=10).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let extension = name.rsplit_once('.').map(|(_, it)| it).filter(is_plain).unwrap_or("bin");
    format!("attachment-{}.{extension}", index + 1)
}

pub fn file_name(sha256: &str) -> String {
    format!("receipt-{sha256}.json")
}

/// Checks a receipt, or the one receipt in a folder, against its name and the files beside it.
pub fn verify(path: &Path) -> Result<Receipt, Error> {
    if !path.is_dir() {
        return check(path, read);
    }
    let entries =
        fs::read_dir(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    check(&only_receipt(path, entries.flatten().map(|entry| entry.path()))?, read)
}

/// The same for files that are in memory, by their names. Errors speak of them as being in `place`.
pub fn verify_files(place: &Path, files: &[(&str, &[u8])]) -> Result<Receipt, Error> {
    let read = |path: &Path| {
        let file = files.iter().find(|(name, _)| place.join(name) == path);
        let absent =
            || Error::Unreadable { path: path.to_owned(), cause: io::ErrorKind::NotFound.into() };
        file.map(|(_, content)| *content).ok_or_else(absent)
    };
    check(&only_receipt(place, files.iter().map(|(name, _)| place.join(name)))?, read)
}

fn check<B: AsRef<[u8]>>(
    path: &Path,
    read: impl Fn(&Path) -> Result<B, Error>,
) -> Result<Receipt, Error> {
    let malformed = |problem: String| Error::NotAReceipt { path: path.to_owned(), problem };
    let bytes = read(path)?;
    let named = digest_in_name(path)
        .ok_or_else(|| malformed("its name must stay receipt-<its SHA-256>.json".into()))?;
    compare(path, bytes.as_ref(), named)?;

    let json: Value =
        serde_json::from_slice(bytes.as_ref()).map_err(|error| malformed(error.to_string()))?;
    match json["schema_version"].as_u64() {
        Some(SCHEMA_VERSION) => {}
        Some(version @ 2..) => return Err(Error::NewerSchema { path: path.to_owned(), version }),
        _ => return Err(malformed("it has no schema version".into())),
    }
    let mut receipt = Receipt::deserialize(json).map_err(|error| malformed(error.to_string()))?;
    if receipt.remote_assistant_text.as_ref().map(sha256) != receipt.remote_assistant_sha256 {
        return Err(malformed("the reply in it does not have the digest that it states".into()));
    }
    if !matches!(&*receipt.state, "completed" | "failed" | "cancelled") {
        return Err(malformed("its exchange is not final".into()));
    }

    receipt.receipt_sha256 = named.to_owned();
    receipt.files.push(path.to_owned());
    let mut beside = vec![(REQUEST_FILE.to_owned(), &receipt.request_sha256)];
    let attached = receipt.attachments.iter().enumerate();
    beside.extend(attached.map(|(index, it)| (attachment_file(index, &it.name), &it.sha256)));
    beside.extend(receipt.remote_assistant_sha256.iter().map(|it| (RESPONSE_FILE.to_owned(), it)));
    for (name, digest) in beside {
        let file = path.with_file_name(name);
        compare(&file, read(&file)?.as_ref(), digest)?;
        receipt.files.push(file);
    }
    Ok(receipt)
}

fn only_receipt(folder: &Path, paths: impl Iterator<Item = PathBuf>) -> Result<PathBuf, Error> {
    let receipts: Vec<_> = paths.filter(|path| digest_in_name(path).is_some()).collect();
    <[_; 1]>::try_from(receipts).map(|[path]| path).map_err(|found| Error::NotAReceipt {
        path: folder.to_owned(),
        problem: format!("it has {} receipts in it", found.len()),
    })
}

fn digest_in_name(path: &Path) -> Option<&str> {
    let digest = path.file_name()?.to_str()?.strip_prefix("receipt-")?.strip_suffix(".json")?;
    (digest.len() == 64).then_some(digest)
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bounded = |file: fs::Metadata| match file.is_file() && file.len() <= MAX_FILE_BYTES {
        true => fs::read(path),
        false => Err(io::Error::other("it is not a plain file of at most 256 MiB")),
    };
    let bytes = fs::metadata(path).and_then(bounded);
    bytes.map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn compare(path: &Path, bytes: &[u8], expected: &str) -> Result<(), Error> {
    let found = sha256(bytes);
    if found == expected {
        return Ok(());
    }
    Err(Error::Changed { path: path.to_owned(), expected: expected.to_owned(), found })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Writes a folder of evidence, with `change` laid over the receipt before it is named.
    fn evidence(change: Value) -> (tempfile::TempDir, PathBuf) {
        let result = json!({
            "exchange_id": "x", "caller": "local", "target_identity": "test:1", "schema_version": 1,
            "state": "completed", "delivery": "delivered", "reason": "reply_bound",
            "missing_proof": [], "request_sha256": sha256("ping"),
            "remote_assistant_text": "pong", "remote_assistant_sha256": sha256("pong"),
        });
        let fields = [result, change].into_iter().flat_map(|it| it.as_object().unwrap().clone());
        let text = Value::Object(fields.collect()).to_string();
        let folder = tempfile::tempdir().unwrap();
        let name = file_name(&sha256(&text));
        for (name, text) in [(REQUEST_FILE, "ping"), (RESPONSE_FILE, "pong"), (&name, &text)] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let path = folder.path().join(name);
        (folder, path)
    }

    #[test]
    fn a_change_to_any_file_or_its_loss_is_named() {
        let (folder, receipt) = evidence(json!({}));
        let files = verify(folder.path()).unwrap().files;
        assert_eq!(files.len(), 3);
        for file in files {
            let original = fs::read(&file).unwrap();
            fs::write(&file, [&original[..], b"\n"].concat()).unwrap();
            assert!(matches!(verify(&receipt), Err(Error::Changed { path, .. }) if path == file));
            fs::remove_file(&file).unwrap();
            assert!(
                matches!(verify(&receipt), Err(Error::Unreadable { path, .. }) if path == file)
            );
            fs::write(&file, original).unwrap();
        }
    }

    #[test]
    fn a_receipt_must_make_sense_as_well_as_match_its_name() {
        for (change, words) in [
            (json!({"remote_assistant_text": "other"}), "does not have the digest"),
            (json!({"remote_assistant_sha256": null}), "does not have the digest"),
            (json!({"state": "awaiting"}), "not final"),
            (json!({"schema_version": 2}), "newer Relay"),
            (json!({"request_sha256": 7}), "not a receipt"),
        ] {
            let (_folder, receipt) = evidence(change);
            let error = verify(&receipt).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
