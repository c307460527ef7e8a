//! `cargo xtask generate`

use anyhow::Result;

use crate::shell::{self, cargo};

pub fn run() -> Result<()> {
    shell::run(&mut cargo(&["run", "--locked", "--package=relay-proto-generator"]))?;
    // Each generated page has a test that fails when the page is stale, and rewrites it on request.
    let mut tests = cargo(&["test", "--workspace", "--locked", "--bin=relay", "--test=rules"]);
    shell::run(tests.args(["--", "the_generated_page_is_current"]).env("REWRITE", "1"))
}
