//! Debian's packages. Root installs them. Anyone else gets them unpacked under `target/`, with
//! whatever they need that the system lacks, so nothing asks for a password.

use std::{
    env::consts::ARCH,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, command, which};

/// The program `name` on the PATH, else from `package`, in which the real executable is `inside`.
pub fn program(dir: &Path, name: &str, package: &str, inside: &str) -> Result<PathBuf> {
    if let Some(found) = which(name) {
        return Ok(found);
    }
    if is_root()? {
        install(&[package])?;
        return which(name).with_context(|| format!("{name} is not on the PATH"));
    }
    let root = unpack(dir, &[package])?;
    // A browser does not start without a font.
    let fonts = r#"<fontconfig><dir>/usr/share/fonts</dir>
<dir prefix="relative">root/usr/share/fonts</dir>
<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>
"#;
    fs::write(dir.join("fonts.conf"), fonts)?;
    let libraries = libraries(Path::new("$here/root"));
    let launcher = format!(
        r#"#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH="{libraries}" FONTCONFIG_FILE="$here/fonts.conf"
exec "$here/root/{inside}" "$@"
"#
    );
    ensure!(root.join(inside).exists(), "this system's {package} package has no {inside}");
    let path = dir.join(name);
    fs::write(&path, launcher)?;
    fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
    Ok(path)
}

/// What `LD_LIBRARY_PATH` must be for programs unpacked into `root`.
pub fn libraries(root: &Path) -> String {
    let root = root.display();
    let folder = format!("lib/{ARCH}-linux-gnu");
    format!("{root}/{folder}:{root}/usr/{folder}:{root}/usr/{folder}/pulseaudio")
}

pub fn is_root() -> Result<bool> {
    Ok(shell::read(command("id").arg("-u"))?.trim() == "0")
}

pub fn install(packages: &[&str]) -> Result<()> {
    // apt fails, rather than waits, when another xtask is using it.
    let lock = File::create(shell::tools().join("apt.lock"))?;
    lock.lock()?;
    update_and_install(packages, &[])
}

/// Returns the folder that stands for `/`.
pub fn unpack(dir: &Path, packages: &[&str]) -> Result<PathBuf> {
    let (state, root) = (dir.join("apt"), dir.join("root"));
    for folder in ["lists/partial", "archives/partial"] {
        fs::create_dir_all(state.join(folder))?;
    }
    let options = [
        format!("-oDir::State::Lists={}/lists", state.display()),
        format!("-oDir::Cache={}", state.display()),
        "-oDebug::NoLocking=true".into(),
        "-oAPT::Get::Download-Only=true".into(),
    ];
    update_and_install(packages, &options)?;
    for archive in fs::read_dir(state.join("archives"))? {
        let archive = archive?.path();
        if archive.extension().is_some_and(|extension| extension == "deb") {
            shell::read(command("dpkg-deb").arg("--extract").arg(archive).arg(&root))?;
        }
    }
    fs::remove_dir_all(state)?;
    Ok(root)
}

fn update_and_install(packages: &[&str], options: &[String]) -> Result<()> {
    let by_hand = || format!("install {} by hand, then run this again", packages.join(" and "));
    which("apt-get").with_context(by_hand)?;
    let apt_get = |verb: &str| -> Command {
        let mut apt = command("apt-get");
        apt.env("DEBIAN_FRONTEND", "noninteractive");
        apt.args(["-qq", "-oDPkg::Lock::Timeout=300"]).args(options).arg(verb);
        apt
    };
    shell::run(&mut apt_get("update"))?;
    shell::run(apt_get("install").args(["--yes", "--no-install-recommends"]).args(packages))
        .with_context(by_hand)
}
