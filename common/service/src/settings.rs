//! Settings: flags, then `RELAY_*` variables, then `relay.toml` in the home.

use std::{
    collections::BTreeMap,
    env,
    fmt::{self, Display},
    io,
    path::{PathBuf, absolute},
    str::FromStr,
    time::Duration,
};

use crate::{Error, Home, text};

/// Every setting, by its key: `codex_url` is `RELAY_CODEX_URL`, or `codex_url` in `relay.toml`.
///
/// An empty value counts as unset. Each service reads, and so checks, its own keys.
#[derive(Clone)]
pub struct Settings {
    home: Home,
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone)]
struct Entry {
    value: String,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Flag,
    Variable,
    File,
}

impl Settings {
    /// Reads this process's variables and the home's file. Creates nothing.
    pub fn load() -> Result<Self, Error> {
        let mut settings = Self::new(Home::locate()?);
        settings.read_file()?;
        for (name, value) in env::vars_os() {
            let Some(name) = name.to_str() else { continue };
            let Some(key) = name.strip_prefix("RELAY_").filter(|key| *key != "HOME") else {
                continue;
            };
            let value = value.into_string().map_err(|_| Error::Setting {
                name: name.to_owned(),
                problem: "it is not UTF-8".into(),
            })?;
            settings.insert(&key.to_lowercase(), value, Source::Variable);
        }
        Ok(settings)
    }

    /// No settings at all, whatever the environment says.
    pub fn new(home: Home) -> Self {
        Self { home, entries: BTreeMap::new() }
    }

    /// Sets `key` as its flag does, above every other source.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<String>) -> Self {
        self.insert(key, value.into(), Source::Flag);
        self
    }

    /// Unsets `key`, whatever its source.
    #[must_use]
    pub fn without(mut self, key: &str) -> Self {
        self.entries.remove(key);
        self
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.value.as_str())
    }

    /// A number, an address or anything else that parses. The error repeats the value.
    pub fn get<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, Error> {
        let parse = |value: &str| {
            let parsed = value.trim().parse();
            parsed.map_err(|error| self.invalid(key, format!("cannot use {value:?}: {error}")))
        };
        self.text(key).map(parse).transpose()
    }

    /// False when unset.
    pub fn switch(&self, key: &str) -> Result<bool, Error> {
        match self.text(key).map(|value| value.trim().to_lowercase()).as_deref() {
            Some("true" | "1" | "yes" | "on") => Ok(true),
            Some("false" | "0" | "no" | "off") | None => Ok(false),
            Some(other) => Err(self.invalid(key, format!("{other:?} is neither true nor false"))),
        }
    }

    /// Such as `500ms`, `30s` or `1h 30m`.
    pub fn duration(&self, key: &str) -> Result<Option<Duration>, Error> {
        let parse = |value: &str| {
            let signed = value.trim().parse::<jiff::SignedDuration>().ok();
            signed.and_then(|signed| signed.try_into().ok()).ok_or_else(|| {
                self.invalid(key, format!("{value:?} is not a duration such as 500ms, 30s or 2h"))
            })
        };
        self.text(key).map(parse).transpose()
    }

    /// Comma-separated items, or an array in the file.
    pub fn list(&self, key: &str) -> Vec<&str> {
        let items = self.text(key).unwrap_or_default().split([',', '\n']);
        items.map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    /// As [`Settings::list`], for items that may hold commas: one a line, or an array in the file.
    pub fn lines(&self, key: &str) -> Vec<&str> {
        self.text(key).unwrap_or_default().lines().filter(|line| !line.is_empty()).collect()
    }

    /// A relative path in `relay.toml` starts at the home, any other at the working directory.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(|path| self.resolve(key, path))
    }

    /// A [`Settings::list`] of which each item is a [`Settings::path`].
    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        self.list(key).into_iter().map(|path| self.resolve(key, path)).collect()
    }

    /// What `<name>_program` says to run, or else `name`. A bare name is left for the `PATH` to
    /// find. A [`Settings::path`] is made absolute, since the program may start in another folder.
    pub fn program(&self, name: &str) -> PathBuf {
        let key = format!("{name}_program");
        let program = self.text(&key).unwrap_or(name);
        if !program.contains('/') {
            return program.into();
        }
        let path = self.resolve(&key, program);
        absolute(&path).unwrap_or(path)
    }

    fn resolve(&self, key: &str, path: &str) -> PathBuf {
        match self.entries.get(key).map(|entry| entry.source) {
            Some(Source::File) => self.home.path().join(path),
            _ => path.into(),
        }
    }

    /// The text of the file that `key` names.
    pub fn file(&self, key: &str) -> Result<Option<String>, Error> {
        let read = |path: PathBuf| {
            let text = text::read(&path);
            text.map_err(|cause| self.invalid(key, Error::file("read", &path)(cause)))
        };
        self.path(key).map(read).transpose()
    }

    /// The value of `key`, or else the content of the file that `<key>_file` names.
    pub fn secret(&self, key: &str) -> Result<Option<String>, Error> {
        match self.text(key) {
            Some(value) => Ok(Some(value.to_owned())),
            None => Ok(self.file(&format!("{key}_file"))?.map(|text| text.trim().to_owned())),
        }
    }

    /// An error that names `key` the way the user set it, or as a variable if it is unset.
    pub fn invalid(&self, key: &str, problem: impl Display) -> Error {
        let name = match self.entries.get(key).map(|entry| entry.source) {
            Some(Source::Flag) => format!("--{}", key.replace('_', "-")),
            Some(Source::File) => format!("`{key}` in {}", self.home.settings_file().display()),
            Some(Source::Variable) | None => format!("RELAY_{}", key.to_uppercase()),
        };
        Error::Setting { name, problem: problem.to_string() }
    }

    fn insert(&mut self, key: &str, value: String, source: Source) {
        if !value.is_empty() {
            self.entries.insert(key.to_owned(), Entry { value, source });
        }
    }

    fn read_file(&mut self) -> Result<(), Error> {
        let path = self.home.settings_file();
        let text = match text::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            text => text.map_err(Error::file("read", &path))?,
        };
        // The parser's own rendering quotes the line, which may hold a secret.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Error::Setting {
                name: format!("{}, line {}", path.display(), before.matches('\n').count() + 1),
                problem: error.message().replace('\n', "; "),
            }
        })?;
        for (key, value) in table {
            let value = flatten(value).ok_or_else(|| Error::Setting {
                name: format!("`{key}` in {}", path.display()),
                problem: "settings are not grouped in tables; write `key = value` lines".into(),
            })?;
            self.insert(&key, value, Source::File);
        }
        Ok(())
    }
}

/// Writes a value as its variable would hold it.
fn flatten(value: toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text),
        toml::Value::Array(items) => {
            Some(items.into_iter().map(flatten).collect::<Option<Vec<_>>>()?.join("\n"))
        }
        toml::Value::Table(_) => None,
        other => Some(other.to_string()),
    }
}

/// Leaves the values out, since some are secrets.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.entries.keys();
        f.debug_struct("Settings").field("home", &self.home).field("keys", &keys).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_file(bytes: &[u8]) -> Result<Settings, Error> {
        let folder = tempfile::tempdir().unwrap();
        let mut settings = Settings::new(Home::at(folder.path()));
        std::fs::write(settings.home.settings_file(), bytes).unwrap();
        settings.read_file().map(|()| settings)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "name = \"Zoë\"\r\nlimit = 7\r\ncarriers = [\"a=x\", \"b=y\"]\r\n";
        let marked = format!("\u{feff}{text}");
        for bytes in [
            text.as_bytes().to_vec(),
            marked.as_bytes().to_vec(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ] {
            let settings = from_file(&bytes).unwrap();
            assert_eq!(settings.text("name"), Some("Zoë"));
            assert_eq!(settings.get("limit").unwrap(), Some(7));
            assert_eq!(settings.list("carriers"), ["a=x", "b=y"]);
        }
    }

    #[test]
    fn a_relative_path_in_the_file_starts_at_the_home() {
        let settings = from_file(b"folders = ['notes', '/srv']").unwrap();
        assert_eq!(settings.paths("folders"), [settings.home.path().join("notes"), "/srv".into()]);
        assert_eq!(settings.with("folders", "notes").paths("folders"), [PathBuf::from("notes")]);
    }

    #[test]
    fn a_program_is_a_bare_name_or_an_absolute_path() {
        let settings = from_file(b"codex_program = 'bin/codex'").unwrap();
        assert_eq!(settings.program("codex"), settings.home.path().join("bin/codex"));
        assert_eq!(settings.program("opencode"), PathBuf::from("opencode"));

        let given = |value: &str| settings.clone().with("codex_program", value).program("codex");
        assert_eq!(given("codex-next"), PathBuf::from("codex-next"));
        assert_eq!(given("./codex"), env::current_dir().unwrap().join("codex"));
    }

    #[test]
    fn an_error_names_the_setting_as_it_was_given() {
        let settings = from_file(b"hold_lapse = 'soon'").unwrap();
        let error = settings.duration("hold_lapse").unwrap_err().to_string();
        assert!(error.starts_with("`hold_lapse` in ") && error.contains("relay.toml"), "{error}");

        let settings = settings.with("hold_lapse", "-1s");
        let error = settings.duration("hold_lapse").unwrap_err().to_string();
        assert!(error.starts_with("--hold-lapse: \"-1s\""), "{error}");
    }

    #[test]
    fn a_syntax_error_gives_the_line_without_quoting_it() {
        let error = from_file(b"a = 1\ntoken = \"hunter2").unwrap_err().to_string();
        assert!(error.contains("relay.toml, line 2: "), "{error}");
        assert!(!error.contains("hunter2") && !error.contains('\n'), "{error}");
    }
}
