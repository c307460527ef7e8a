//! `relay browser open`

use std::{
    env, io,
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use relay_cli::{Failure, Outcome, Output};
use serde_json::json;
use tokio::time::{Instant, sleep};
use url::Url;

use super::{
    extension::{FIREFOX_ID, Flavour, Package},
    failure,
};
use crate::{
    config::{Config, write_private},
    transport::{Opened, Pairing},
};

/// In order of preference: DevTools keeps a hidden tab drawing, and needs no extension.
const PROGRAMS: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    "brave-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "librewolf",
    "firefox-esr",
];
const STARTING: Duration = Duration::from_secs(60);
/// Firefox gives no sign of being ready, but one that cannot start has ended by then.
const FIREFOX_STARTING: Duration = Duration::from_secs(2);

/// Release builds of Firefox ignore the first, and so will not load the extension.
const FIREFOX_PREFERENCES: &str = r#"user_pref("xpinstall.signatures.required", false);
user_pref("extensions.autoDisableScopes", 0);
"#;

#[derive(Debug, clap::Args)]
pub struct Open {
    /// The browser to run: Chromium or one like it, LibreWolf, or Firefox ESR [default: the first found]
    #[arg(long, value_name = "PROGRAM")]
    browser: Option<PathBuf>,
    /// More arguments for the browser
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Open {
    pub(super) async fn run(self, config: &Config, out: &Output) -> Outcome {
        let program = self.browser.or_else(installed);
        let program = program.ok_or_else(|| not_found("Chromium, LibreWolf or Firefox ESR"))?;
        let name = program.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let firefox = name.contains("firefox") || name.contains("librewolf");
        config.home.create().map_err(failure)?;
        let profile =
            config.state_path(if firefox { "firefox-profile" } else { "chromium-profile" });
        let mut command = Command::new(&program);
        command.args(&self.arguments);
        let pid = if firefox {
            Some(start_firefox(command, &profile, config).await?)
        } else if Opened::is_running(config).await {
            None
        } else {
            Some(start_chromium(command, &profile, config).await?)
        };
        if !firefox && config.cdp_url.is_some() {
            out.note("RELAY_BROWSER_CDP_URL is set, so Relay will not use this browser.");
        }
        let profile = profile.display().to_string();
        out.result(json!({ "pid": pid, "profile": profile }), || {
            let state = if pid.is_some() { "Started" } else { "Already running:" };
            format!(
                "{state} {name} on the profile {profile}\nSign in there, open a conversation, and \
                 bind its address: relay bind NAME URL --allow-send"
            )
        })
    }
}

fn installed() -> Option<PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    let mut paths = PROGRAMS.iter().flat_map(|name| folders.iter().map(move |dir| dir.join(name)));
    paths.find(|path| path.is_file())
}

async fn start_chromium(mut command: Command, profile: &Path, config: &Config) -> Outcome<u32> {
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| socket.local_addr());
    let free = free.map_err(not_started)?;
    let address = Url::parse(&format!("http://{free}")).map_err(not_started)?;
    command.arg(format!("--user-data-dir={}", profile.display()));
    command.arg(format!("--remote-debugging-port={}", free.port()));
    command.args(["--no-first-run", "--no-default-browser-check"]);
    if rustix::process::geteuid().is_root() {
        // Chromium will not run as root otherwise.
        command.arg("--no-sandbox");
    }
    let mut browser = spawn(command.arg(&config.origin))?;
    let deadline = Instant::now() + STARTING;
    while let Err(problem) = Opened::note(config, &address).await {
        ensure_alive(&mut browser)?;
        if Instant::now() > deadline {
            return Err(not_started(problem));
        }
        sleep(Duration::from_millis(100)).await;
    }
    Ok(browser.id())
}

async fn start_firefox(mut command: Command, profile: &Path, config: &Config) -> Outcome<u32> {
    let pairing = Pairing::read_or_create(config).map_err(failure)?;
    let xpi = profile.join(format!("extensions/{FIREFOX_ID}.xpi"));
    Package::new(Flavour::Firefox, config, &pairing)
        .pack(&xpi)
        .and_then(|()| write_private(&profile.join("user.js"), FIREFOX_PREFERENCES.as_bytes()))
        .map_err(|cause| Failure::unwritable(profile, &cause))?;
    let mut browser = spawn(command.arg("--profile").arg(profile).arg(&config.origin))?;
    sleep(FIREFOX_STARTING).await;
    ensure_alive(&mut browser)?;
    Ok(browser.id())
}

/// In a process group of its own, so that it outlives this command and its Ctrl-C.
fn spawn(command: &mut Command) -> Outcome<Child> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let program = command.get_program().display().to_string();
    command.spawn().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => not_found(&format!("program {program}")),
        _ => not_started(format!("{program}: {cause}")),
    })
}

/// A launcher that has handed over to the browser proper ends with success.
fn ensure_alive(browser: &mut Child) -> Outcome {
    match browser.try_wait().map_err(not_started)? {
        Some(status) if !status.success() => Err(not_started(format!("it ended with {status}"))),
        _ => Ok(()),
    }
}

fn not_found(what: &str) -> Failure {
    let remedy = "Name a browser with --browser, or use yours with `relay browser extension`.";
    Failure::new("browser_not_found", format!("found no {what}"), remedy)
}

fn not_started(cause: impl std::fmt::Display) -> Failure {
    let remedy = "It needs a display, and a profile that is not in use. --browser names another.";
    Failure::new("browser_not_started", format!("cannot start the browser: {cause}"), remedy)
}
