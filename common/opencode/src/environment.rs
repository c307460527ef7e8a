//! What a private OpenCode server needs in its environment, and how one session gets more.
//!
//! OpenCode has no setting for a session's variables, but lets a plugin add some to each command.
//! Ours looks up the session in `env-files/`, and has `relay` read the file that is named there.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use relay_base::{Settings, if_found, program};
use relay_private_server::{AWS_LOGIN, Environment, Needs, Variables};
use serde_json::{Value, json};
use url::Url;

/// The hidden command of `relay` that prints an environment file as JSON.
pub const PRINT_ENV_FILE: &str = "print-env-file";

pub(crate) const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

const PLUGIN: &str = include_str!("env-file-plugin.js");
const PLUGIN_FILE: &str = "env-file-plugin.js";
const PLUGIN_LOADED: &str = "plugin-loaded";
const ENV_FILES: &str = "env-files";

/// Keys that open nothing but a model. OpenCode also reads such as `GITHUB_TOKEN`, which do.
const NEEDED: &str = "OPENCODE_CONFIG OPENCODE_CONFIG_DIR OPENCODE_CONFIG_CONTENT OPENCODE_API_KEY \
    OPENCODE_PERMISSION AI_GATEWAY_API_KEY ANTHROPIC_API_KEY ANTHROPIC_BASE_URL \
    AWS_BEARER_TOKEN_BEDROCK AWS_REGION AZURE_API_KEY AZURE_RESOURCE_NAME BASETEN_API_KEY \
    CEREBRAS_API_KEY CHUTES_API_KEY COHERE_API_KEY DASHSCOPE_API_KEY DEEPINFRA_API_KEY \
    DEEPSEEK_API_KEY FIREWORKS_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GROQ_API_KEY \
    HELICONE_API_KEY KIMI_API_KEY LMSTUDIO_API_KEY MINIMAX_API_KEY MISTRAL_API_KEY \
    MOONSHOT_API_KEY NEBIUS_API_KEY NOVITA_API_KEY NVIDIA_API_KEY OLLAMA_API_KEY OPENAI_API_KEY \
    OPENAI_BASE_URL OPENROUTER_API_KEY PERPLEXITY_API_KEY REQUESTY_API_KEY SAMBANOVA_API_KEY \
    SILICONFLOW_API_KEY TOGETHER_API_KEY VENICE_API_KEY XAI_API_KEY ZHIPU_API_KEY";

/// Relay has these if a command in a session started it. They would be wrong in any other session.
const OF_ONE_COMMAND: [&str; 2] = ["OPENCODE_SESSION_ID", "OPENCODE_TERMINAL"];

/// What else a provider needs, if the configuration names it.
const OF_PROVIDER: [(&str, &str); 2] = [
    ("amazon-bedrock", AWS_LOGIN),
    (
        "google-vertex",
        "GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT GOOGLE_VERTEX_PROJECT \
         GOOGLE_VERTEX_LOCATION VERTEX_LOCATION",
    ),
];

pub fn needs(settings: &Settings) -> Needs {
    Needs::new(settings, |variables| {
        let config = user_config(variables);
        let quoted = config.split("{env:").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let providers = OF_PROVIDER.into_iter().filter(|(provider, _)| config.contains(provider));
        let own = variables.keys().map(String::as_str);
        let own =
            own.filter(|name| name.starts_with("OPENCODE_") && !OF_ONE_COMMAND.contains(name));
        let listed =
            providers.map(|(_, names)| names).chain([NEEDED]).flat_map(str::split_whitespace);
        listed.chain(quoted).chain(own).map(String::from).collect()
    })
}

/// The text of every configuration that holds for all projects.
fn user_config(variables: &Variables) -> String {
    let path = |name| variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let base = path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")));
    let folders =
        base.map(|base| base.join("opencode")).into_iter().chain(path("OPENCODE_CONFIG_DIR"));
    let files = folders
        .flat_map(|dir| ["config.json", "opencode.json", "opencode.jsonc"].map(|it| dir.join(it)))
        .chain(path("OPENCODE_CONFIG"));
    let inline = variables.get(INLINE_CONFIG).map(|text| text.to_string_lossy().into_owned());
    files.filter_map(|file| relay_base::text::read(&file).ok()).chain(inline).collect()
}

/// Writes the plugin for a server that is about to start, and returns the inline configuration that
/// loads it. The user's own is kept; if it is not plain JSON, the plugin is left out.
pub(crate) fn install_plugin(dir: &Path, environment: &Environment) -> io::Result<Option<String>> {
    let file = dir.join(PLUGIN_FILE);
    fs::write(&file, PLUGIN)?;
    if_found(fs::remove_file(dir.join(PLUGIN_LOADED)))?;
    Ok(config_with_plugin(&file, environment))
}

/// The user's inline configuration with one more plugin, unless it is not plain JSON.
pub(crate) fn config_with_plugin(plugin: &Path, environment: &Environment) -> Option<String> {
    let own = environment.get(INLINE_CONFIG).filter(|text| !text.is_empty());
    let mut config: Value = serde_json::from_str(own.map_or(Some("{}"), OsStr::to_str)?).ok()?;
    // OpenCode 2 reads either key.
    let key = if config.get("plugins").is_some() { "plugins" } else { "plugin" };
    let plugins = config.as_object_mut()?.entry(key).or_insert(json!([]));
    plugins.as_array_mut()?.push(Url::from_file_path(plugin).ok()?.as_str().into());
    Some(config.to_string())
}

/// Says which file the commands of `session` get their variables from, until this is called again.
pub(crate) fn assign(dir: &Path, session: &str, file: Option<&Path>) -> io::Result<()> {
    let entry = dir.join(ENV_FILES).join(session);
    let Some(file) = file else { return if_found(fs::remove_file(entry)).map(drop) };
    if !dir.join(PLUGIN_LOADED).exists() {
        return Err(io::Error::other(
            "OpenCode has not loaded Relay's plugin. Unset OPENCODE_PURE, keep \
             OPENCODE_CONFIG_CONTENT to plain JSON, and run `relay restart`",
        ));
    }
    fs::create_dir_all(dir.join(ENV_FILES))?;
    let command = (program::own(), PRINT_ENV_FILE, file);
    fs::write(entry, serde_json::to_vec(&command)?)
}

pub(crate) fn takes_no_env_file() -> io::Error {
    io::Error::other(
        "only Relay's private server and OpenCode 2's service take an environment file, and \
         RELAY_OPENCODE_URL names another",
    )
}
