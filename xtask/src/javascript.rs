//! The JavaScript linters, as pinned in the root `package.json`.

use std::{env, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    shell::{self, cargo, command},
    tools::{MCP_CLIENT, browser, packages},
};

/// Runs eslint on every script and style sheet, and tsc on every folder that has a `tsconfig.json`.
pub fn lint() -> Result<()> {
    for folder in folders_with("package-lock.json")? {
        packages::npm_ci(&folder)?;
    }
    // The replica's page and the MCP tests' client are checked against their types.
    browser::REPLICA_PACKAGES.ensure()?;
    MCP_CLIENT.ensure()?;
    shell::run(tool("eslint").args(["--max-warnings", "0"]))?;
    for folder in folders_with("tsconfig.json")? {
        shell::run(tool("tsc").arg("--project").arg(folder))?;
    }
    Ok(())
}

/// Runs Mozilla's linter on the extension as `relay` writes it out.
pub fn lint_extension() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("extension");
    // With a test among its targets, this is the build that the tests use too.
    shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bin=relay", "--test=browser"]))?;
    let mut relay = command(env::current_exe()?.with_file_name("relay"));
    relay.args(["browser", "extension", "--json"]).arg(&folder);
    shell::read(relay.env("RELAY_HOME", scratch.path().join("home")))?;
    let mut web_ext = tool("web-ext");
    web_ext.args(["lint", "--warnings-as-errors", "--no-config-discovery", "--source-dir"]);
    shell::run(web_ext.arg(folder.join("firefox")).env("NO_UPDATE_NOTIFIER", "1"))
}

fn tool(name: &str) -> Command {
    command(shell::root().join("node_modules/.bin").join(name))
}

fn folders_with(file: &str) -> Result<Vec<PathBuf>> {
    let files = shell::sources(|name| name == file)?;
    Ok(files.iter().filter_map(|file| file.parent()).map(PathBuf::from).collect())
}
