//! `relay redact`.

use std::{
    io,
    path::{Path, PathBuf},
};

use relay_base::text::{self, NotText};
use relay_kit::{Failure, Outcome, Output, Reason, Secrets, secrets::read};
use relay_redact::Redacted;
use serde_json::json;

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
        let text = text::decode(&bytes).map_err(|cause| not_text("standard input", cause))?;
        let redacted = secrets.redact(&text)?;
        report(&redacted, out);
        out.text(&redacted.text)?;
        out.result(json!({ "text": redacted.text, "redactions": redacted.counts }), String::new)
    }
}

/// Redacts a request. Its bytes may not have been decoded, and UTF-16 would pass every rule.
pub(crate) fn request(text: &str, secrets: &Secrets, out: &Output) -> Outcome<String> {
    if text.contains('\0') {
        return Err(not_text("the text to redact", NotText::Nul));
    }
    let redacted = secrets.redact(text)?;
    report(&redacted, out);
    Ok(redacted.text)
}

fn not_text(name: &str, cause: NotText) -> Failure {
    Failure::new(Reason::NotText, format!("{name} {cause}"), NotText::REMEDY)
}

/// Tells which rules removed how much.
fn report(redacted: &Redacted, out: &Output) {
    let counts: Vec<_> = redacted.counts.iter().map(|(rule, n)| format!("{rule} ({n})")).collect();
    if !counts.is_empty() {
        out.note(format_args!("redacted: {}", counts.join(", ")));
    }
}
