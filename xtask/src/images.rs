//! `cargo xtask images`: the real Dockerfile, without an engine or a registry.
//!
//! The base images are made from Debian's packages. This machine lends them its Rust and its Node.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{
    shell::{self, cargo, command},
    tools::{self, Tool, debian, packages},
};

#[derive(clap::Args)]
pub struct Args {
    /// The Cargo profile to build with; `release` takes less time
    #[arg(long, default_value = "optimised")]
    profile: String,
}

const BASE: Tool = Tool {
    name: "base-root",
    version: "bookworm",
    groups: &[],
    fetch: |dir, suite| bootstrap(dir, suite, ""),
};

const BUILDER: Tool = Tool {
    name: "builder-root",
    version: "bookworm",
    groups: &[],
    fetch: |dir, suite| bootstrap(dir, suite, "ca-certificates,gcc,libc6-dev"),
};

const PATH: &str = "PATH=/lent/rust/bin:/lent/node/bin:/usr/local/bin:/usr/sbin:/usr/bin";

pub fn run(args: &Args) -> Result<()> {
    ensure!(debian::is_root()?, "building images without an engine needs root");
    tools::install_for(|group| group == "operations")?;
    if shell::which("buildah").is_none() || shell::which("debootstrap").is_none() {
        debian::install(&["buildah", "debootstrap"])?;
    }
    packages::ensure_node()?;
    shell::run(&mut cargo(&["fetch", "--locked"]))?;
    let registry = format!("npm_config_registry={}", line("npm", &["config", "get", "registry"])?);
    let trusted = "NODE_EXTRA_CA_CERTS=/lent/certificates";
    import("runtime-base", &BASE, &["PATH=/usr/local/bin:/usr/sbin:/usr/bin"])?;
    import("rust-base", &BUILDER, &[PATH, "CARGO_HOME=/lent/cargo", "CARGO_NET_OFFLINE=true"])?;
    import("node-base", &BASE, &[PATH, &registry, trusted, "npm_config_update_notifier=false"])?;

    for target in ["relay", "demo"] {
        let mut build = buildah(&["bud", "--layers", "--pull-never", "--target", target]);
        build.args(["--tag", &format!("relay-{target}")]).args(lent_folders()?);
        let bases = ["RUST_IMAGE=rust-base", "NODE_IMAGE=node-base", "RUNTIME_IMAGE=runtime-base"];
        build.args(bases.map(|base| format!("--build-arg={base}")));
        shell::run(build.arg(format!("--build-arg=PROFILE={}", args.profile)).arg("."))?;
    }

    let targets = ["--workspace", "--locked", "--test=operations"];
    shell::run(cargo(&["build", "--bins"]).args(targets))?;
    let mut test = cargo(&["test"]);
    // The extension's test reads a container's files by their paths.
    test.args(targets).args(["--", "compose::", "--skip=the_extension", "--test-threads=1"]);
    shell::run(test.env("TEST_IMAGES", "relay").env("BUILDAH_ISOLATION", "chroot"))
}

fn bootstrap(dir: &Path, suite: &str, extra: &str) -> Result<PathBuf> {
    let sources = line("apt-get", &["indextargets", "--format=$(REPO_URI)", "Label: Debian"])?;
    let mirror =
        sources.lines().next().context("apt knows no Debian mirror; run apt-get update")?;
    let (root, mut bootstrap) = (dir.join("root"), command("debootstrap"));
    bootstrap
        .arg("--variant=minbase")
        .args((!extra.is_empty()).then(|| format!("--include={extra}")));
    shell::read(bootstrap.arg(suite).arg(&root).arg(mirror))?;
    Ok(root)
}

/// Keeps an image that exists, and with it the layers that were built on it.
fn import(name: &str, root: &Tool, variables: &[&str]) -> Result<()> {
    if shell::read(&mut buildah(&["inspect", "--type=image", name])).is_ok() {
        return Ok(());
    }
    let root = root.ensure()?.canonicalize()?;
    let container = shell::read(&mut buildah(&["from", "scratch"]))?;
    let container = container.trim();
    shell::read(buildah(&["add", container]).arg(root).arg("/"))?;
    let variables = variables.iter().map(|variable| format!("--env={variable}"));
    shell::read(buildah(&["config"]).args(variables).arg(container))?;
    shell::read(&mut buildah(&["commit", "--rm", container, name])).map(drop)
}

/// Mounted while a step runs, so that none of them ends up in an image.
fn lent_folders() -> Result<[String; 4]> {
    let rust = line("rustc", &["--print", "sysroot"])?;
    let node = line("node", &["-p", "path.resolve(process.execPath, '../..')"])?;
    let cargo = env::var("CARGO_HOME").context("run this through cargo")?;
    Ok([
        format!("--volume={rust}:/lent/rust:ro"),
        format!("--volume={node}:/lent/node:ro"),
        format!("--volume={cargo}:/lent/cargo"),
        "--volume=/etc/ssl/certs/ca-certificates.crt:/lent/certificates:ro".into(),
    ])
}

fn buildah(args: &[&str]) -> Command {
    let mut buildah = command("buildah");
    buildah.env("BUILDAH_ISOLATION", "chroot").args(args);
    buildah
}

fn line(program: &str, args: &[&str]) -> Result<String> {
    Ok(shell::read(command(program).args(args))?.trim().to_owned())
}
