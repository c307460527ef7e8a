//! The JavaScript linters, as pinned in the root `package.json`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::{
    shell::{self, cargo, command},
    tools::{MCP_CLIENT, browser, packages},
};

/// Runs eslint on every script, and tsc on every folder that has a `tsconfig.json`.
pub fn lint() -> Result<()> {
    for folder in folders_with("package-lock.json", shell::root())? {
        packages::npm_ci(&folder)?;
    }
    // The replica's page and the MCP tests' client are checked against their types.
    browser::REPLICA_PACKAGES.ensure()?;
    MCP_CLIENT.ensure()?;
    shell::run(tool("eslint").args(["--max-warnings", "0"]))?;
    for folder in folders_with("tsconfig.json", shell::root())? {
        shell::run(tool("tsc").arg("--project").arg(folder))?;
    }
    Ok(())
}

/// Runs Mozilla's linter on the extension as `relay` writes it out.
pub fn lint_extension() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join("extension");
    // With the features of the whole workspace, this is the build that the tests use too.
    shell::run(&mut cargo(&["build", "--workspace", "--locked", "--bins", "--tests"]))?;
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

fn folders_with(file: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_source = !name.starts_with('.') && name != "target" && name != "node_modules";
        if name == file {
            found.push(folder.to_owned());
        } else if is_source && entry.file_type()?.is_dir() {
            found.extend(folders_with(file, &entry.path())?);
        }
    }
    Ok(found)
}
