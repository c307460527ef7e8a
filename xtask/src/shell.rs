//! Running other programs.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::tools::{
    debian,
    packages::{NODE, PYTHON},
};

/// The root of the workspace.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub fn tools() -> PathBuf {
    root().join("target/tools")
}

/// A command that runs in the root of the workspace, and finds any Node or Python that we installed.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root()).env("PATH", search_path(None));
    if PYTHON.link().exists() {
        command.env("LD_LIBRARY_PATH", debian::libraries(&PYTHON.link()));
    }
    command
}

/// The PATH of the commands that we run, beginning with `first`.
pub fn search_path(first: Option<PathBuf>) -> OsString {
    let users = env::var_os("PATH").unwrap_or_default();
    let node = Some(NODE.link()).filter(|bin| bin.exists());
    let python = Some(PYTHON.link().join("usr/bin")).filter(|bin| bin.exists());
    let folders = first.into_iter().chain(node).chain(env::split_paths(&users)).chain(python);
    env::join_paths(folders).unwrap_or(users)
}

/// The cargo that started us, with `args`.
pub fn cargo(args: &[&str]) -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes xtask in these. Build scripts that watch them would run again each
    // time a build from here follows one from a terminal.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo.args(args);
    cargo
}

/// Shows the command, runs it, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    let line = display(command);
    eprintln!("$ {line}");
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` ended with {status}");
    Ok(())
}

/// What the command prints, if it succeeds.
pub fn read(command: &mut Command) -> Result<String> {
    let line = display(command);
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot start `{line}`"))?;
    ensure!(output.status.success(), "`{line}`: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Every file of the workspace's own whose name is `wanted`.
pub fn sources(wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![root().to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_ours = !name.starts_with('.') && name != "target" && name != "node_modules";
            if wanted(&name) {
                found.push(entry.path());
            } else if is_ours && entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    found.sort();
    Ok(found)
}

/// Where `program` is on the PATH.
pub fn which(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

fn display(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().into_iter();
    program.chain(command.get_args()).map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}
