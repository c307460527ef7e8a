//! What `cargo xtask dist` writes, made of this build's program, and the demo.

use std::{env, fs, path::PathBuf};

use anyhow::Result;
use relay_tests::{Run, installed::NewUser, relay_binary, repository, says, tool};
use tokio::process::Command;

fn packages() -> PathBuf {
    repository().join("target/test-packages")
}

#[tokio::test]
async fn the_wheel_is_all_that_a_new_user_needs() -> Result<()> {
    NewUser::start().await?.uses_the_wheel(&packages()).await
}

#[tokio::test]
async fn the_npm_packages_are_all_that_a_new_user_needs() -> Result<()> {
    NewUser::start().await?.uses_the_npm_packages(&packages()).await
}

#[tokio::test]
async fn the_archive_is_all_that_a_new_user_needs() -> Result<()> {
    NewUser::start().await?.uses_the_archive(&packages()).await
}

#[tokio::test]
async fn the_checksums_cover_every_package() -> Result<()> {
    let mut check = Command::new("shasum");
    let checked =
        Run::of(check.args(["--check", "SHA256SUMS"]).current_dir(packages())).await?.ok()?;
    assert_eq!([checked.stdout.lines().count(), packages().read_dir()?.count()], [4, 5]);
    Ok(())
}

#[tokio::test]
async fn the_demo_sends_once_through_a_crash() -> Result<()> {
    let (codex, path) =
        (tool("codex")?.with_file_name(""), env::var_os("PATH").unwrap_or_default());
    let mut demo = Command::new(relay_binary()?.with_file_name("demo"));
    demo.env("PATH", env::join_paths([codex].into_iter().chain(env::split_paths(&path)))?);
    let recording = tempfile::NamedTempFile::new()?;
    says(&Run::of(demo.arg(recording.path())).await?.ok()?.stdout, "the number of sends is 1.");
    let recording = fs::read_to_string(recording)?;
    says(&recording, ">You said: Is the patch safe to merge?</text>");
    assert!(!recording.contains(&*env::temp_dir().to_string_lossy()), "{recording}");
    Ok(())
}
