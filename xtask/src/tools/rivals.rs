//! The workflow engines that the benchmarks compare Relay with. `tests/rivals` runs them.

use super::{Tool, conda, packages};

/// Not a program: the link leads to a `node_modules` with the server and the SDK.
pub const RESTATE: Tool = Tool {
    name: "restate",
    version: "1.8.1",
    groups: &["throughput"],
    fetch: |dir, version| {
        let server = format!("@restatedev/restate-server@{version}");
        packages::npm(dir, &[&server, "@restatedev/restate-sdk@1.17.2"])
    },
};

/// Restate's SDK does not run on Node 20. The link leads to a `bin`.
pub const NODE: Tool = Tool {
    name: "node-restate",
    version: "24.16.0",
    groups: &["throughput"],
    fetch: |dir, version| conda::install(dir, &[&format!("nodejs=={version}")]),
};

/// DBOS, and what the measuring script needs. The link leads to a `bin`.
pub const VENV: Tool = Tool {
    name: "rivals-venv",
    version: "3.9.0",
    groups: &["throughput", "postgres-rival"],
    fetch: |dir, version| {
        packages::pip(dir, &[&format!("dbos=={version}"), "aiohttp==3.14.5", "psutil==7.2.2"])
    },
};
