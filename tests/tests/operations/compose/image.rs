//! A container of one of the images that `cargo xtask images` builds, run by `buildah`.

use std::{
    env, fs,
    os::unix::fs::{MetadataExt, chown},
    path::PathBuf,
    process::Command,
};

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// Removed when dropped.
pub struct Container {
    name: String,
    root: PathBuf,
}

impl Container {
    /// For a stage of the Dockerfile. `None` unless the images are under test.
    pub fn of(target: &str) -> Result<Option<Self>> {
        let Ok(prefix) = env::var("TEST_IMAGES") else { return Ok(None) };
        let name = buildah(&["from", "--pull-never", &format!("{prefix}-{target}")])?;
        let container = Self { root: buildah(&["mount", &name])?.into(), name };
        ensure!(buildah(&["run", &container.name, "id", "-u"])? == "10001", "not Relay's user");
        Ok(Some(container))
    }

    /// Each mount is a folder, its place inside, and whether it is read-only.
    pub fn command(
        &self,
        mounts: &[(PathBuf, &str, bool)],
        variables: &[(&str, String)],
        words: &[String],
    ) -> Result<Command> {
        let mut command = Command::new("buildah");
        command.args(["run", "--cap-drop=ALL"]);
        for (folder, inside, is_read_only) in mounts {
            // An engine gives a new volume the owner and the mode of the image's folder.
            let image = fs::metadata(self.root.join(&inside[1..]))?;
            chown(folder, Some(image.uid()), Some(image.gid()))?;
            fs::set_permissions(folder, image.permissions())?;
            let access = if *is_read_only { "ro" } else { "rw" };
            command.arg(format!("--volume={}:{inside}:{access}", folder.display()));
        }
        command.args(variables.iter().map(|(name, value)| format!("--env={name}={value}")));
        command.args([&self.name, "--"]).args(words);
        Ok(command)
    }
}

/// `buildah` answers SIGTERM by killing its command. An engine passes it on, and so does this.
pub fn terminate_command_of(buildah: u32) -> Result<()> {
    let mut pid = buildah.to_string();
    while !["relay\n", "demo-host\n"].contains(&&*fs::read_to_string(format!("/proc/{pid}/comm"))?)
    {
        let children = Command::new("pgrep").args(["--oldest", "--parent", &pid]).output()?;
        pid = String::from_utf8(children.stdout)?.trim().to_owned();
    }
    Ok(kill_process(Pid::from_raw(pid.parse()?).unwrap(), Signal::TERM)?)
}

impl Drop for Container {
    fn drop(&mut self) {
        buildah(&["rm", &self.name]).ok();
    }
}

fn buildah(args: &[&str]) -> Result<String> {
    let output = Command::new("buildah").args(args).output()?;
    ensure!(
        output.status.success(),
        "buildah {args:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
