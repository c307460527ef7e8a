//! The Python that runs and checks the example orchestrator.

use super::{Tool, packages};

/// Not a program: the link leads to a `bin`. Raise the version when a requirement changes.
pub const EXAMPLE_VENV: Tool = Tool {
    name: "example-venv",
    version: "1",
    groups: &["operations"],
    fetch: |dir, _| packages::pip(dir, &["-r", "clients/examples/python/requirements.txt"]),
};
