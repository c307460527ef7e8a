//! Every name in OpenCode's own schema is one that Relay has classed. The carrier matches on these
//! enums without a catch-all, so a name that has a variant also has a meaning.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use relay_opencode::names::{ErrorName, PartKind, Role, Status};
use relay_tests::opencode::OpenCode;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The values of `field` in the alternatives of `union`.
fn names<'a>(doc: &'a Value, union: &'a Value, field: &str) -> Result<Vec<&'a Value>> {
    let resolve = |schema: &'a Value| match schema["$ref"].as_str() {
        Some(path) => doc.pointer(path.trim_start_matches('#')).context("a dangling reference"),
        None => Ok(schema),
    };
    let mut names = Vec::new();
    for alternative in resolve(union)?["anyOf"].as_array().context("not a union")? {
        let values = resolve(alternative)?["properties"][field]["enum"].as_array();
        names.extend(values.with_context(|| format!("{alternative} has no fixed {field}"))?);
    }
    ensure!(names.len() > 1, "{union} has no alternatives");
    Ok(names)
}

fn check<T: DeserializeOwned + Debug>(names: Vec<&Value>, is_other: fn(&T) -> bool) -> Result<()> {
    ensure!(is_other(&T::deserialize(Value::from("new"))?), "an unknown name is not noticed");
    for name in names {
        ensure!(!is_other(&T::deserialize(name)?), "{name} is not classed");
    }
    Ok(())
}

#[tokio::test]
async fn every_role_part_error_and_status_is_classed() -> Result<()> {
    let doc = OpenCode::start().await?.get("/doc").await?;
    let schemas = &doc["components"]["schemas"];
    let step = &schemas["AssistantMessage"]["properties"];
    check(names(&doc, &schemas["Message"], "role")?, |it| matches!(it, Role::Other(_)))?;
    check(names(&doc, &schemas["Part"], "type")?, |it| matches!(it, PartKind::Other(_)))?;
    check(names(&doc, &step["error"], "name")?, |it| matches!(it, ErrorName::Other(_)))?;
    check(names(&doc, &schemas["SessionStatus"], "type")?, |it| matches!(it, Status::Other(_)))?;
    // Should the schema ever list the finish reasons, they are to be checked here too.
    assert_eq!(step["finish"], serde_json::json!({"type": "string"}));
    Ok(())
}
