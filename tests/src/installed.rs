//! A new user: an empty folder outside the checkout, no Rust, and a Codex thread of their own.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use crate::{
    Run,
    codex::{Codex, Listen},
    model::Model,
    tool,
};

pub struct NewUser {
    codex: Codex,
    target: String,
    /// Their `HOME`. Relay ends by itself once it is deleted.
    folder: TempDir,
}

impl NewUser {
    pub async fn start() -> Result<Self> {
        let codex = Codex::start_with(Listen::Unix, &["thread_unload_delay_secs=0"]).await?;
        let thread = codex.client.thread().await?;
        codex.client.unload(&thread).await?;
        // As on a Mac, the path of Relay's home has a space, and is too long for a socket.
        let name = format!("relay {}", "x".repeat(100));
        let folder = tempfile::Builder::new().prefix(&name).tempdir()?;
        Ok(Self { codex, target: format!("codex:{thread}"), folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Installs the wheel from `packages`, and asks by the SDK and by the command.
    pub async fn uses_the_wheel(&self, packages: &Path) -> Result<()> {
        let python = tool("sdk-venv")?.canonicalize()?.join("python");
        self.install(&python, &["-m", "venv", "--without-pip", "venv"], &[]).await?;
        let pip = ["-m", "pip", "--python", "venv/bin/python", "install", "--quiet"];
        self.install(&python, &pip, &files(packages, ".whl")?).await?;
        let program = "import model_relay, sys
model_relay.Client().bind('own', sys.argv[1], allow_send=True)
print(model_relay.Client().ask('own', 'By the SDK?', id='sdk').text, end='')";
        let python = self.folder().join("venv/bin/python");
        self.gets_one_reply("By the SDK?", &python, &["-c", program, &self.target]).await?;
        self.uses_the_command(&self.folder().join("venv/bin/relay")).await
    }

    /// The same with the npm packages.
    pub async fn uses_the_npm_packages(&self, packages: &Path) -> Result<()> {
        let npm = ["install", "--prefix=.", "--no-audit", "--no-fund", "--no-update-notifier"];
        self.install("npm", &npm, &files(packages, ".tgz")?).await?;
        let lock = fs::read_to_string(self.folder().join("package-lock.json"))?;
        let lock: serde_json::Value = serde_json::from_str(&lock)?;
        for (name, package) in lock["packages"].as_object().context("no packages")? {
            ensure!(!name.contains("model-relay") || package["hasInstallScript"].is_null());
        }
        let program = "import { Client } from 'model-relay';
await new Client().bind('own', process.argv[1], { allowSend: true });
process.stdout.write((await new Client().ask('own', 'By the SDK?', { id: 'sdk' })).text);";
        let node = ["--input-type=module", "--eval", program, &self.target];
        self.gets_one_reply("By the SDK?", "node", &node).await?;
        self.uses_the_command(&self.folder().join("node_modules/.bin/relay")).await
    }

    /// Unpacks the archive, and asks by the command.
    pub async fn uses_the_archive(&self, packages: &Path) -> Result<()> {
        self.install("tar", &["--strip-components=1", "-xzf"], &files(packages, ".tar.gz")?)
            .await?;
        for file in ["relay.bash", "relay.fish", "_relay"] {
            ensure!(
                fs::read_to_string(self.folder().join("completions").join(file))?.contains("bind")
            );
        }
        self.uses_the_command(&self.folder().join("relay")).await
    }

    pub async fn uses_the_command(&self, relay: &Path) -> Result<()> {
        self.run(relay, &["bind", "reviewer", &self.target, "--allow-send"]).await?;
        self.gets_one_reply("By the command?", relay, &["ask", "reviewer", "By the command?"])
            .await?;
        self.run(relay, &["down"]).await.map(drop)
    }

    async fn gets_one_reply(
        &self,
        question: &str,
        program: impl AsRef<OsStr>,
        args: &[&str],
    ) -> Result<()> {
        assert_eq!(self.run(program, args).await?.stdout, Model::echo(question));
        assert_eq!(self.codex.model.sends(question), 1);
        Ok(())
    }

    /// Keeps our own variables, with which pip and npm find their registries.
    async fn install(
        &self,
        program: impl AsRef<OsStr>,
        args: &[&str],
        files: &[PathBuf],
    ) -> Result<()> {
        let mut command = Command::new(program);
        command.args(args).args(files).env("PATH", path_without_rust()?);
        let output = command.current_dir(self.folder()).stdin(Stdio::null()).output().await?;
        ensure!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    async fn run(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Result<Run> {
        let mut command = Command::new(program);
        command.args(args).env_clear().env("PATH", path_without_rust()?).env("HOME", self.folder());
        command.env("CODEX_HOME", self.codex.home.path());
        command.env("RELAY_CODEX_PROGRAM", self.codex.home.program());
        Run::of(command.current_dir(self.folder()).stdin(Stdio::null())).await?.ok()
    }
}

fn path_without_rust() -> Result<OsString> {
    let has_ours =
        |folder: &PathBuf| ["cargo", "rustc", "relay"].iter().any(|it| folder.join(it).is_file());
    let path = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths(env::split_paths(&path).filter(|folder| !has_ours(folder)))?)
}

fn files(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).with_context(|| format!("xtask has not made {folder:?}"))?;
    let paths = listed.flatten().map(|file| file.path());
    Ok(paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect())
}
