//! What a private Codex server needs in its environment, and how one thread gets more.

use std::path::PathBuf;

use relay_private_server::{AWS_LOGIN, Needs, Variables};
use relay_service::{Settings, text};
use toml::{Table, Value};

const NEEDED: &str = "CODEX_HOME CODEX_SQLITE_HOME CODEX_API_KEY CODEX_ACCESS_TOKEN \
    CODEX_CA_CERTIFICATE CODEX_OSS_BASE_URL CODEX_OSS_PORT OPENAI_API_KEY OPENAI_BASE_URL \
    OPENAI_ORGANIZATION OPENAI_PROJECT";

/// The key of Codex's configuration that adds variables to a thread's commands.
pub const COMMAND_VARIABLES: &str = "shell_environment_policy.set";

pub fn needs(settings: &Settings) -> Needs {
    Needs::new(settings, |variables| {
        let config = user_config(variables).unwrap_or_default();
        let aws = if config.contains("amazon-bedrock") { AWS_LOGIN } else { "" };
        let config: Table = config.parse().unwrap_or_default();
        let providers = values(config.get("model_providers"));
        let named =
            providers.flat_map(|it| values(it.get("env_http_headers")).chain(it.get("env_key")));
        let listed = NEEDED.split_whitespace().chain(aws.split_whitespace());
        listed.chain(named.filter_map(Value::as_str)).map(String::from).collect()
    })
}

fn user_config(variables: &Variables) -> Option<String> {
    let path = |name| variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = path("CODEX_HOME").or_else(|| Some(path("HOME")?.join(".codex")))?;
    text::read(&home.join("config.toml")).ok()
}

fn values(table: Option<&Value>) -> impl Iterator<Item = &Value> {
    table.and_then(Value::as_table).into_iter().flat_map(Table::values)
}
