//! `cargo xtask demo`

use std::env;

use anyhow::Result;

use crate::{
    shell::{self, cargo, command},
    tools,
};

#[derive(clap::Args)]
pub struct Args {
    /// Also write the run to docs/demo.svg, the recording in the README
    #[arg(long)]
    record: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let codex = tools::CODEX.ensure()?.canonicalize()?;
    let mut build = cargo(&["build", "--locked", "--profile=demo"]);
    shell::run(build.args([
        "--package=relay",
        "--package=relay-demo",
        "--bin=relay",
        "--bin=demo",
    ]))?;
    let mut demo = command(env::current_exe()?.with_file_name("../demo/demo"));
    demo.args(args.record.then_some("docs/demo.svg"));
    shell::run(demo.env("PATH", shell::search_path(Some(codex.with_file_name("")))))
}
