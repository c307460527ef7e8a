//! How a command ends when it does not do its job.

use std::{io, path::Path};

use serde_json::{Map, Value};

use crate::Reason;

/// What every command returns.
pub type Outcome<T = ()> = Result<T, Failure>;

/// The exit codes besides 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Failed or refused.
    Failed = 1,
    /// Wrong usage.
    Usage = 2,
    /// Still pending when the waiting stopped.
    Pending = 3,
    /// Something may have been sent, and the outcome cannot be proved.
    Uncertain = 4,
    /// Someone else's message shared the turn.
    Interleaved = 5,
    /// A loop reached its cap before its goal.
    NotDone = 6,
}

/// A cause and its remedy, for a person and for a script.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Failure {
    pub reason: Reason,
    /// What went wrong.
    pub detail: String,
    /// What to do about it.
    pub remedy: String,
    pub exit: Exit,
    result: Option<Box<Map<String, Value>>>,
}

impl Failure {
    pub fn new(reason: Reason, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        let (detail, remedy) = (detail.into(), remedy.into());
        Self { reason, detail, remedy, exit: Exit::Failed, result: None }
    }

    pub fn usage(detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Reason::Usage, detail, remedy).with_exit(Exit::Usage)
    }

    pub fn unreadable(path: &Path, cause: &io::Error) -> Self {
        let detail = format!("cannot read {}: {cause}", path.display());
        Self::new(Reason::UnreadableFile, detail, "Check the path and its permissions.")
    }

    pub fn unwritable(path: &Path, cause: &io::Error) -> Self {
        let detail = format!("cannot write {}: {cause}", path.display());
        let remedy = "Check the path, its permissions and the free space.";
        Self::new(Reason::UnwritableFile, detail, remedy)
    }

    pub fn exists(path: &Path) -> Self {
        let detail = format!("{} already exists", path.display());
        Self::new(Reason::FileExists, detail, "Choose another place, or remove it first.")
    }

    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    pub fn with_exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    /// Adds what was found to the `--json` object. A `reason`, `detail` or `remedy` in `result` is
    /// printed there in place of the failure's, unless it is empty.
    pub fn with_result(self, result: Map<String, Value>) -> Self {
        Self { result: Some(Box::new(result)), ..self }
    }

    /// What another `relay` process printed with `--json`, if that is a failure.
    pub fn from_json(json: &Value) -> Option<Self> {
        let text = |key| json[key].as_str().unwrap_or_default();
        let reason = json["reason"].as_str()?;
        Some(Self::new(reason.into(), text("detail"), text("remedy")))
    }

    pub fn into_json(self) -> Map<String, Value> {
        let mut json = self.result.map(|result| *result).unwrap_or_default();
        for (key, text) in
            [("reason", self.reason.to_string()), ("detail", self.detail), ("remedy", self.remedy)]
        {
            if json.get(key).and_then(Value::as_str).is_none_or(str::is_empty) {
                json.insert(key.to_owned(), text.into());
            }
        }
        json
    }
}

impl From<relay_sdk::Error> for Failure {
    fn from(error: relay_sdk::Error) -> Self {
        let exit = match error {
            relay_sdk::Error::Unconfirmed { .. } => Exit::Uncertain,
            _ => Exit::Failed,
        };
        Self::new(Reason::of(&error), error.to_string(), error.remedy()).with_exit(exit)
    }
}

/// To a client, whatever is wrong with the settings or the home is a `bad_setting`.
impl From<relay_base::Error> for Failure {
    fn from(error: relay_base::Error) -> Self {
        relay_sdk::Error::from(error).into()
    }
}

impl From<relay_base::env_file::Error> for Failure {
    fn from(error: relay_base::env_file::Error) -> Self {
        Self::new(Reason::EnvironmentFailed, error.to_string(), "Mend the file, or name another.")
    }
}

impl From<relay_receipt::Error> for Failure {
    fn from(error: relay_receipt::Error) -> Self {
        use relay_receipt::Error;
        const FETCH: &str = "`relay evidence ID --out DIR` fetches the store's own copy.";
        let (reason, remedy) = match &error {
            Error::Changed { .. } => {
                (Reason::DigestMismatch, format!("Do not rely on it. {FETCH}"))
            }
            Error::Unreadable { .. } => (
                Reason::UnreadableFile,
                format!("Keep the receipt, the request and the reply in one folder. {FETCH}"),
            ),
            Error::NewerSchema { .. } => (Reason::NewerFormat, "Upgrade Relay.".to_owned()),
            _ => (Reason::NotAReceipt, "`relay show ID` gives a receipt's path.".to_owned()),
        };
        let result = Map::from_iter([
            ("verified".to_owned(), Value::from(false)),
            ("path".to_owned(), error.path().display().to_string().into()),
        ]);
        Self::new(reason, error.to_string(), remedy).with_result(result)
    }
}
