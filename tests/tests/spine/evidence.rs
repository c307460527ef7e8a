//! The files and the receipt.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::Result;
use relay_proto::v1::{Adoption, Delivery, ExchangeState::*, StartExchangeRequest, SteerRequest};
use relay_tests::{Run, repository, tool};
use serde_json::Value;
use tokio::process::Command;

use crate::rig::{Rig, request};

fn mode(path: impl AsRef<Path>) -> Result<u32> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o777)
}

#[tokio::test]
async fn the_files_are_private_read_only_and_exact() -> Result<()> {
    let rig = Rig::start().await?;
    let exchange = rig.client.ask("a", "x", "hi\r\n").await?;
    let fetched = rig.client.evidence("x").await?;
    assert_eq!(mode(rig.stack.home())?, 0o700);
    assert_eq!(fs::read(&exchange.request_path)?, b"hi\r\n");
    for (path, file) in [
        (exchange.request_path.as_str(), fetched.request),
        (exchange.response_path(), fetched.response),
        (exchange.receipt_path(), fetched.receipt),
    ] {
        assert_eq!((mode(path)?, fs::read(path)?), (0o400, file.unwrap().content));
    }
    Ok(())
}

#[tokio::test]
async fn a_request_file_that_was_changed_stops_the_send() -> Result<()> {
    let rig = Rig::start().await?;
    rig.host.say(&rig.target, "busy");
    let path = rig.begin("x", "hi").await?.request_path;
    fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    fs::write(&path, "ho")?;
    rig.host.finish(&rig.target, "done");
    let exchange = rig.reaches("x", Failed).await?;
    assert_eq!((exchange.delivery(), &*exchange.reason), (Delivery::NotSent, "digest_mismatch"));
    assert_eq!(rig.host.submits(), 0);
    Ok(())
}

/// The published schema allows for fields to come. Today's receipts must have none that it lacks.
fn forbid_other_fields(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    object.values_mut().for_each(forbid_other_fields);
    if object.contains_key("properties") {
        object.insert("additionalProperties".into(), false.into());
    }
}

#[tokio::test]
async fn every_kind_of_receipt_fits_the_published_schema() -> Result<()> {
    let rig = Rig::with(|_, host| host.reply_manually()).await?;
    rig.begin("steered", "hi").await?;
    rig.reaches("steered", Awaiting).await?;
    rig.begin("cancelled", "no").await?;
    rig.client.cancel("cancelled", false).await?;
    let steer = SteerRequest {
        binding: "a".into(),
        key: "k".into(),
        request: "go".into(),
        ..Default::default()
    };
    rig.client.steer(steer).await?;
    rig.reaches("steer:k", Completed).await?;
    rig.host.finish(&rig.target, "done");
    let adopt = Some(Adoption::default());
    rig.client.start(StartExchangeRequest { adopt, ..request("adopted", "hi") }).await?;
    let after_message_id = Some("gone".into());
    rig.client.start(StartExchangeRequest { after_message_id, ..request("failed", "hi") }).await?;

    let mut schema =
        serde_json::from_slice(&fs::read(repository().join("docs/receipt.schema.json"))?)?;
    forbid_other_fields(&mut schema);
    let strict = rig.stack.dir().join("schema.json");
    fs::write(&strict, schema.to_string())?;
    let mut check = Command::new(tool("check-jsonschema")?);
    check.arg("--schemafile").arg(strict);
    for id in ["steered", "cancelled", "steer:k", "adopted", "failed"] {
        check.arg(rig.once(id, |it| it.receipt_path.is_some()).await?.receipt_path());
    }
    Run::of(&mut check).await?.ok().map(drop)
}
