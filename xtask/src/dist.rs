//! `cargo xtask dist`

use std::{
    env::consts::{ARCH, OS},
    path::PathBuf,
};

use anyhow::{Context, Result};

use crate::{
    packaging, sdks,
    shell::{self, cargo, command},
    tools::{conda::OLDEST_GLIBC, python::ZIGBUILD},
};

const BUILD: [&str; 3] = ["--locked", "--profile=optimised", "--package=relay"];

pub fn run() -> Result<()> {
    sdks::build()?;
    let program = if OS == "linux" { for_old_linux()? } else { for_macos()? };
    packaging::write_all(&program, &shell::root().join("target/dist"))
}

fn for_macos() -> Result<PathBuf> {
    let target = format!("{ARCH}-apple-darwin");
    let mut build = cargo(&["build", "--target", &target]);
    shell::run(build.args(BUILD).env("MACOSX_DEPLOYMENT_TARGET", packaging::OLDEST_MACOS))?;
    Ok(built(&target))
}

fn for_old_linux() -> Result<PathBuf> {
    let target = format!("{ARCH}-unknown-linux-gnu");
    let with_glibc = format!("{target}.{}", OLDEST_GLIBC.version);
    let mut build = cargo(&["zigbuild", "--target", &with_glibc]);
    build.env("PATH", shell::search_path(Some(ZIGBUILD.ensure()?.canonicalize()?)));
    shell::run(build.args(BUILD))?;

    // That glibc's own loader refuses a program that needs anything newer.
    let (program, glibc) = (built(&target), OLDEST_GLIBC.ensure()?);
    let mut start = command(glibc.join(format!("ld-{}.so", OLDEST_GLIBC.version)));
    start.arg("--inhibit-cache").arg("--library-path").arg(&glibc).arg(&program).arg("--version");
    shell::run(start.env("LD_BIND_NOW", "1")).context("it does not run on the oldest glibc")?;
    Ok(program)
}

fn built(target: &str) -> PathBuf {
    shell::root().join("target").join(target).join("optimised/relay")
}
