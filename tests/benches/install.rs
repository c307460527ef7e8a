//! How long a new user waits for a first reply from Codex.

use std::{process::Command, time::Instant};

use anyhow::{Result, ensure};
use relay_tests::{installed::NewUser, repository};

use crate::report::Report;

/// Uses what `cargo xtask dist` has made.
pub async fn packages(report: &mut Report) -> Result<()> {
    let packages = repository().join("target/dist");
    for kind in ["wheel", "npm packages", "archive"] {
        let (user, began) = (NewUser::start().await?, Instant::now());
        match kind {
            "wheel" => user.uses_the_wheel(&packages).await?,
            "archive" => user.uses_the_archive(&packages).await?,
            _ => user.uses_the_npm_packages(&packages).await?,
        }
        let (measure, took) = (format!("install the {kind}, bind and ask"), began.elapsed());
        report.target(&measure, format!("{took:.1?}"), "within a minute", took.as_secs() < 60);
    }
    Ok(())
}

/// Builds what is committed, from nothing.
pub async fn source(report: &mut Report) -> Result<()> {
    let user = NewUser::start().await?;
    let mut install = Command::new("bash");
    install.args(["-c", r#"TIMEFORMAT='%0U s user, %0S s system, %0R s in all'; time "$@""#, "-"]);
    install.args(["cargo", "install", "--quiet", "--locked", "relay", "--root=.", "--git"]);
    install.arg(format!("file://{}", repository().canonicalize()?.display()));
    let output = install.current_dir(user.folder()).env_remove("CARGO_TARGET_DIR").output()?;
    let told = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{told}");
    user.uses_the_command(&user.folder().join("bin/relay")).await?;
    report.figure("cargo install --git", told.lines().last().unwrap_or_default());
    Ok(())
}
