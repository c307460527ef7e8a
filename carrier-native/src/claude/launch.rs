//! How the person ran a session, as far as its transcript shows, and so how to resume it.
//!
//! A resume keeps neither the permission mode, the effort, the folder, the choice of tools nor,
//! always, the model.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use relay_claude::{Class, Json, Record, Sender, items, name};
use relay_proto::carrier::{Obstacle, ObstacleCode, RouteOption};
use serde_json::json;

/// The binding's options, which grant a headless turn more than the transcript shows.
const OPTIONS: [(&str, &[&str]); 2] = [(MODE_OPTION, &MODES), (TOOLS_OPTION, &["all"])];
const MODE_OPTION: &str = "permission_mode";
const TOOLS_OPTION: &str = "tools";

/// Claude Code's permission modes, narrowest first.
const MODES: [&str; 6] = ["plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions"];

/// The widest mode that is taken over from a transcript. Rules such as `--disallowedTools
/// "Bash(git push:*)"` leave no trace there, and any wider mode would allow what they forbade.
const WIDEST_RESTORED: &str = "default";

/// For a session that does not show its tools.
const READING_TOOLS: [&str; 3] = ["Glob", "Grep", "Read"];

/// What a binding grants.
#[derive(Clone, Default)]
pub struct Grant {
    mode: Option<String>,
    all_tools: bool,
}

/// What a headless run may do.
pub struct Rights {
    pub mode: String,
    /// The built-in tools. `None` is all of them.
    tools: Option<BTreeSet<String>>,
    /// The MCP servers, by name. `None` is all that are configured.
    pub servers: Option<BTreeSet<String>>,
}

#[derive(Default)]
pub struct Launch {
    folder: Option<PathBuf>,
    /// The next record is the first of another process.
    was_left: bool,
    /// The newest record that says who wrote it is the terminal interface's.
    is_in_terminal: bool,
    mode: Option<String>,
    pub model: Option<String>,
    effort: Option<String>,
    /// The tools of each form of request to the model, by that form's hash.
    shapes: HashMap<String, Vec<String>>,
    /// The tools that the model was last shown, and those that it was told it could load.
    shown_tools: Option<Vec<String>>,
    deferred_tools: BTreeSet<String>,
    ever_shown: BTreeSet<String>,
    /// The MCP servers that were still connecting or had failed to, and so showed no tools.
    unready_servers: BTreeSet<String>,
    pub version: String,
}

/// One that is not recognised counts as the widest.
pub fn width(mode: &str) -> usize {
    MODES.iter().position(|known| *known == mode).unwrap_or(MODES.len())
}

impl Launch {
    pub fn add(&mut self, record: &Record) {
        let json = record.json;
        let text = |key| name(json.get(key)).map(String::from);
        self.add_folder(record);
        self.add_tools(json);
        if text("entrypoint").is_some() {
            self.is_in_terminal = !record.is_headless();
        }
        // A headless run repeats the terminal's last mode, and may itself run on a binding's grant.
        let is_persons_choice = self.is_in_terminal
            || matches!(&record.class, Class::Prompt(prompt) if prompt.sender == Sender::Person);
        if let Some(mode) = text("permissionMode")
            && (is_persons_choice || width(&mode) < width(self.restored_mode()))
        {
            self.mode = Some(mode);
        }
        if let Class::Reply(_) = record.class {
            let answered = || name(json.get("message").get("model")).map(String::from);
            (self.model, self.effort) = (text("requestedModel").or_else(answered), text("effort"));
            self.version = text("version").unwrap_or_default();
        }
    }

    fn add_tools(&mut self, json: &Json) {
        let (attachment, hash) = (json.get("attachment"), name(json.get("shapeHash")));
        let source = name(json.get("querySource")).unwrap_or_default();
        match name(attachment.get("type")).or(name(json.get("type"))) {
            Some("api-request-shape") => {
                let tools = shown(json.get("shape").get("tools"));
                self.shapes.extend(hash.map(|hash| (hash.to_owned(), tools)));
            }
            Some("api-request") if source == "sdk" || source.starts_with("repl_main_thread") => {
                self.shown_tools = hash.and_then(|hash| self.shapes.get(hash)).cloned();
            }
            // It is written once, so it misses what a later launch took away.
            Some("prompt_snapshot")
                if self.shapes.is_empty() && attachment.get("tools").is_array() =>
            {
                self.shown_tools = Some(shown(attachment.get("tools")));
            }
            Some("deferred_tools_delta") => {
                let failed =
                    items(attachment.get("failedMcpServers")).iter().map(|it| it.get("name"));
                let pending = items(attachment.get("pendingMcpServers"));
                self.unready_servers = names(failed.chain(pending)).collect();
                self.deferred_tools.extend(names(items(attachment.get("addedNames"))));
                for removed in names(items(attachment.get("removedNames"))) {
                    self.deferred_tools.remove(&removed);
                }
            }
            _ => return,
        }
        self.ever_shown.extend(self.shown_tools.iter().flatten().cloned());
    }

    /// Each record has the folder of the agent's shell, which may have moved on from the one that
    /// the session was opened in. Only there do the project's permission rules apply.
    fn add_folder(&mut self, record: &Record) {
        self.was_left |= matches!(record.class, Class::Exit);
        let Some(folder) = name(record.json.get("cwd")).map(Path::new) else { return };
        if self.folder.as_ref().is_none_or(|it| self.was_left && !folder.starts_with(it)) {
            self.folder = Some(folder.to_owned());
        }
        self.was_left = false;
    }

    pub fn shown_folder(&self) -> Option<String> {
        self.folder.as_ref().map(|folder| folder.display().to_string())
    }

    pub fn folder(&self) -> Result<&Path, Obstacle> {
        let detail = match &self.folder {
            Some(folder) if folder.is_absolute() && folder.is_dir() => return Ok(folder),
            Some(folder) => format!("the session's folder {} is gone", folder.display()),
            None => "the session's transcript names no folder".to_owned(),
        };
        Err(Obstacle::new(ObstacleCode::LoadFailed, detail))
    }

    fn restored_mode(&self) -> &str {
        let narrower = self.mode.as_deref().filter(|mode| width(mode) < width(WIDEST_RESTORED));
        narrower.unwrap_or(WIDEST_RESTORED)
    }

    pub fn rights(&self, grant: &Grant) -> Rights {
        let mode = grant.mode.as_deref().unwrap_or(self.restored_mode()).to_owned();
        let Some(shown) = self.shown_tools.as_ref().filter(|_| !grant.all_tools) else {
            let tools = (!grant.all_tools).then(|| READING_TOOLS.map(String::from).into());
            return Rights { mode, tools, servers: (!grant.all_tools).then(BTreeSet::new) };
        };
        let all = shown.iter().chain(&self.deferred_tools).cloned();
        let (of_servers, built_in): (BTreeSet<_>, _) = all.partition(|it| it.starts_with("mcp__"));
        let servers = of_servers.iter().filter_map(|tool| tool.split("__").nth(1));
        let servers = servers.map(String::from).chain(self.unready_servers.iter().cloned());
        Rights { mode, tools: Some(built_in), servers: Some(servers.collect()) }
    }

    /// What the caller must be told of a headless turn's rights.
    pub fn shortfall(&self, grant: &Grant) -> Option<String> {
        let note = "The transcript does not show which tools the session had, so this turn could \
                    only read files. Bind with `--option tools=all` to grant more.";
        (!grant.all_tools && self.shown_tools.is_none()).then(|| note.to_owned())
    }

    /// Each value is joined to its flag, so that none can be read as a flag itself.
    pub fn flags(&self, rights: &Rights) -> Vec<String> {
        let join = |tools: BTreeSet<String>| Vec::from_iter(tools).join(",");
        // A tool that `--tools` merely leaves out is listed again, and would pass for granted next time.
        let is_shown = |tool: &&String| self.shown_tools.iter().flatten().any(|it| it == *tool);
        let taken =
            self.ever_shown.iter().filter(|it| !is_shown(it) && !self.deferred_tools.contains(*it));
        let taken: BTreeSet<_> = taken.filter(|_| rights.tools.is_some()).cloned().collect();
        let (tools, taken) =
            (rights.tools.clone().map(join), (!taken.is_empty()).then(|| join(taken)));
        let flags = [
            ("permission-mode", Some(&rights.mode)),
            ("model", self.model.as_ref()),
            ("effort", self.effort.as_ref()),
            ("tools", tools.as_ref()),
            ("disallowedTools", taken.as_ref()),
        ];
        let flags = flags.into_iter().filter_map(|(flag, it)| Some(format!("--{flag}={}", it?)));
        flags.chain(rights.servers.as_ref().map(only_servers)).collect()
    }
}

/// The flag that keeps every other MCP server from starting.
///
/// Claude Code takes only plain names in this list, so a plugin's server or a connector cannot be
/// let through. The run reports which ones it went without.
fn only_servers(servers: &BTreeSet<String>) -> String {
    let is_plain = |name: &&String| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let allowed: Vec<_> =
        servers.iter().filter(is_plain).map(|name| json!({ "serverName": name })).collect();
    if allowed.is_empty() {
        return "--strict-mcp-config".into();
    }
    format!("--settings={}", json!({ "allowedMcpServers": allowed }))
}

impl Grant {
    pub fn offered() -> Vec<RouteOption> {
        let option = |(key, values): (&str, &[&str])| RouteOption {
            key: key.into(),
            values: values.iter().map(|&value| value.into()).collect(),
        };
        OPTIONS.map(option).into()
    }

    pub fn of(options: &BTreeMap<String, String>) -> Result<Self, Obstacle> {
        for (key, values) in OPTIONS {
            if options.get(key).is_some_and(|value| !values.contains(&value.as_str())) {
                let detail = format!("{key} must be one of {}", values.join(", "));
                return Err(Obstacle::new(ObstacleCode::Incapable, detail));
            }
        }
        let mode = options.get(MODE_OPTION).cloned();
        Ok(Self { mode, all_tools: options.contains_key(TOOLS_OPTION) })
    }
}

/// A deferred tool stays in the list after it has been taken away.
fn shown(tools: &Json) -> Vec<String> {
    let loaded = items(tools).iter().filter(|it| it.get("defer_loading").as_bool() != Some(true));
    names(loaded.map(|tool| tool.get("name"))).collect()
}

fn names<'a>(list: impl IntoIterator<Item = &'a Json<'a>>) -> impl Iterator<Item = String> {
    list.into_iter().filter_map(name).map(String::from)
}
