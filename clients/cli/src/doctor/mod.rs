//! `relay doctor`: each link from this shell to each bound conversation, with the fix.

mod disk;

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use futures_util::{StreamExt, stream};
use relay_base::Settings;
use relay_kit::{Check, Failure, Outcome, Output, connect, render::word};
use relay_sdk::{
    Client,
    v1::{Binding, Carrier, ReadConversationRequest},
};

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const READS_AT_ONCE: usize = 4;

/// Runs the checks that need no carrier's code.
///
/// `more` adds the checks that need a carrier's own code. It runs once the stack is up.
pub async fn doctor(out: &Output, more: impl AsyncFnOnce(&Settings) -> Vec<Check>) -> Outcome {
    let checks = match Settings::load() {
        Ok(settings) => examine(&settings, out, more).await,
        Err(error) => vec![Check::of("settings", error)],
    };
    Check::report(&checks, out)
}

async fn examine(
    settings: &Settings,
    out: &Output,
    more: impl AsyncFnOnce(&Settings) -> Vec<Check>,
) -> Vec<Check> {
    let local = !settings.is_remote();
    let client = connect(out).await;
    let mut checks = Vec::new();
    if local {
        checks.extend(private("home", settings.home().path(), "700"));
        checks.extend(disk::check(settings.home().path()));
        checks.extend(private("token file", &settings.home().local_token_file(), "600"));
    }
    let mut bindings = Vec::new();
    match client {
        Ok(client) => {
            checks.push(Check::ok("coordinator", format!("serving at {}", client.url())));
            match tokio::try_join!(client.carriers(), client.bindings()) {
                Ok((carriers, bound)) => {
                    checks.push(Check::ok("token", "accepted"));
                    checks.extend(carriers.iter().map(carrier));
                    let reads = stream::iter(&bound).map(|each| binding(&client, each, local));
                    bindings = reads.buffered(READS_AT_ONCE).collect().await;
                }
                Err(error) => checks.push(Check::of("token", error)),
            }
        }
        Err(failure) => checks.push(Check::of("coordinator", failure)),
    }
    checks.extend(more(settings).await);
    checks.extend(bindings);
    checks
}

/// A missing one is left to the coordinator's check, which says why it was not made.
fn private(name: &str, path: &Path, mode: &str) -> Option<Check> {
    let shown = path.display().to_string();
    Some(match fs::metadata(path) {
        Ok(found) if found.permissions().mode() & 0o077 == 0 => Check::ok(name, shown),
        Ok(_) => {
            let detail = format!("other users can get at {shown}");
            Check::failed(name, detail, format!("Run `chmod {mode}` on it."))
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return None,
        Err(cause) => Check::of(name, Failure::unreadable(path, &cause)),
    })
}

fn carrier(carrier: &Carrier) -> Check {
    let name = format!("carrier {}", carrier.name);
    if !carrier.healthy {
        let fix = "Start it, or correct its address in the coordinator's RELAY_CARRIERS.";
        return Check::failed(name, &carrier.detail, fix);
    }
    let kinds: Vec<_> = carrier.routes.iter().map(|route| route.target_kind.as_str()).collect();
    Check::ok(name, format!("serves {} targets", kinds.join(" and ")))
}

async fn binding(client: &Client, binding: &Binding, local: bool) -> Check {
    let name = format!("binding {}", binding.name);
    if local
        && !binding.env_file.is_empty()
        && let Err(error) = relay_base::env_file::read(binding.env_file.as_ref())
    {
        return Check::of(name, error);
    }
    let request = ReadConversationRequest {
        binding: binding.name.clone(),
        last_turns: 1,
        ..Default::default()
    };
    let look =
        async { tokio::try_join!(client.read(request), client.diagnose_lock(&binding.name)) };
    match tokio::time::timeout(READ_TIMEOUT, look).await {
        Ok(Ok((read, _))) if !read.reason.is_empty() => {
            let detail = format!("{} [{}]", read.detail, read.reason);
            let fix = "It can be read, but takes no message until that is put right.";
            Check::failed(name, detail, fix)
        }
        Ok(Ok((_, lock))) if lock.recoverable => {
            let detail = format!("`{}` is stuck and holds up its queue", lock.exchange_id);
            Check::failed(name, detail, format!("Run `relay lock diagnose {}`.", binding.name))
        }
        Ok(Ok((read, _))) => {
            let activity = word(read.activity());
            let detail = format!("{} is {activity}, read through {}", read.target, read.carrier);
            Check::ok(name, detail).with_warning(&read.host_warning)
        }
        Ok(Err(error)) => Check::of(name, error),
        Err(_) => {
            let detail = format!("{} was not read within {READ_TIMEOUT:?}", binding.target);
            Check::failed(name, detail, "Check that its host is running and responsive.")
        }
    }
}
