//! `relay redact`.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use relay_base::text::{self, NotText};
use relay_kit::{Failure, Outcome, Output, Reason, Secrets, secrets::read};
use relay_sdk::v1::AttachedFile;
use serde_json::json;

type Counts = BTreeMap<&'static str, usize>;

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
        report(&redacted.counts, out);
        out.text(&redacted.text)?;
        out.result(json!({ "text": redacted.text, "redactions": redacted.counts }), String::new)
    }
}

/// Redacts each text of a request apart, so that no finding can reach across the fence between two.
pub(crate) fn request<'a>(
    texts: impl Iterator<Item = &'a mut String>,
    secrets: &Secrets,
    out: &Output,
) -> Outcome {
    let (redactor, mut counts) = (secrets.redactor()?, Counts::new());
    for text in texts {
        // The bytes may not have been decoded, and UTF-16 would pass every rule.
        if text.contains('\0') {
            return Err(not_text("the text to redact", NotText::Nul));
        }
        let redacted = redactor.redact(text);
        redacted.counts.into_iter().for_each(|(rule, n)| *counts.entry(rule).or_default() += n);
        *text = redacted.text;
    }
    report(&counts, out);
    Ok(())
}

/// Redacts those that are text. One without a secret keeps its bytes.
pub(crate) fn attachments(files: &mut [AttachedFile], secrets: &Secrets, out: &Output) -> Outcome {
    for file in files {
        let text = match relay_base::text::decode(&file.content) {
            Ok(text) => text,
            Err(_) if relay_kit::attachments::secrets(std::slice::from_ref(file)).is_empty() => {
                out.note(format_args!("{} is not text, so nothing in it was redacted", file.name));
                continue;
            }
            Err(cause) => return Err(not_text(&file.name, cause)),
        };
        let redacted = secrets.redact(&text)?;
        report(&redacted.counts, out);
        if redacted.text != text {
            file.content = redacted.text.into_bytes();
        }
    }
    Ok(())
}

fn not_text(name: &str, cause: NotText) -> Failure {
    Failure::new(Reason::NotText, format!("{name} {cause}"), NotText::REMEDY)
}

/// Tells which rules removed how much.
fn report(counts: &Counts, out: &Output) {
    let counts: Vec<_> = counts.iter().map(|(rule, n)| format!("{rule} ({n})")).collect();
    if !counts.is_empty() {
        out.note(format_args!("redacted: {}", counts.join(", ")));
    }
}
