//! The environment of a private server.
//!
//! A server hands its environment to every command that a model runs, in every project. So it gets
//! the user's login environment, and from the shell that happened to start Relay only what the host
//! itself needs.

use std::{
    collections::BTreeSet,
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use relay_base::{Settings, program, settings::List};
use serde::{Deserialize, Serialize};
use tokio::{process::Command, task::spawn_blocking};

use crate::login::{self, SESSION, Variables};

/// How any host reaches its provider.
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy \
                       no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS";

/// These open far more than a model, so they are only for a host that is set to use Bedrock.
pub const AWS_LOGIN: &str = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE \
                             AWS_REGION AWS_DEFAULT_REGION AWS_BEARER_TOKEN_BEDROCK";

/// The beginnings of names that are meant for Relay, wherever they are set.
const OURS: [&str; 4] = ["RELAY_", "OTEL_", "TRACEPARENT", "TRACESTATE"];

relay_base::group! {
    #[derive(Default)]
    #[serde(default)]
    pub struct PrivateSettings {
        /// More variables that a private server takes from the shell that starts Relay. See [the
        /// environment of a turn](operations.md#the-environment-of-a-turn).
        host_variables: List,
    }
}

/// Which variables a host takes from whoever starts it.
#[derive(Clone)]
pub struct Needs {
    of_host: fn(&Variables) -> Vec<String>,
    of_user: Vec<String>,
}

impl Needs {
    /// `of_host` is shown every variable, so that it can find and read the host's configuration.
    /// The setting `host_variables` adds to what it names.
    pub fn new(settings: &Settings, of_host: fn(&Variables) -> Vec<String>) -> Self {
        let of_user = settings.read::<PrivateSettings>().unwrap_or_default().host_variables.0;
        Self { of_host, of_user }
    }

    /// The names, as this process's own variables lead to them.
    pub fn names(&self) -> BTreeSet<String> {
        self.names_given(&own_variables())
    }

    fn names_given(&self, variables: &Variables) -> BTreeSet<String> {
        let common = SESSION.split_whitespace().chain(NETWORK.split_whitespace()).map(String::from);
        common.chain((self.of_host)(variables)).chain(self.of_user.clone()).collect()
    }
}

/// Where a server's variables came from. It holds no value.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub shell: String,
    /// Why the login shell gave no environment, if it did not.
    pub failure: Option<String>,
    /// What the process that started the server added or changed.
    pub from_starter: Vec<String>,
    /// What the host reads, and neither source had.
    #[serde(default)]
    pub lacking: Vec<String>,
}

#[derive(Clone)]
pub struct Environment {
    variables: Variables,
    pub(crate) origin: Origin,
}

impl Environment {
    /// What a server would get if it were started now.
    pub async fn of(needs: &Needs) -> io::Result<Self> {
        let needs = needs.clone();
        Ok(spawn_blocking(move || Self::gather(&needs)).await?)
    }

    /// Blocks while the login shell runs.
    fn gather(needs: &Needs) -> Self {
        let own = own_variables();
        let (mut variables, failure) = match login::variables() {
            Ok(variables) => (variables, None),
            Err(cause) => (login::first_variables(), Some(cause.to_string())),
        };
        let all = variables.clone().into_iter().chain(own.clone()).collect();
        let mut from_starter = Vec::new();
        for name in needs.names_given(&all).into_iter().filter(|name| !is_ours(name)) {
            if let Some(value) = own.get(&name)
                && variables.insert(name.clone(), value.clone()).as_ref() != Some(value)
            {
                from_starter.push(name);
            }
        }
        variables.retain(|name, _| !is_ours(name));
        let mut lacking = (needs.of_host)(&all);
        lacking.retain(|name| !variables.contains_key(name));
        let shell = login::shell().display().to_string();
        Self { variables, origin: Origin { shell, failure, from_starter, lacking } }
    }

    /// Whether the login shell gave its part.
    pub fn is_whole(&self) -> bool {
        self.origin.failure.is_none()
    }

    pub fn into_variables(self) -> Variables {
        self.variables
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(name).map(OsString::as_os_str)
    }

    /// A command with exactly this environment. `program` is looked for on Relay's own `PATH`
    /// first, as the user who started Relay would expect.
    pub fn command(&self, program: &Path) -> io::Result<Command> {
        let (own, login) = (env::var_os("PATH").unwrap_or_default(), self.get("PATH"));
        let login = login.unwrap_or_default();
        let found = program::find(program, &own).or_else(|| program::find(program, login));
        let found = found.unwrap_or_else(|| program.to_owned());
        let mut command = Command::new(&found);
        command.env_clear().envs(&self.variables);
        // Hosts from npm are scripts, and a version manager may give `node` to one shell only.
        if let Some(interpreter) = interpreter(&found)
            && program::find(&interpreter, login).is_none()
            && let Some(folder) =
                program::find(&interpreter, &own).as_deref().and_then(Path::parent)
        {
            let folders = env::split_paths(login).chain([folder.to_owned()]);
            command.env("PATH", env::join_paths(folders).map_err(io::Error::other)?);
        }
        Ok(command)
    }
}

/// What a script that begins with `#!/usr/bin/env` expects on the `PATH`.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(256)).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!/usr/bin/env ")?.split_whitespace();
    words.find(|word| !word.starts_with('-')).map(PathBuf::from)
}

fn is_ours(name: &str) -> bool {
    OURS.iter().any(|beginning| name.starts_with(beginning))
}

fn own_variables() -> Variables {
    env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect()
}
