//! Pinned outside programs. Each lives in `target/tools/<name>-<version>/` and is reached through
//! the link `target/tools/bin/<name>`, which is where the tests look for it.

pub mod browser;
mod claude;
mod codex;
pub mod conda;
pub mod debian;
mod opencode;
pub mod packages;
mod postgres;
pub mod python;
mod rivals;

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::shell;

pub const ALL: &[Tool] = &[
    claude::CLAUDE,
    CODEX,
    CODEX_OLDEST,
    opencode::OPENCODE,
    opencode::OPENCODE_OLDEST,
    opencode::OPENCODE_2,
    opencode::RIPGREP,
    browser::AXE,
    browser::CHROMIUM,
    browser::FIREFOX,
    browser::REPLICA_PACKAGES,
    conda::ACTIONLINT,
    conda::COMPOSE,
    conda::GRPCURL,
    postgres::POSTGRES,
    conda::SHELLCHECK,
    python::CHECK_JSONSCHEMA,
    python::DETECT_SECRETS,
    python::SDK_VENV,
    python::WHEEL_BUILDER,
    rivals::NODE,
    rivals::RESTATE,
    rivals::VENV,
    MCP_CLIENT,
    BUF,
];

pub const CODEX: Tool = Tool {
    name: "codex",
    version: "0.177.3",
    groups: &[
        "claude",
        "codex",
        "console",
        "install",
        "mcp",
        "opencode",
        "operations",
        "packs",
        "sdk",
        "soak",
    ],
    fetch: codex::fetch,
};

/// The oldest version that Relay is tested with.
pub const CODEX_OLDEST: Tool =
    Tool { name: "codex-oldest", version: "0.169.0", groups: &["codex"], fetch: codex::fetch };

pub const MCP_CLIENT: Tool = Tool {
    name: "mcp-client",
    version: "2.6.0",
    groups: &["mcp"],
    fetch: |dir, version| {
        packages::npm(
            dir,
            &[&format!("@modelcontextprotocol/client@{version}"), "@types/node@20.19.43"],
        )
    },
};

pub const BUF: Tool = Tool {
    name: "buf",
    version: "1.76.0",
    groups: &[],
    fetch: |dir, version| {
        Ok(packages::npm(dir, &[&format!("@bufbuild/buf@{version}")])?.join(".bin/buf"))
    },
};

pub struct Tool {
    pub name: &'static str,
    pub version: &'static str,
    /// The groups of tests, and the benchmarks, that run it. A linter has none.
    pub groups: &'static [&'static str],
    /// Installs the given version into an empty folder and returns the program's path.
    pub fetch: fn(&Path, &str) -> Result<PathBuf>,
}

impl Tool {
    /// Where the link to it is, once it is installed.
    pub fn link(&self) -> PathBuf {
        shell::tools().join("bin").join(self.name)
    }

    /// The program's path, after installing it if need be.
    pub fn ensure(&self) -> Result<PathBuf> {
        self.ensure_under(&shell::tools())
            .with_context(|| format!("cannot install {} {}", self.name, self.version))
    }

    fn ensure_under(&self, tools: &Path) -> Result<PathBuf> {
        fs::create_dir_all(tools.join("bin"))?;
        let tools = tools.canonicalize()?;
        let lock = File::create(tools.join(format!("{}.lock", self.name)))?;
        lock.lock()?;

        // Made last, so a folder without it is an install that was cut short.
        let folder = format!("{}-{}", self.name, self.version);
        let dir = tools.join(&folder);
        let installed = dir.join(".program");
        if !installed.exists() {
            if dir.exists() {
                fs::remove_dir_all(&dir)?;
            }
            fs::create_dir(&dir)?;
            let program = (self.fetch)(&dir, self.version)?;
            ensure!(program.exists(), "the package has no {}", program.display());
            symlink(program.strip_prefix(&dir).unwrap_or(&program), &installed)?;
        }

        let link = tools.join("bin").join(self.name);
        let wanted = Path::new("..").join(folder).join(".program");
        if fs::read_link(&link).ok().as_ref() != Some(&wanted) {
            fs::remove_file(&link).ok();
            symlink(wanted, &link)?;
        }
        Ok(link)
    }
}

/// Installs the named tools, or all of them.
pub fn install(names: &[String]) -> Result<()> {
    let known: Vec<_> = ALL.iter().map(|tool| tool.name).collect();
    for name in names {
        ensure!(known.contains(&name.as_str()), "no tool {name}; choose from {}", known.join(", "));
    }
    for tool in ALL.iter().filter(|tool| names.is_empty() || names.iter().any(|n| n == tool.name)) {
        println!("{}", tool.ensure()?.display());
    }
    Ok(())
}

/// Installs every tool that one of the `wanted` groups runs.
pub fn install_for(wanted: impl Fn(&str) -> bool) -> Result<()> {
    for tool in ALL.iter().filter(|tool| tool.groups.iter().any(|group| wanted(group))) {
        tool.ensure()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{io::Write, thread};

    use super::*;

    /// Counts its installs in a file beside its folder.
    fn counted(version: &'static str) -> Tool {
        let fetch = |dir: &Path, version: &str| {
            let mut count = File::options().create(true).append(true).open(dir.join("../count"))?;
            count.write_all(b"x")?;
            fs::write(dir.join("program"), version)?;
            Ok(dir.join("program"))
        };
        Tool { name: "counted", version, groups: &[], fetch }
    }

    #[test]
    fn simultaneous_installs_fetch_once() {
        let tools = tempfile::tempdir().unwrap();
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| counted("1").ensure_under(tools.path()).unwrap());
            }
        });
        assert_eq!(fs::read(tools.path().join("count")).unwrap(), b"x");
    }

    #[test]
    fn the_link_follows_the_pin_and_a_cut_install_is_redone() {
        let tools = tempfile::tempdir().unwrap();
        fs::create_dir_all(tools.path().join("counted-2/half-written")).unwrap();
        for version in ["1", "2", "1"] {
            let program = counted(version).ensure_under(tools.path()).unwrap();
            assert_eq!(fs::read_to_string(program).unwrap(), version);
        }
        assert!(!tools.path().join("counted-2/half-written").exists());
    }

    #[test]
    fn the_table_of_hosts_gives_the_pinned_versions() {
        let page = fs::read_to_string(shell::root().join("docs/hosts.md")).unwrap();
        let row = page.lines().find(|line| line.starts_with("| Versions |")).unwrap();
        let listed = row.split([' ', ',']).filter(|word| word.contains('.'));
        let pinned = [
            CODEX,
            CODEX_OLDEST,
            claude::CLAUDE,
            opencode::OPENCODE,
            opencode::OPENCODE_OLDEST,
            opencode::OPENCODE_2,
        ];
        assert_eq!(Vec::from_iter(listed), pinned.map(|tool| tool.version));
    }
}
