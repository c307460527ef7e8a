//! The same exchange on a workflow engine, as `tests/rivals/measure.py` measures it.

use std::{env, ffi::OsString, process::Stdio};

use anyhow::{Context, Result, ensure};
use relay_tests::{repository, tool};
use serde::Deserialize;
use tokio::process::Command;

/// Restate asks for its latest release at each start, and has no setting against that. So a rival
/// gets a network with loopback alone, and a hosts file that spares it the look-up of that name.
const ISOLATED: &str = r#"ip link set lo up && mount --bind "$0" /etc/hosts && exec "$@""#;

#[derive(Deserialize)]
pub struct Rival {
    pub per_second: f64,
    pub median_ms_alone: f64,
    pub cpu_ms_each: f64,
    pub memory_mib: f64,
}

impl Rival {
    pub async fn restate() -> Result<Self> {
        let (modules, node) = (tool("restate")?, tool("node-restate")?.join("node"));
        Self::measure(["restate".into(), modules.into(), node.into()]).await
    }

    pub async fn dbos() -> Result<Self> {
        Self::measure(["dbos".into(), scratch_postgres::programs()?.into()]).await
    }

    async fn measure(arguments: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let (scripts, scratch) = (repository().join("tests/rivals"), tempfile::tempdir()?);
        let mut command = Command::new("unshare");
        command.args(["--net", "--mount"]);
        if !rustix::process::geteuid().is_root() {
            command.args(["--map-current-user", "--keep-caps"]);
        }
        command.args(["sh", "-c", ISOLATED]).arg(scripts.join("hosts"));
        // Python finds its virtual environment by the real path of its folder.
        let python = tool("rivals-venv")?.canonicalize()?.join("python");
        command.arg(python).arg(scripts.join("measure.py"));
        command.args(arguments).current_dir(&scratch).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap_or_default()).env("HOME", scratch.path());
        command.env("DO_NOT_TRACK", "1").env("PYTHONDONTWRITEBYTECODE", "1");
        let child = command.stdout(Stdio::piped()).spawn().context("cannot run unshare")?;
        let output = child.wait_with_output().await?;
        ensure!(output.status.success(), "measuring the rival ended with {}", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
