//! `cargo xtask docs`

use anyhow::Result;

use crate::shell::{self, cargo};

/// Each generated page has a test that fails when the page is stale, and rewrites it on request.
pub fn run() -> Result<()> {
    let mut tests = cargo(&["test", "--workspace", "--locked", "--bin=relay", "--test=rules"]);
    shell::run(tests.args(["--", "the_generated_page_is_current"]).env("REWRITE", "1"))
}
