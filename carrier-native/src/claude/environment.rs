//! Claude Code's program, where it keeps its files, and the environment of a headless run.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf, absolute},
    sync::Mutex,
    time::SystemTime,
};

use relay_opencode::numbers;
use relay_private_server::{AWS_LOGIN, Environment, Needs, PrivateServer, program_version};
use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_service::{Error, Settings, lock, replace_file, settings};
use tokio::{process::Command, sync::OnceCell};

use super::{KIND, TESTED, cannot, registry::CONFIG_FOLDER};
use crate::{environment_failed, read_env_file, unavailable};

/// Names a script that Claude Code's shell reads before each command.
const COMMAND_SCRIPT: &str = "CLAUDE_ENV_FILE";

const NEEDED: &str = "CLAUDE_CONFIG_DIR ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL \
    ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_BEDROCK \
    CLAUDE_CODE_USE_VERTEX ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_TELEMETRY \
    DISABLE_ERROR_REPORTING";

relay_service::group! {
    #[derive(Default)]
    #[serde(default)]
    pub struct ClaudeSettings {
        /// The program that runs a turn in a closed Claude Code session. Unset, it is `claude`.
        pub claude_program: settings::Program,
    }
}

pub fn needs(settings: &Settings) -> Needs {
    Needs::new(settings, |variables| {
        let aws = if variables.contains_key("CLAUDE_CODE_USE_BEDROCK") { AWS_LOGIN } else { "" };
        NEEDED.split_whitespace().chain(aws.split_whitespace()).map(String::from).collect()
    })
}

/// An older version may run our text as a command, or not register the sessions that it has open.
pub fn objection(version: &str) -> Option<String> {
    let oldest = TESTED.oldest;
    (numbers(version) < numbers(oldest))
        .then(|| format!("Claude Code {version:.40} is too old; Relay needs {oldest} or newer"))
}

pub struct Program {
    path: PathBuf,
    needs: Needs,
    /// Asking the login shell can take longer than a turn, so it is done once.
    environment: OnceCell<Environment>,
    /// The file, and its time, whose version was last found fit.
    checked: Mutex<Option<(PathBuf, SystemTime)>>,
}

impl Program {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self {
            path: settings.read::<ClaudeSettings>()?.claude_program.or(KIND),
            needs: needs(settings),
            environment: OnceCell::new(),
            checked: Mutex::default(),
        })
    }

    async fn first_environment(&self) -> Result<&Environment, Obstacle> {
        let asked = self.environment.get_or_try_init(|| Environment::of(&self.needs));
        asked.await.map_err(cannot("ask the login shell"))
    }

    /// A login shell that failed once, as on a busy machine, is asked again for each run.
    pub async fn environment(&self) -> Result<Environment, Obstacle> {
        match self.first_environment().await? {
            first if first.is_whole() => Ok(first.clone()),
            _ => Environment::of(&self.needs).await.map_err(cannot("ask the login shell")),
        }
    }

    pub async fn config_folder(&self) -> Result<PathBuf, Obstacle> {
        let environment = self.first_environment().await?;
        let path = |name| environment.get(name).filter(|it| !it.is_empty()).map(Path::new);
        let usual = || path("HOME").map(|home| home.join(".claude"));
        let folder = path(CONFIG_FOLDER).map(PathBuf::from).or_else(usual);
        let folder = folder.ok_or_else(|| unavailable("HOME is not set"))?;
        absolute(folder).map_err(cannot("find Claude Code's folder"))
    }

    /// A command for the program, once its version is known to be fit. It updates itself.
    pub async fn command(&self, environment: &Environment) -> Result<Command, Obstacle> {
        let missing = |cause| {
            let program = self.path.display();
            let fix = "install Claude Code, or set RELAY_CLAUDE_PROGRAM";
            unavailable(format!("cannot run {program}: {cause}; {fix}"))
        };
        let mut command = environment.command(&self.path).map_err(missing)?;
        let file = fs::canonicalize(command.as_std().get_program()).map_err(missing)?;
        let changed = file.metadata().and_then(|it| it.modified()).map_err(missing)?;
        let found = Some((file, changed));
        if *lock(&self.checked) != found {
            let version = program_version(environment.command(&self.path).map_err(missing)?).await;
            if let Some(objection) = objection(&version.map_err(missing)?) {
                return Err(Obstacle::new(ObstacleCode::UnsupportedVersion, objection));
            }
            *lock(&self.checked) = found;
        }
        // The run has another working folder, so a relative path would name other files.
        if environment.get(CONFIG_FOLDER).is_some_and(|it| !it.is_empty()) {
            command.env(CONFIG_FOLDER, self.config_folder().await?);
        }
        Ok(command)
    }
}

/// Gives the variables of `env_file` to the turn's commands, and not to Claude Code itself, whose
/// provider and login they could change. The values travel under other names, which a script
/// changes back, so that none is written to the disk.
pub fn apply_env_file(
    command: &mut Command,
    environment: &Environment,
    env_file: &Path,
    server: &PrivateServer,
) -> Result<(), Obstacle> {
    let mut lines = String::new();
    if let Some(persons) = environment.get(COMMAND_SCRIPT) {
        command.env("TURN_SCRIPT", persons);
        lines += ". \"$TURN_SCRIPT\"\n";
    }
    for (name, value) in read_env_file(env_file)? {
        command.env(format!("TURN_VARIABLE_{name}"), value);
        writeln!(lines, "export {name}=\"$TURN_VARIABLE_{name}\"").ok();
    }
    let script = server.dir().join("variables.sh");
    command.env(COMMAND_SCRIPT, &script);
    server.create_dir().and_then(|()| replace_file(&script, lines)).map_err(environment_failed)
}
