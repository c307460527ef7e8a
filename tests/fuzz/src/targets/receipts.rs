//! The offline check of a receipt.

use std::fs;

use anyhow::{Result, ensure};
use relay_rules::Digest;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Target;

pub const RECEIPTS: Target = Target { name: "receipts", seeds: || Ok(vec![seed()]), check };

fn seed() -> Vec<u8> {
    let receipt = json!({
        "schema_version": 1, "exchange_id": "x", "caller": "local", "target_identity": "test:1",
        "state": "completed", "delivery": "delivered", "reason": "reply_bound",
        "missing_proof": [], "request_sha256": Digest::of("ping"), "annotations": {"a": "b"},
        "remote_assistant_text": "pong", "remote_assistant_sha256": Digest::of("pong"),
    });
    format!("{receipt:#}\n").into()
}

/// Even renamed to fit its new digest, it verifies only if it agrees with the files.
fn check(input: &[u8]) -> Result<bool> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join(relay_receipt::REQUEST_FILE), "ping")?;
    fs::write(folder.path().join(relay_receipt::RESPONSE_FILE), "pong")?;
    let path = folder.path().join(relay_receipt::file_name(&Digest::of(input).to_string()));
    fs::write(&path, input)?;
    if relay_receipt::verify(&path).is_err() {
        return Ok(false);
    }
    let stated: Value = serde_json::from_slice(input)?;
    let reply = &stated["remote_assistant_text"];
    ensure!(stated["request_sha256"] == json!(Digest::of("ping")), "another request");
    ensure!(reply == "pong" || reply.is_null(), "another reply");
    Ok(true)
}
