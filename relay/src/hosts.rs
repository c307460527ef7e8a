//! The checks of `relay doctor` on the hosts that this shell's settings name: whether each is
//! there, and whether Relay can work with its version.

use std::{env, io, path::Path, process::Stdio, time::Duration};

use relay_carrier_native::version::{CODEX, OPENCODE, Tested};
use relay_kit::Check;
use relay_opencode::{Server, check_version};
use relay_service::{Settings, program};
use tokio::{process::Command, time::timeout};

const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// The hosts of a coordinator elsewhere are not this machine's.
pub async fn check(settings: &Settings) -> Vec<Check> {
    if settings.text("url").is_some() {
        return Vec::new();
    }
    <[Check; 2]>::from(tokio::join!(codex(settings), opencode(settings))).into()
}

async fn codex(settings: &Settings) -> Check {
    let place = match settings.text("codex_url") {
        Some(_) => "serves at RELAY_CODEX_URL",
        None => "runs its shared daemon, so relayed turns show live in Codex",
    };
    match relay_carrier_native::codex_version(settings).await {
        Ok(Some(version)) => found("codex", &CODEX, &version, place),
        Ok(None) => installed(settings, "codex", &CODEX, |_| None).await,
        Err(obstacle) => Check::failed("host codex", obstacle.detail, ""),
    }
}

async fn opencode(settings: &Settings) -> Check {
    if settings.text("opencode_url").is_none() {
        let objection = |version: &str| check_version(version).err().map(|it| it.to_string());
        return installed(settings, "opencode", &OPENCODE, objection).await;
    }
    let connected = match Server::new(settings) {
        Ok(server) => server.connect().await.map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    };
    match connected {
        Ok(api) => found("opencode", &OPENCODE, api.version(), "serves at RELAY_OPENCODE_URL"),
        Err(cause) => Check::failed("host opencode", cause, ""),
    }
}

fn found(host: &str, tested: &Tested, version: &str, place: &str) -> Check {
    Check::ok(format!("host {host}"), format!("{} {version:.40} {place}", tested.host))
        .with_warning(&tested.warning(version))
}

/// The program that a private server would run. `objection` says why a version cannot work.
async fn installed(
    settings: &Settings,
    host: &str,
    tested: &Tested,
    objection: fn(&str) -> Option<String>,
) -> Check {
    let named = settings.text(&format!("{host}_program"));
    let path = program::find(&settings.program(host), &env::var_os("PATH").unwrap_or_default());
    let problem = match (path, named) {
        (None, Some(named)) => format!("{named} is not a program"),
        (None, None) => "it is not on PATH".to_owned(),
        (Some(path), _) => match version(&path).await {
            Ok(version) => match objection(&version) {
                Some(objection) => objection,
                None => {
                    let place = format!("is started from {} when needed", path.display());
                    return found(host, tested, &version, &place);
                }
            },
            Err(cause) => format!("`{} --version` failed: {cause}", path.display()),
        },
    };
    let (Tested { oldest, newest, .. }, prefix) = (tested, host.to_uppercase());
    let fix = format!(
        "For {host} targets, install a version from {oldest} to {newest}, or set \
         RELAY_{prefix}_PROGRAM or RELAY_{prefix}_URL."
    );
    // A host that merely happens to be on the PATH is no fault until a binding needs it.
    let check = if named.is_some() { Check::failed } else { Check::unused };
    check(format!("host {host}"), problem, fix)
}

/// The hosts print `codex-cli 0.177.3`, `1.19.5` and `opencode v2.2.5`.
async fn version(program: &Path) -> io::Result<String> {
    let mut command = Command::new(program);
    command.arg("--version").stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(TIME_TO_ANSWER, command.output()).await??;
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
    let version = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    version.map(String::from).ok_or_else(|| io::Error::other("it printed no version"))
}
