//! `relay browser open`
//!
//! Every browser is reached through the extension. A DevTools port would let any user of the
//! machine into the signed-in session. A DevTools pipe would not, but it makes Chromium tell every
//! page that it is automated, and sign-in pages turn such a browser away.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::DirBuilderExt, net::UnixStream},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use relay_kit::{Failure, Outcome, Output};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    extension::{FIREFOX_ID, Flavour, Package},
    failure,
    process::{Process, not_found},
};
use crate::{
    config::{Config, write_private},
    transport::Pairing,
};

/// In order of preference. Google Chrome comes last, since it needs a step by hand.
const PROGRAMS: &[&str] = &[
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "brave-browser",
    "Chromium.app/Contents/MacOS/Chromium",
    "Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "Brave Browser.app/Contents/MacOS/Brave Browser",
    "librewolf",
    "LibreWolf.app/Contents/MacOS/librewolf",
    "firefox-esr",
    "google-chrome",
    "Google Chrome.app/Contents/MacOS/Google Chrome",
];
/// How long Chromium may take to claim its profile.
const CLAIMING: Duration = Duration::from_secs(60);
/// No browser gives a sign of being ready, but one that cannot start has ended by then.
const STARTING: Duration = Duration::from_secs(2);

/// Where Chromium's extension is kept, in the profile.
const EXTENSION: &str = "relay-extension";
/// Where the browser's output goes. It is in the profile too, since a snap may write there.
const LOG: &str = "relay.log";
/// More than a script that only starts a snap has.
const SCRIPT_BYTES: u64 = 64 * 1024;

/// Release builds of Firefox ignore the first, and so will not load the extension.
const FIREFOX_PREFERENCES: &str = r#"user_pref("xpinstall.signatures.required", false);
user_pref("extensions.autoDisableScopes", 0);
"#;

#[derive(Debug, clap::Args)]
pub struct Open {
    /// The browser to run: Chromium or one like it, LibreWolf, or Firefox ESR [default: the first found]
    #[arg(long, value_name = "PROGRAM")]
    browser: Option<PathBuf>,
    /// Where to keep the profile [default: under browser in RELAY_HOME; for a snap, under ~/snap]
    #[arg(long, value_name = "FOLDER")]
    profile: Option<PathBuf>,
    /// More arguments for the browser
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Open {
    pub(super) async fn run(self, config: &Config, out: &Output) -> Outcome {
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = |name: &Path| relay_service::program::find(name, &path);
        let program = match self.browser {
            Some(named) if named.components().count() == 1 => on_path(&named).unwrap_or(named),
            Some(path) => path,
            None => {
                (PROGRAMS.iter().flat_map(|name| places(name)).find_map(|place| on_path(&place)))
                    .ok_or_else(|| not_found("Chromium, Chrome, LibreWolf or Firefox ESR"))?
            }
        };
        let name = program.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let firefox = name.contains("firefox") || name.contains("librewolf");
        let pairing = Pairing::read_or_create(config).map_err(failure)?;
        let folder = if firefox { "firefox-profile" } else { "chromium-profile" };
        let profile = (self.profile)
            .or_else(|| Some(snap_folder(&program, config)?.join(folder)))
            .unwrap_or_else(|| config.state_path(folder));
        let profile = std::path::absolute(&profile).unwrap_or(profile);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&profile);
        created.map_err(|cause| Failure::unwritable(&profile, &cause))?;

        let mut command = Command::new(&program);
        command.args(&self.arguments);
        let pid = if firefox {
            Some(start_firefox(command, &profile, config, &pairing).await?)
        } else {
            start_chromium(command, &profile, config, &pairing).await?
        };
        if name.contains("chrome") {
            out.note(format_args!(
                "Google Chrome 137 and later load the extension only by hand, once: open \
                 chrome://extensions, turn on Developer mode, choose Load unpacked, and pick {}",
                profile.join(EXTENSION).display()
            ));
        }
        let profile = profile.display().to_string();
        out.result(json!({ "pid": pid, "profile": profile }), || {
            let again = "\nAfter upgrading Relay, close it and run this again.";
            let (state, upgrade) = pid.map_or(("Already running:", again), |_| ("Started", ""));
            format!(
                "{state} {name} on the profile {profile}\nSign in there, open a conversation, and \
                 bind its address: relay bind NAME URL --allow-send{upgrade}"
            )
        })
    }
}

/// A Mac's application is installed for everyone or for one user. Any other program is on the PATH.
fn places(program: &str) -> Vec<PathBuf> {
    if !program.contains(".app/") {
        return vec![program.into()];
    }
    let roots = [PathBuf::from("/")].into_iter().chain(env::home_dir());
    roots.map(|root| root.join("Applications").join(program)).collect()
}

/// A snap may not use the hidden folders in the user's home, where `RELAY_HOME` is by default, so
/// each `RELAY_HOME` gets a folder among the snap's own.
fn snap_folder(program: &Path, config: &Config) -> Option<PathBuf> {
    let home = hex::encode(&Sha256::digest(config.home.path().as_os_str().as_bytes())[..4]);
    let snap = env::home_dir()?.join("snap").join(snap_name(program)?);
    Some(snap.join(format!("common/relay-{home}")))
}

/// A snap's program is a link to `snap`. Ubuntu also has scripts in `/usr/bin` that run such a link.
fn snap_name(program: &Path) -> Option<String> {
    if fs::canonicalize(program).ok()?.ends_with("snap") {
        return Some(program.file_stem()?.to_str()?.to_owned());
    }
    let script = io::read_to_string(File::open(program).ok()?.take(SCRIPT_BYTES)).ok()?;
    let (_, command) = script.split_once("exec /snap/bin/")?;
    Some(command.split_whitespace().next()?.to_owned())
}

/// `None` if a browser was running on the profile already.
async fn start_chromium(
    mut command: Command,
    profile: &Path,
    config: &Config,
    pairing: &Pairing,
) -> Outcome<Option<u32>> {
    // A running Chromium listens here for later starts of itself.
    let socket = fs::read_link(profile.join("SingletonSocket"));
    if socket.and_then(UnixStream::connect).is_ok() {
        return Ok(None);
    }
    let extension = profile.join(EXTENSION);
    let written = Package::new(Flavour::Chrome, config, pairing).unpack(&extension);
    written.map_err(|cause| Failure::unwritable(&extension, &cause))?;
    command.arg(format!("--user-data-dir={}", profile.display()));
    command.arg(format!("--load-extension={}", extension.display()));
    // The front tab goes on drawing while other windows cover it.
    command.arg("--disable-backgrounding-occluded-windows");
    command.args(["--no-first-run", "--no-default-browser-check"]);
    if rustix::process::geteuid().is_root() {
        // Chromium will not run as root otherwise.
        command.arg("--no-sandbox");
    }

    // This link names the process that has the profile. A running snap is found only in this way,
    // since its socket is in a temporary folder of its own.
    let owner = || fs::read_link(profile.join("SingletonLock")).ok();
    let before = owner();
    let mut browser = Process::spawn(command.arg(&config.origin), &profile.join(LOG))?;
    browser.watch(CLAIMING, || owner().is_some_and(|now| Some(now) != before)).await?;
    let ended = browser.watch(STARTING, || false).await?;
    match owner() {
        None if ended => Err(browser.failure("it ended at once")),
        now => Ok((!ended || now != before).then(|| browser.id())),
    }
}

async fn start_firefox(
    mut command: Command,
    profile: &Path,
    config: &Config,
    pairing: &Pairing,
) -> Outcome<u32> {
    let xpi = profile.join(format!("extensions/{FIREFOX_ID}.xpi"));
    Package::new(Flavour::Firefox, config, pairing)
        .pack(&xpi)
        .and_then(|()| write_private(&profile.join("user.js"), FIREFOX_PREFERENCES.as_bytes()))
        .map_err(|cause| Failure::unwritable(profile, &cause))?;
    command.arg("--profile").arg(profile).arg(&config.origin);
    let mut browser = Process::spawn(&mut command, &profile.join(LOG))?;
    browser.watch(STARTING, || false).await?;
    Ok(browser.id())
}
