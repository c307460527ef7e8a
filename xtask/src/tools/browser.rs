//! The browsers, and the packages that the ChatGPT replica's page is built on.
//!
//! Debian keeps only the newest build of a browser, so there is no version to pin.

use std::{
    env::consts::OS,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use super::{Tool, debian, packages};

pub const CHROMIUM: Tool = Tool {
    name: "chromium",
    version: "system",
    groups: &["browser", "console", "mcp", "opencode", "operations", "soak"],
    fetch: |dir, _| match OS {
        "macos" => application("Chromium.app/Contents/MacOS/Chromium", "ungoogled-chromium"),
        _ => debian::program(dir, "chromium", "chromium", "usr/lib/chromium/chromium"),
    },
};

pub const FIREFOX: Tool = Tool {
    name: "firefox",
    version: "system",
    groups: &["browser", "console"],
    fetch: |dir, _| match OS {
        "macos" => application("Firefox.app/Contents/MacOS/firefox", "firefox@esr"),
        _ => debian::program(dir, "firefox-esr", "firefox-esr", "usr/lib/firefox-esr/firefox-esr"),
    },
};

/// Not a program: the link leads to the script that checks a page's accessibility.
pub const AXE: Tool = Tool {
    name: "axe",
    version: "4.14.1",
    groups: &["console"],
    fetch: |dir, version| {
        Ok(packages::npm(dir, &[&format!("axe-core@{version}")])?.join("axe-core/axe.min.js"))
    },
};

/// Not a program: the link leads to a `node_modules`. Raise the version when a pin changes.
pub const REPLICA_PACKAGES: Tool = Tool {
    name: "replica-packages",
    version: "1",
    groups: &["browser", "console", "mcp", "opencode", "operations", "soak"],
    fetch: |dir, _| packages::npm(dir, REPLICA_PINS),
};

const REPLICA_PINS: &[&str] = &[
    "marked@18.4.2",
    "orderedmap@2.1.1",
    "preact@10.29.8",
    "prosemirror-commands@1.7.2",
    "prosemirror-keymap@1.2.3",
    "prosemirror-model@1.25.13",
    "prosemirror-state@1.4.4",
    "prosemirror-transform@1.13.0",
    "prosemirror-view@1.44.4",
    "w3c-keyname@2.2.8",
];

/// On a Mac a browser is installed for the whole machine, so that is left to its owner.
fn application(program: &str, cask: &str) -> Result<PathBuf> {
    let path = Path::new("/Applications").join(program);
    ensure!(path.exists(), "run `brew install --cask {cask}`, then run this again");
    Ok(path)
}
