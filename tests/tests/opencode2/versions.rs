//! Which version a server is, and which one a binding belongs to.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use relay_opencode::{
    names::Finish,
    v2::names::{ContentKind, Outcome, RowKind},
};
use relay_tests::{
    Service,
    opencode::{self, OpenCode, Project},
    opencode2::{Home, Kind, OpenCode2, Server},
    says,
};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::rig::{doctor, text};

#[tokio::test]
async fn a_binding_stays_with_the_history_of_its_own_major_version() -> Result<()> {
    let home = Home::new()?;
    let server = opencode::Server::start(&home.version_1).await?;
    let old = OpenCode { server, project: Project::new().await? };
    let (mut stack, session) = (old.stack()?, old.session().await?);
    let target = format!("opencode:{session}");
    stack.up().await?;
    assert_eq!(stack.bind("old", &target).await?["options"], json!({"major_version": "1"}));
    stack.json(&["ask", "old", "Before."]).await?;

    // Version 2 answers the health check of version 1 too, with a web page.
    let server = Server::start(&home, Kind::Plain).await?;
    server.attach(&mut stack)?;
    stack.restart(Service::All).await?;
    assert_eq!(doctor(&stack).await?, "ok: OpenCode 2.2.5 serves at RELAY_OPENCODE_URL");
    let refused = stack.relay(&["ask", "old", "Astray.", "--json"]).await?.json()?;
    assert_eq!([&refused["reason"], &refused["delivery"]], ["unsupported_version", "not_sent"]);
    says(&refused["detail"], "another history");
    let again = stack.relay(&["bind", "old", &target]).await?.ok()?;
    says(&again.stdout, "major_version=1");
    says(&again.stderr, "another history");

    assert_eq!(stack.bind("new", &target).await?["options"], json!({"major_version": "2"}));
    assert_eq!(stack.relay(&["ask", "new", "After."]).await?.ok()?.stdout, "You said: After.");
    assert_eq!(old.prompts(&session).await?, ["Before."]);

    old.server.attach(&mut stack);
    stack.restart(Service::All).await?;
    let refused = stack.relay(&["ask", "new", "Astray.", "--json"]).await?.json()?;
    assert_eq!([&refused["reason"], &refused["delivery"]], ["unsupported_version", "not_sent"]);
    let new = OpenCode2 { server, project: old.project };
    assert_eq!(new.prompts(&session).await?, ["Before.", "After."]);
    Ok(())
}

/// The carrier matches on these enums without a catch-all, so a variant also has a meaning.
#[tokio::test]
async fn every_name_in_opencodes_own_schema_is_classed() -> Result<()> {
    let request = Server::shared().await?.request(Method::GET, "/../openapi.json");
    let doc: Value = request.send().await?.json().await?;
    let schema = |name: &str| &doc["components"]["schemas"][format!("Session.Message.{name}")];
    let types = |union: &Value| -> Vec<Value> {
        let paths = union["anyOf"].as_array().unwrap().iter().map(|it| &text(&it["$ref"])[1..]);
        let each = paths.map(|path| doc.pointer(path).unwrap());
        // A compaction is a union of its own, whose alternatives have one type.
        let each = each.map(|it| {
            it["anyOf"][0]["$ref"].as_str().map_or(it, |path| doc.pointer(&path[1..]).unwrap())
        });
        each.map(|it| it["properties"]["type"]["enum"][0].clone()).collect()
    };
    let values = |field: &Value| field["enum"].as_array().cloned().unwrap_or_default();
    let (step, idle) = (&schema("Assistant")["properties"], &schema("Idle")["properties"]);
    check(types(schema("Info")), |it| matches!(it, RowKind::Other(_)))?;
    check(types(&step["content"]["items"]), |it| matches!(it, ContentKind::Other(_)))?;
    check(values(&step["finish"]), |it| matches!(it, Finish::Other(_)))?;
    check(values(&idle["outcome"]), |it| matches!(it, Outcome::Other(_)))
}

fn check<T: DeserializeOwned + Debug>(names: Vec<Value>, is_other: fn(&T) -> bool) -> Result<()> {
    ensure!(names.len() > 1, "the schema lists only {names:?}");
    for name in names {
        ensure!(!is_other(&T::deserialize(&name)?), "{name} is not classed");
    }
    Ok(())
}
