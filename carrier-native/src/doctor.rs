//! The checks of `relay doctor` on a host: whether it is there, whether Relay can work with its
//! version, and which environment its private server gives to turns.

use std::env;

use relay_kit::Check;
use relay_private_server::{Origin, program_version};
use relay_service::{Settings, program};
use tokio::process::Command;

use crate::{Descriptor, Tested};

impl dyn Descriptor {
    pub async fn check(&self, settings: &Settings) -> Check {
        let (kind, tested) = (self.info().kind, self.tested());
        let name = format!("host {kind}");
        let found = |version: &str, place: &str| {
            let detail = format!("{} {version:.40} {place}", tested.host);
            Check::ok(&name, detail).with_warning(&self.warning(version))
        };
        let named = match (self.own_server(settings).await, self.program(settings)) {
            (Ok(Some((version, place))), _) => return found(&version, place),
            (Err(cause), _) => return Check::failed(name, cause, ""),
            (_, Err(error)) => return Check::of(name, error),
            (Ok(None), Ok(named)) => named,
        };
        let path = program::find(&named.or(kind), &env::var_os("PATH").unwrap_or_default());
        let problem = match (path, &named.0) {
            (None, Some(named)) => format!("{} is not a program", named.display()),
            (None, None) => "it is not on PATH".to_owned(),
            (Some(path), _) => {
                match program_version(Command::new(&path)).await.map(|it| (self.objection(&it), it))
                {
                    Ok((Some(objection), _)) => objection,
                    Ok((None, version)) => {
                        return found(
                            &version,
                            &format!("is started from {} when needed", path.display()),
                        );
                    }
                    Err(cause) => format!("`{} --version` failed: {cause}", path.display()),
                }
            }
        };
        let (Tested { oldest, newest, .. }, prefix) = (tested, kind.to_uppercase());
        let has_url = self.info().settings.iter().any(|it| it.key == format!("{kind}_url"));
        let or_url = if has_url { format!(" or RELAY_{prefix}_URL") } else { String::new() };
        let fix = format!(
            "For {kind} targets, install a version from {oldest} to {newest}, or set \
             RELAY_{prefix}_PROGRAM{or_url}."
        );
        // A host that merely happens to be on the PATH is no fault until a binding needs it.
        let check = if named.0.is_some() { Check::failed } else { Check::unused };
        check(name, problem, fix)
    }

    pub fn check_environment(&self, settings: &Settings) -> Option<Check> {
        let (kind, server) = (self.info().kind, self.server(settings.home().path()));
        let name = format!("environment {kind}");
        if !matches!(server.running(), Ok(Some(_))) {
            let detail = "no private server runs; one would get your login shell's environment, and \
                      from the shell that started Relay only what the host needs";
            let may_start = settings.text(&format!("{kind}_url")).is_none();
            return may_start.then(|| Check::ok(name, detail));
        }
        Some(match server.origin() {
            None => Check::failed(
                name,
                "an earlier release gave the private server the whole environment of one shell",
                "Run `relay restart` while no turn is running.",
            ),
            Some(Origin { shell, failure: Some(cause), .. }) => Check::failed(
                name,
                format!("the private server has no login environment from {shell}: {cause}"),
                format!(
                    "Mend its start-up files until `{shell} -l -c env` works, and run `relay restart`."
                ),
            ),
            Some(Origin { lacking, .. }) if lacking.iter().any(is_set) => {
                let names: Vec<_> = lacking.into_iter().filter(is_set).collect();
                let detail =
                    format!("the private server lacks {}, which this shell has", names.join(", "));
                Check::failed(
                    name,
                    detail,
                    "Run `relay restart` from this shell while no turn is running.",
                )
            }
            Some(Origin { shell, from_starter, .. }) => {
                let added = if from_starter.is_empty() {
                    "nothing".into()
                } else {
                    from_starter.join(", ")
                };
                let detail = format!(
                    "from the login shell {shell}; the shell that started it added {added}"
                );
                Check::ok(name, detail)
            }
        })
    }
}

fn is_set(name: &String) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}
