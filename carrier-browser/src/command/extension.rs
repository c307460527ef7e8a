//! `relay browser extension`

use std::{
    io::{self, Cursor, Write},
    path::{Path, PathBuf},
};

use relay_kit::{Failure, Outcome, Output};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::failure;
use crate::{
    config::{Config, write_private},
    script,
    transport::Pairing,
};

pub(super) const FIREFOX_ID: &str = "browser@relay.invalid";

#[derive(Clone, Copy)]
pub(super) enum Flavour {
    Firefox,
    Chrome,
}

/// The extension's files, by name.
pub(super) struct Package(Vec<(String, String)>);

pub(super) fn run(config: &Config, folder: Option<PathBuf>, out: &Output) -> Outcome {
    let pairing = Pairing::read_or_create(config).map_err(failure)?;
    let folder = folder.unwrap_or_else(|| config.state_path("extension"));
    let folder = std::path::absolute(&folder).unwrap_or(folder);
    let [firefox, xpi, chrome] = ["firefox", "firefox.xpi", "chrome"].map(|name| folder.join(name));
    let write = || {
        let package = Package::new(Flavour::Firefox, config, &pairing);
        package.unpack(&firefox)?;
        package.pack(&xpi)?;
        Package::new(Flavour::Chrome, config, &pairing).unpack(&chrome)
    };
    write().map_err(|cause| Failure::unwritable(&folder, &cause))?;

    let [firefox, xpi, chrome] = [firefox, xpi, chrome].map(|path| path.display().to_string());
    let address = pairing.dial_address().to_string();
    let json = json!({ "firefox": firefox, "xpi": xpi, "chrome": chrome, "address": address });
    out.result(json, || {
        format!(
            "Firefox, until it restarts:
  open about:debugging#/runtime/this-firefox, choose Load Temporary Add-on, and pick
  {xpi}
LibreWolf and Firefox ESR, for good:
  set xpinstall.signatures.required to false in about:config, then in about:addons choose
  Install Add-on From File, and pick that same file
Chrome, Edge and Brave:
  open chrome://extensions, turn on Developer mode, choose Load unpacked, and pick
  {chrome}
A browser installed as a snap cannot read hidden folders. For one, name a folder that it can read:
  relay browser extension ~/snap/chromium/common/relay-extension

Then open a conversation at {origin} and run `relay doctor`.
The extension has rights on that site only, and dials Relay at {address}.
These files hold the pairing token, so do not share them.",
            origin = config.origin
        )
    })
}

impl Package {
    pub fn new(flavour: Flavour, config: &Config, pairing: &Pairing) -> Self {
        let pairing = json!({
            "address": pairing.dial_address(),
            "token": pairing.token,
            "origin": config.origin,
            "build": *script::BUILD,
        });
        let modules = script::EXTENSION_MODULES.iter().map(|&(name, text)| (name, text.to_owned()));
        let made = [
            ("manifest.json", format!("{:#}\n", manifest(flavour, &config.origin))),
            ("pairing.json", format!("{pairing:#}\n")),
            ("page.js", script::PAGE.clone()),
            ("clipboard.js", script::CLIPBOARD.to_owned()),
        ];
        let mut files: Vec<_> =
            modules.chain(made).map(|(name, text)| (name.to_owned(), text)).collect();
        if let Flavour::Chrome = flavour {
            files.push((chrome_worker(), "import \"./background.js\";\n".into()));
        }
        Self(files)
    }

    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|(name, text)| write_private(&folder.join(name), text.as_ref()))
    }

    pub fn pack(&self, xpi: &Path) -> io::Result<()> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, text) in &self.0 {
            zip.start_file(name, SimpleFileOptions::default())?;
            zip.write_all(text.as_bytes())?;
        }
        write_private(xpi, zip.finish()?.get_ref())
    }
}

/// Chromium keeps its own copy of an extension's worker, also across a restart, until both the
/// worker's name and the extension's version change. So each build of the scripts has its own.
fn chrome_worker() -> String {
    format!("{}-background.js", *script::BUILD)
}

/// The last number stands for the build, for the reason given at [`chrome_worker`].
fn chrome_version() -> String {
    let digest = Sha256::digest(script::BUILD.as_bytes());
    format!("{}.{}", env!("CARGO_PKG_VERSION"), u16::from_be_bytes([digest[0], digest[1]]))
}

fn manifest(flavour: Flavour, origin: &str) -> Value {
    // Firefox takes no port in a pattern, so the extension checks the whole origin itself.
    let site = Url::parse(origin)
        .ok()
        .and_then(|url| Some(format!("{}://{}/*", url.scheme(), url.host_str()?)));
    let mut manifest = match flavour {
        // Version 3 would suspend the background page, and the connection with it.
        Flavour::Firefox => json!({
            "manifest_version": 2,
            "version": env!("CARGO_PKG_VERSION"),
            "permissions": ["scripting", site],
            "background": { "scripts": ["background.js"], "type": "module" },
            "browser_specific_settings": {
                "gecko": {
                    "id": FIREFOX_ID,
                    "strict_min_version": "140.0",
                    "data_collection_permissions": { "required": ["websiteContent"] },
                },
                "gecko_android": { "strict_min_version": "142.0" },
            },
        }),
        Flavour::Chrome => json!({
            "manifest_version": 3,
            "version": chrome_version(),
            "minimum_chrome_version": "121",
            "permissions": ["scripting", "alarms"],
            "host_permissions": [site],
            "background": { "service_worker": chrome_worker(), "type": "module" },
        }),
    };
    manifest["name"] = "Relay".into();
    manifest["description"] =
        "Lets Relay, on this machine, read and continue the conversations that you bind.".into();
    manifest
}
