//! `cargo xtask lint`

use anyhow::{Result, ensure};

use crate::{
    fuzz, javascript, layout, macos, sdks,
    shell::{self, cargo, command},
    tools,
};

const LINTERS: &[fn() -> Result<()>] = &[
    rustfmt,
    buf,
    layout::check,
    shellcheck,
    actionlint,
    clippy,
    macos::check,
    sdks::lint,
    javascript::lint,
    javascript::lint_extension,
];

/// Runs every linter, also after one has failed.
pub fn run() -> Result<()> {
    let failures = LINTERS.iter().filter_map(|linter| linter().err());
    let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn rustfmt() -> Result<()> {
    shell::run(&mut cargo(&["fmt", "--all", "--check"]))
}

fn buf() -> Result<()> {
    let buf = tools::BUF.ensure()?;
    shell::run(command(&buf).args(["lint", "proto"]))?;
    // At a release, `buf build proto --exclude-source-info -o proto/released.binpb` renews this.
    shell::run(command(&buf).args(["breaking", "proto", "--against", "proto/released.binpb"]))?;
    shell::run(command(&buf).args(["format", "--diff", "--exit-code", "proto"]))
}

fn shellcheck() -> Result<()> {
    let scripts = shell::sources(|name| name.ends_with(".sh"))?;
    shell::run(command(tools::conda::SHELLCHECK.ensure()?).arg(".ci/run").args(scripts))
}

fn actionlint() -> Result<()> {
    let mut lint = command(tools::conda::ACTIONLINT.ensure()?);
    lint.arg("-shellcheck").arg(tools::conda::SHELLCHECK.ensure()?);
    shell::run(lint.args([".github/workflows/release.yml", ".github/workflows/test.yml"]))
}

fn clippy() -> Result<()> {
    let mut clippy = cargo(&["clippy", "--workspace", "--locked", "--all-targets", "--keep-going"]);
    shell::run(clippy.args([fuzz::CHECK_PROGRAM, "--", "-D", "warnings"]))
}
