//! Checks that the crates keep to what `docs/contributing.md` says that they may know.

use std::fs;

use anyhow::{Result, ensure};

use crate::shell::{self, cargo};

const HOST_NAMES: [&str; 5] = ["chatgpt", "claude", "codex", "openai", "opencode"];
const WITHOUT_HOSTS: [&str; 5] =
    ["rules/src", "storage/src", "coordinator/src", "clients/sdk/src", "clients/kit/src"];

/// A crate, and the beginnings of the names of those that it must not be built from.
const WITHOUT: [(&str, &[&str]); 4] = [
    ("relay-sdk", &["relay-service", "axum", "opentelemetry", "tracing-subscriber"]),
    ("relay-mcp", &["relay-cli", "relay-console"]),
    ("relay-pack-commands", &["relay-cli", "relay-console"]),
    ("relay", &["faulty-disk"]),
];

pub fn check() -> Result<()> {
    let mut faults = Vec::new();
    for file in shell::sources(|name| name.ends_with(".rs") || name.ends_with(".sql"))? {
        let path = file.strip_prefix(shell::root())?;
        if WITHOUT_HOSTS.iter().any(|folder| path.starts_with(folder)) {
            let text = fs::read_to_string(&file)?.to_lowercase();
            let named = HOST_NAMES.iter().filter(|name| text.contains(*name));
            faults.extend(named.map(|name| format!("{} names the host {name}", path.display())));
        }
    }
    for (package, forbidden) in WITHOUT {
        let used = tree(&["--package", package])?;
        let found = forbidden.iter().filter(|name| used.iter().any(|it| it.starts_with(*name)));
        faults.extend(found.map(|name| format!("{package} is built from {name}")));
    }
    let users = tree(&["--workspace", "--invert", "relay-cli", "--depth=1"])?;
    if users != ["relay-cli", "relay"] {
        faults.push(format!("only the binary may use relay-cli: {users:?}"));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn tree(args: &[&str]) -> Result<Vec<String>> {
    let tree =
        shell::read(cargo(&["tree", "--locked", "--edges=normal", "--prefix=none"]).args(args))?;
    Ok(tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect())
}
