//! Programs from PyPI.

use super::{Tool, packages};

/// What the Python SDK, its example and its linters need. Not a program: the link leads to a `bin`.
/// Raise the version when a pin changes.
pub const SDK_VENV: Tool = Tool {
    name: "sdk-venv",
    version: "1",
    groups: &["install", "sdk"],
    fetch: |dir, _| packages::pip(dir, SDK_PINS),
};

const SDK_PINS: &[&str] = &[
    "dbos==3.9.0",
    "googleapis-common-protos==1.76.0",
    "grpcio==1.85.1",
    "mypy==2.4.1",
    "opentelemetry-api==1.46.2",
    "pip==25.3",
    "protobuf==7.37.1",
    "ruff==0.17.5",
    "types-grpcio==1.85.0.20261028",
    "types-protobuf==7.37.0.20261227",
];

/// A `bin` whose Python can build a wheel and set its platform.
pub const WHEEL_BUILDER: Tool = Tool {
    name: "wheel-builder",
    version: "1.33.0",
    groups: &["sdk"],
    fetch: |dir, version| packages::pip(dir, &[&format!("hatchling=={version}"), "wheel==0.48.0"]),
};

/// Links against an older glibc than the system's. The link leads to a `bin`.
pub const ZIGBUILD: Tool = Tool {
    name: "zigbuild",
    version: "0.24.1",
    groups: &[],
    fetch: |dir, version| {
        packages::pip(dir, &[&format!("cargo-zigbuild=={version}"), "ziglang==0.15.2"])
    },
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
