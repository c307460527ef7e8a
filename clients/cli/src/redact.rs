//! `relay redact`.

use std::{
    io,
    path::{Path, PathBuf},
};

use relay_redact::Redacted;
use serde_json::json;

use crate::{Failure, Outcome, Output, Secrets, decode, secrets::read};

#[derive(Debug, clap::Args)]
pub struct Redact {
    /// The folder whose .env files hold values to remove
    #[arg(long, value_name = "PATH", default_value = ".")]
    dir: PathBuf,
}

impl Redact {
    pub(crate) fn run(self, out: &Output) -> Outcome {
        let secrets = Secrets::around(&self.dir)?;
        let bytes = read(io::stdin(), Path::new("standard input"))?;
        // Undecoded, UTF-16 would pass every rule with its secrets intact.
        let (text, change) = decode::file(&bytes).map_err(|cause| {
            let detail = format!("standard input {cause}");
            Failure::new("not_text", detail, "Convert it to UTF-8, as with `iconv -t UTF-8`.")
        })?;
        if let Some(change) = change {
            out.note(format_args!("standard input: {change}"));
        }
        let redacted = secrets.redact(&text)?;
        report(&redacted, out);
        out.text(&redacted.text)?;
        out.result(json!({ "text": redacted.text, "redactions": redacted.counts }), String::new)
    }
}

/// Tells which rules removed how much.
pub(crate) fn report(redacted: &Redacted, out: &Output) {
    let counts: Vec<_> = redacted.counts.iter().map(|(rule, n)| format!("{rule} ({n})")).collect();
    if !counts.is_empty() {
        out.note(format_args!("redacted: {}", counts.join(", ")));
    }
}
