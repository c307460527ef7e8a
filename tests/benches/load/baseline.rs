//! The same exchange on a workflow engine, measured by a script from outside the project.

use std::{env, ffi::OsString, process::Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Baseline {
    pub per_s_at_64: f64,
    pub p50_ms_at_1: f64,
    pub cpu_ms_per_exchange: f64,
    pub loaded_mib: [f64; 2],
}

impl Baseline {
    /// Runs the script that `<ENGINE>_BASELINE` names, if that is set, with `path` as its `PATH`.
    pub async fn measure(engine: &str, path: OsString) -> Result<Option<Self>> {
        let variable = format!("{}_BASELINE", engine.to_uppercase());
        let Some(script) = env::var_os(&variable) else { return Ok(None) };
        let mut command = tokio::process::Command::new(script);
        let child = command.arg(engine).env("PATH", path).stdout(Stdio::piped()).spawn();
        let output =
            child.with_context(|| format!("cannot run {variable}"))?.wait_with_output().await?;
        ensure!(output.status.success(), "{variable} ended with {}", output.status);
        let lines = String::from_utf8(output.stdout)?;
        let figures = lines.lines().find_map(|line| serde_json::from_str(line).ok());
        figures.map(Some).with_context(|| format!("{variable} printed no figures: {lines}"))
    }
}
