//! Programs from PyPI.

use super::{Tool, packages};

/// Not a program: the link leads to a `bin`. Raise the version when a requirement changes.
pub const EXAMPLE_VENV: Tool = Tool {
    name: "example-venv",
    version: "1",
    groups: &["operations"],
    fetch: |dir, _| packages::pip(dir, &["-r", "clients/examples/python/requirements.txt"]),
};

/// The peer in the redaction benchmark.
pub const DETECT_SECRETS: Tool = Tool {
    name: "detect-secrets",
    version: "1.5.0",
    groups: &["redaction"],
    fetch: |dir, version| {
        Ok(packages::pip(dir, &[&format!("detect-secrets=={version}")])?.join("detect-secrets"))
    },
};

pub const CHECK_JSONSCHEMA: Tool = Tool {
    name: "check-jsonschema",
    version: "0.40.0",
    groups: &["spine"],
    fetch: |dir, version| {
        Ok(packages::pip(dir, &[&format!("check-jsonschema=={version}")])?.join("check-jsonschema"))
    },
};
