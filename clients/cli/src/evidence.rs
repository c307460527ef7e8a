//! `relay verify` and `relay evidence`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use relay_kit::{
    Exit, Failure, Outcome, Output, Reason, connect, follow,
    render::{Fields, count},
};
use relay_proto::json;
use relay_receipt::Receipt;
use relay_sdk::v1::EvidenceFile;
use serde_json::{Map, json};

use crate::which::Which;

#[derive(Debug, clap::Args)]
pub struct Verify {
    /// The receipt, or the folder or zip that holds it
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    receipt: Option<PathBuf>,

    /// Have the coordinator check every exchange in its store instead
    #[arg(long)]
    all: bool,
}

impl Verify {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        match self.receipt {
            Some(path) => report(&relay_kit::evidence::verify(&path)?, out),
            None => verify_store(out).await,
        }
    }
}

async fn verify_store(out: &Output) -> Outcome {
    let found = connect(out).await?.verify_store().await?;
    let checked = count(found.checked, "exchange");
    let mut result = Map::from_iter([("verified".to_owned(), (found.failed == 0).into())]);
    result.extend(json::object(&found));
    if found.failed == 0 {
        return out.result(result, || format!("Verified {checked}."));
    }
    let lines =
        found.problems.iter().map(|p| format!("{} ({}): {}\n", p.exchange_id, p.caller, p.detail));
    out.text(&lines.collect::<String>())?;
    let detail = format!("the evidence of {} of {checked} does not hold", found.failed);
    let remedy = "`relay evidence ID --out DIR` fetches the store's own copy of the files.";
    Err(Failure::new(Reason::DigestMismatch, detail, remedy).with_result(result))
}

fn report(receipt: &Receipt, out: &Output) -> Outcome {
    let files: Vec<_> = receipt.files.iter().map(|file| file.display().to_string()).collect();
    let result = json!({
        "verified": true,
        "exchange_id": receipt.exchange_id,
        "caller": receipt.caller,
        "target_identity": receipt.target_identity,
        "state": receipt.state,
        "delivery": receipt.delivery,
        "reason": receipt.reason,
        "missing_proof": receipt.missing_proof,
        "notes": receipt.notes,
        "request_sha256": receipt.request_sha256,
        "remote_assistant_sha256": receipt.remote_assistant_sha256,
        "receipt_path": files.first(),
        "receipt_sha256": receipt.receipt_sha256,
        "files": files,
    });
    out.result(result, || {
        let mut fields = Fields::default();
        fields
            .add("verified", format!("{} ({})", receipt.exchange_id, receipt.caller))
            .add("target", &receipt.target_identity)
            .add("outcome", format!("{}, {} ({})", receipt.state, receipt.delivery, receipt.reason))
            .add("missing", receipt.missing_proof.join("; "));
        for note in &receipt.notes {
            fields.add("note", note);
        }
        for file in &files {
            fields.add("file", file);
        }
        fields.finish()
    })
}

#[derive(Debug, clap::Args)]
pub struct Evidence {
    #[command(flatten)]
    which: Which,

    /// The folder for this exchange's files; it is made if need be, and nothing in it is replaced
    #[arg(long = "out", value_name = "DIR")]
    folder: PathBuf,
}

impl Evidence {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let client = connect(out).await?;
        let (_, exchange) = self.which.find(&client, out).await?;
        let files = client.evidence(exchange.clone()).await?;
        let Some(receipt) = &files.receipt else {
            let (id, named) = (&exchange.exchange_id, follow::named(&exchange));
            let detail = format!("`{id}` is not final, so it has no receipt yet");
            let remedy = format!("Wait for it first: relay wait {named} --until-final");
            return Err(Failure::new(Reason::NotFinal, detail, remedy).with_exit(Exit::Pending));
        };
        let folder = &self.folder;
        fs::create_dir_all(folder).map_err(|cause| Failure::unwritable(folder, &cause))?;
        for file in files.request.iter().chain(&files.attachments).chain(&files.response) {
            save(file, folder)?;
        }
        report(&relay_receipt::verify(&save(receipt, folder)?)?, out)
    }
}

/// A file that is already there with the same bytes is left, so the command can be repeated.
fn save(file: &EvidenceFile, folder: &Path) -> Outcome<PathBuf> {
    // The name comes over the network, and must not lead out of the folder.
    let name = Path::new(&file.name).file_name().unwrap_or_default();
    let path = folder.join(name);
    if let Ok(found) = path.symlink_metadata() {
        let alike = found.is_file() && found.len() == file.content.len() as u64;
        let same = alike && fs::read(&path).is_ok_and(|bytes| bytes == file.content);
        return if same { Ok(path) } else { Err(Failure::exists(&path)) };
    }
    relay_base::create_file(&path, &file.content)
        .map_err(|cause| Failure::unwritable(&path, &cause))?;
    Ok(path)
}
