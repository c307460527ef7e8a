//! Packs a built `relay` for this platform: as a wheel, as npm packages and as an archive.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::Path,
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    sdks,
    shell::{self, command},
    tools::{conda::OLDEST_GLIBC, packages::npm_platform, python::WHEEL_BUILDER},
};

pub const OLDEST_MACOS: &str = "11.0";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const NPM_PLATFORMS: [&str; 4] = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "relay.bash"), ("fish", "relay.fish"), ("zsh", "_relay")];

/// Replaces whatever is in `out`. The SDKs must have been built.
pub fn write_all(program: &Path, out: &Path) -> Result<()> {
    if out.exists() {
        fs::remove_dir_all(out)?;
    }
    fs::create_dir_all(out)?;
    for pack in [wheel, npm_sdk, npm_program, archive] {
        let stage = tempfile::tempdir()?;
        fs::copy(shell::root().join("LICENSE"), stage.path().join("LICENSE"))?;
        pack(program, stage.path(), out)?;
    }
    let names = fs::read_dir(out)?.map(|file| Ok(file?.file_name()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    let mut digest = command(if OS == "macos" { "shasum" } else { "sha256sum" });
    digest.args((OS == "macos").then_some("--algorithm=256")).args(names);
    let sums = shell::read(digest.current_dir(out))?;
    print!("{sums}");
    Ok(fs::write(out.join("SHA256SUMS"), sums)?)
}

fn wheel(program: &Path, stage: &Path, out: &Path) -> Result<()> {
    copy(&sdks::python(), &["pyproject.toml", "src"], stage)?;
    fs::copy(program, stage.join("relay"))?;
    let python = WHEEL_BUILDER.ensure()?.canonicalize()?.join("python");
    let mut build = command(&python);
    build.args(["-m", "hatchling", "build", "--target=wheel", "--directory"]).arg(out);
    shell::read(build.env("PACKAGE_VERSION", VERSION).current_dir(stage))?;

    let platform = match (OS, ARCH) {
        ("macos", "aarch64") => format!("macosx_{OLDEST_MACOS}_arm64"),
        ("macos", _) => format!("macosx_{OLDEST_MACOS}_{ARCH}"),
        _ => format!("manylinux_{}_{ARCH}", OLDEST_GLIBC.version),
    };
    let mut tag = command(&python);
    tag.args(["-m", "wheel", "tags", "--remove", "--platform-tag", &platform.replace('.', "_")]);
    shell::read(tag.arg(out.join(format!("model_relay-{VERSION}-py3-none-any.whl")))).map(drop)
}

fn npm_sdk(_: &Path, stage: &Path, out: &Path) -> Result<()> {
    copy(&sdks::typescript(), &["dist", "proto"], stage)?;
    let mut manifest = sdk_manifest()?;
    if let Some(fields) = manifest.as_object_mut() {
        fields.retain(|name, _| name != "scripts" && name != "devDependencies");
    }
    // npm never fetches an optional peer. As optional dependencies, these unpublished names would
    // be fetched from whoever registers them first.
    for name in NPM_PLATFORMS.map(|platform| format!("model-relay-{platform}")) {
        manifest["peerDependencies"][&name] = VERSION.into();
        manifest["peerDependenciesMeta"][&name] = json!({"optional": true});
    }
    npm_pack(manifest, stage, out)
}

/// `bin` names the program itself, so no launcher stands between it and its signals.
fn npm_program(program: &Path, stage: &Path, out: &Path) -> Result<()> {
    fs::copy(program, stage.join("relay"))?;
    let (os, cpu) = npm_platform();
    let manifest = json!({
        "name": format!("model-relay-{os}-{cpu}"),
        "description": format!("The relay program of model-relay, for {os} on {cpu}"),
        "license": sdk_manifest()?["license"],
        "os": [os],
        "cpu": [cpu],
        "bin": {"relay": "relay"},
    });
    npm_pack(manifest, stage, out)
}

fn sdk_manifest() -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(sdks::typescript().join("package.json"))?)?)
}

fn npm_pack(mut manifest: Value, stage: &Path, out: &Path) -> Result<()> {
    manifest["version"] = VERSION.into();
    fs::write(stage.join("package.json"), format!("{manifest:#}\n"))?;
    let mut pack = command("npm");
    pack.args(["pack", "--no-update-notifier", "--pack-destination"]).arg(out);
    shell::read(pack.current_dir(stage)).map(drop)
}

fn archive(program: &Path, stage: &Path, out: &Path) -> Result<()> {
    let name = format!("relay-{VERSION}-{OS}-{ARCH}");
    let folder = stage.join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(program, folder.join("relay"))?;
    fs::rename(stage.join("LICENSE"), folder.join("LICENSE"))?;
    for (shell, file) in COMPLETIONS {
        let mut complete = command(program);
        let script = shell::read(complete.args(["completions", shell]).env("RELAY_HOME", stage))?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    let mut tar = command("tar");
    shell::run(tar.arg("-czf").arg(out.join(format!("{name}.tar.gz"))).arg(name).current_dir(stage))
}

fn copy(from: &Path, names: &[&str], to: &Path) -> Result<()> {
    shell::read(command("cp").arg("-R").args(names).arg(to).current_dir(from)).map(drop)
}
