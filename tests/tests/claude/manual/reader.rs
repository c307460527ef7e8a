//! Someone who follows a page in a shell, with Relay, Claude Code and Codex on the `PATH`.

use std::{collections::BTreeMap, fs, io::Write, os::unix::fs::symlink};

use anyhow::{Context, Result};
use relay_tests::{Run, Stack, claude::Claude, codex, relay_binary, tool};
use tokio::process::Command;

use super::page::Block;

/// Each block runs in a new process, so its variables are saved for the next.
const BEFORE_A_BLOCK: &str = r#"set -a -e -o pipefail
touch "$0"; . "$0"; trap 'export -p > "$0"' EXIT
"#;

pub struct Reader {
    /// The Relay that the page's commands start. It is stopped when this is dropped.
    pub stack: Stack,
    pub claude: Claude,
    pub codex: codex::Home,
    /// The words that the page tells its reader to replace.
    pub placeholders: BTreeMap<&'static str, String>,
}

impl Reader {
    pub async fn new() -> Result<Self> {
        let (claude, codex) = (Claude::new().await?, codex::Home::new().await?);
        let bin = claude.home().join("bin");
        fs::create_dir(&bin)?;
        symlink(relay_binary()?, bin.join("relay"))?;
        symlink(tool("claude")?.canonicalize()?, bin.join("claude"))?;
        symlink(codex.program(), bin.join("codex"))?;
        let stack = claude.stack()?;
        let mut profile = fs::File::options().append(true).open(claude.home().join(".profile"))?;
        writeln!(profile, "export PATH='{}':\"$PATH\"", bin.display())?;
        writeln!(profile, "export CODEX_HOME='{}'", codex.path().display())?;
        Ok(Self { stack, claude, codex, placeholders: BTreeMap::new() })
    }

    /// Makes a Codex thread, which stands for `THREAD_ID`.
    pub async fn has_thread(&mut self) -> Result<()> {
        let exec = ["exec", "--skip-git-repo-check", "Hello."];
        Run::of(self.codex.command().args(exec).current_dir(self.claude.workspace()))
            .await?
            .ok()?;
        self.notes_the_thread()
    }

    /// Takes the id of Codex's only thread for `THREAD_ID`.
    pub fn notes_the_thread(&mut self) -> Result<()> {
        let rollout = self.codex.rollouts().pop().context("Codex has no thread")?;
        let name = rollout.file_stem().context("no name")?.to_string_lossy().into_owned();
        let id = &name[name.len() - uuid::fmt::Hyphenated::LENGTH..];
        self.placeholders.insert("THREAD_ID", id.to_owned());
        Ok(())
    }

    /// Makes a closed Claude Code session, which stands for `SESSION_ID`.
    pub async fn has_session(&mut self) -> Result<()> {
        self.placeholders.insert("SESSION_ID", self.claude.session(&[]).await?);
        Ok(())
    }

    /// What Codex's own file says that the thread was sent, after its first turn.
    pub fn thread_got(&self) -> Result<Vec<String>> {
        Ok(self.codex.inputs(&self.placeholders["THREAD_ID"])?[1..].concat())
    }

    /// The same by Claude Code's transcript of the session.
    pub fn session_got(&self) -> Result<Vec<String>> {
        Ok(self.claude.prompts(&self.placeholders["SESSION_ID"])?[1..].to_vec())
    }

    pub async fn follows(&self, blocks: Vec<Block>) -> Result<()> {
        self.follows_in("first", blocks).await
    }

    /// Runs the blocks in the shell of this name, and checks each against the page.
    pub async fn follows_in(&self, shell: &str, blocks: Vec<Block>) -> Result<()> {
        for Block { script, output } in blocks {
            let (script, output) = (self.fill_in(script), output.map(|it| self.fill_in(it)));
            let run = self.runs_in(shell, &script).await?;
            let block = Block { script, output };
            block.check(run).with_context(|| block.script.clone())?;
        }
        Ok(())
    }

    pub async fn runs_in(&self, shell: &str, script: &str) -> Result<Run> {
        let mut bash = Command::new("/bin/bash");
        bash.env_clear().env("HOME", self.claude.home()).env("SHELL", "/bin/bash");
        bash.env("PATH", "/usr/bin:/bin").env("RELAY_HOME", self.stack.home());
        bash.arg("-c").arg(format!(". ~/.profile\n{BEFORE_A_BLOCK}{script}"));
        bash.arg(self.stack.dir().join(format!("{shell}.variables")));
        Run::of(bash.current_dir(self.claude.workspace()).stdin(std::process::Stdio::null())).await
    }

    fn fill_in(&self, text: String) -> String {
        self.placeholders.iter().fold(text, |text, (word, value)| text.replace(word, value))
    }
}
