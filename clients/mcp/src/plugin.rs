//! `relay plugin export`: one folder that Codex and Claude Code can both install.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use relay_kit::{Failure, Outcome, Output, Reason};
use serde_json::{Value, json};

const SKILL: &str = include_str!("../plugin/SKILL.md");
const DESCRIPTION: &str = "Ask another model conversation once, and get the reply to that message";

/// Package the MCP server and its Skill for Codex and Claude Code
#[derive(Debug, clap::Subcommand)]
pub enum Plugin {
    /// Write the plugin's folder
    ///
    /// It holds no path and no secret, and runs `relay` from PATH, so it can be moved or shared.
    Export {
        /// A new or empty folder, or an earlier export
        dir: PathBuf,
    },
}

impl Plugin {
    /// `variables` are all that Relay reads. Codex gives a server only those that are listed, and
    /// the local stack inherits them when the server is the one to start it.
    pub fn run(self, variables: &BTreeSet<String>, out: &Output) -> Outcome {
        let Self::Export { dir } = self;
        refuse_foreign(&dir)?;
        let files = files(variables);
        for (name, content) in &files {
            let path = dir.join(name);
            (path.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::write(&path, content))
                .map_err(|cause| Failure::unwritable(&path, &cause))?;
        }
        let dir = std::path::absolute(&dir).unwrap_or(dir).display().to_string();
        let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
        out.result(json!({ "path": dir, "files": names }), || {
            let quoted = format!("'{}'", dir.replace('\'', r"'\''"));
            format!(
                "Wrote the plugin to {dir}. To install it:\n  \
                 codex plugin marketplace add {quoted} && codex plugin add relay@relay\n  \
                 claude plugin marketplace add {quoted} && claude plugin install relay@relay\n\
                 Installing allows no sending; only `relay bind --allow-send` does."
            )
        })
    }
}

/// A project's own `.mcp.json` or manifests must not be written over.
fn refuse_foreign(dir: &Path) -> Outcome {
    let empty = fs::read_dir(dir).map_or(true, |mut entries| entries.next().is_none());
    let manifest = fs::read(dir.join(".codex-plugin/plugin.json")).unwrap_or_default();
    if empty || serde_json::from_slice::<Value>(&manifest).is_ok_and(|json| json["name"] == "relay")
    {
        return Ok(());
    }
    let detail = format!("{} holds other files", dir.display());
    Err(Failure::new(Reason::FileExists, detail, "Name a new or empty folder."))
}

fn files(variables: &BTreeSet<String>) -> Vec<(&'static str, String)> {
    let version = env!("CARGO_PKG_VERSION");
    let codex = json!({
        "name": "relay",
        "version": version,
        "description": DESCRIPTION,
        "license": "MIT",
        "skills": "./skills/",
        "mcpServers": "./.codex-plugin/mcp.json",
        "interface": { "displayName": "Relay", "shortDescription": DESCRIPTION },
    });
    let codex_server = json!({ "command": "relay", "args": ["mcp"], "env_vars": variables });
    let codex_listing = json!({ "name": "relay", "source": { "source": "local", "path": "./" } });
    let codex_marketplace = json!({ "name": "relay", "plugins": [codex_listing] });
    let claude = json!({
        "name": "relay",
        "version": version,
        "description": DESCRIPTION,
        "author": { "name": "Relay" },
        "license": "MIT",
    });
    let claude_server = json!({ "command": "relay", "args": ["mcp"] });
    let claude_marketplace = json!({
        "name": "relay",
        "owner": { "name": "Relay" },
        "metadata": { "description": DESCRIPTION },
        "plugins": [{ "name": "relay", "source": "./", "description": DESCRIPTION }],
    });
    let manifests = [
        (".codex-plugin/plugin.json", codex),
        (".codex-plugin/mcp.json", json!({ "mcpServers": { "relay": codex_server } })),
        (".agents/plugins/marketplace.json", codex_marketplace),
        (".claude-plugin/plugin.json", claude),
        (".claude-plugin/marketplace.json", claude_marketplace),
        (".mcp.json", json!({ "mcpServers": { "relay": claude_server } })),
    ];
    let manifests = manifests.into_iter().map(|(name, json)| (name, format!("{json:#}\n")));
    manifests.chain([("skills/relay/SKILL.md", SKILL.to_owned())]).collect()
}
