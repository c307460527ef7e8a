//! Running the user's `--check`.

use std::{
    io::{self, Read, Seek, SeekFrom},
    process::Stdio,
    time::Duration,
};

use relay_kit::{Failure, Outcome, Reason, Secrets};
use tokio::process::Command;

const TIME_LIMIT: Duration = Duration::from_secs(3600);
/// How much of the output's end is redacted. It is far more than is shown, so that the cut cannot
/// leave half a secret in what is shown.
const READ_BYTES: u64 = 4 << 20;
const SHOWN_BYTES: usize = 16 << 10;

/// Runs `$1` beside a watcher, which ends the whole process group once its input closes. Only the
/// loop holds that pipe, so nothing of a check outlives it, even if it is killed.
const WATCHED: &str = r#"exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) & exec sh -c "$1" 3<&-"#;

/// How a check did not pass.
pub struct Failed {
    ending: String,
    output: String,
}

/// `None` if it passes.
pub async fn run(command: &str, dir: &str) -> Outcome<Option<Failed>> {
    try_run(command, dir).await.map_err(|cause| {
        let detail = format!("cannot run the check in {dir}: {cause}");
        let remedy = "Put that right and start the loop again. It does not repeat the work.";
        Failure::new(Reason::CheckNotRun, detail, remedy)
    })
}

async fn try_run(command: &str, dir: &str) -> io::Result<Option<Failed>> {
    // A pipe would stay open for as long as anything that the check left running.
    let mut output = tempfile::tempfile()?;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", WATCHED, "sh", command])
        .current_dir(dir)
        .process_group(0)
        .stdin(Stdio::piped());
    let mut child = shell.stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let pipe = child.stdin.take();
    let ending = match tokio::time::timeout(TIME_LIMIT, child.wait()).await.ok().transpose()? {
        Some(status) if status.success() => return Ok(None),
        Some(status) => status.to_string(),
        None => "stopped at its limit of an hour".to_owned(),
    };
    drop(pipe);

    let mut bytes = Vec::new();
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(READ_BYTES)))?;
    output.take(READ_BYTES).read_to_end(&mut bytes)?;
    Ok(Some(Failed { ending, output: String::from_utf8_lossy(&bytes).into_owned() }))
}

impl Failed {
    /// What is added to the handover.
    pub fn report(&self, command: &str, secrets: &Secrets) -> Outcome<String> {
        let redact = |text: &str| crate::handover::redact(text, secrets);
        let head = format!("The check does not pass ({}): {}", self.ending, redact(command)?);
        let output = redact(&self.output)?;
        let output = output.trim_end();
        let start = output.ceil_char_boundary(output.len().saturating_sub(SHOWN_BYTES));
        let lines: String = output[start..].lines().map(|line| format!("\n    {line}")).collect();
        Ok(match start {
            _ if lines.is_empty() => head,
            0 => format!("{head}\n\nIts output:\n{lines}"),
            _ => format!("{head}\n\nThe end of its output:\n{lines}"),
        })
    }
}
