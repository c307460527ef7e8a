//! `cargo xtask bench`

use anyhow::Result;

use crate::{
    shell::{self, cargo},
    tools,
};

#[derive(clap::Args)]
pub struct Args {
    /// The benchmark to run [default: all]
    name: Option<String>,
    /// Use a debug build: quick to make, but its figures mean little
    #[arg(long)]
    debug: bool,
}

pub fn run(args: &Args) -> Result<()> {
    // `postgres` also installs `postgres-rival`, which the tests of that name do not need.
    let is_needed = |group: &str, name: &str| name.starts_with(group) || group.starts_with(name);
    tools::install_for(|group| args.name.as_ref().is_none_or(|name| is_needed(group, name)))?;
    let profile = if args.debug { "dev" } else { "optimised" };
    let build = ["--workspace", "--locked", "--profile", profile, "--bench", "benchmarks"];
    shell::run(cargo(&["build", "--bins"]).args(build))?;
    shell::run(cargo(&["bench", "--quiet"]).args(build).arg("--").args(&args.name))
}
