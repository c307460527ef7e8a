//! Settings: flags, then `RELAY_*` variables, then `relay.toml` in the home.
//!
//! Each part of Relay declares the settings that it reads as a struct, a [`Group`], whose field
//! names are the keys. So a wrong value stops only the part that needs it.

mod group;
mod value;

use std::{env, fmt::Display, path::PathBuf};

use figment::{
    Figment, Metadata, Profile, Provider,
    value::{Dict, Map, Value},
};

pub use figment::value::magic::RelativePathBuf as FilePath;

pub use self::{
    group::{Group, Setting},
    value::{FileText, Interval, List, Parsed, Paths, Program, Switch, interval},
};
use crate::{Error, Home, if_found, text};

/// Every setting, by its key: `log_level` is `RELAY_LOG_LEVEL`, or `log_level` in `relay.toml`.
///
/// An empty value counts as unset.
#[derive(Clone)]
pub struct Settings {
    home: Home,
    values: Figment,
}

/// Values from one source, which says how the user wrote each key.
struct Layer(Metadata, Dict);

impl Provider for Layer {
    fn metadata(&self) -> Metadata {
        self.0.clone()
    }

    fn data(&self) -> Result<Map<Profile, Dict>, figment::Error> {
        let set = self.1.clone().into_iter().filter(|(_, value)| value.as_str() != Some(""));
        Ok(Profile::Default.collect(set.collect()))
    }
}

impl Layer {
    fn new(values: Dict, name: impl Fn(&str) -> String + Clone + Send + Sync + 'static) -> Self {
        Self(Metadata::named("settings").interpolater(move |_, key| name(&key.concat())), values)
    }
}

/// The variable that sets `key`.
pub fn variable(key: &str) -> String {
    format!("RELAY_{}", key.to_uppercase())
}

impl Settings {
    /// Reads this process's variables and the home's file. Creates nothing.
    pub fn load() -> Result<Self, Error> {
        let mut values = Dict::new();
        for (name, value) in env::vars_os() {
            let key = name.to_str().and_then(|name| name.strip_prefix("RELAY_"));
            let Some(key) = key.filter(|key| *key != "HOME") else { continue };
            let not_text =
                |_| Error::Setting { name: variable(key), problem: "it is not UTF-8".into() };
            values.insert(key.to_lowercase(), value.into_string().map_err(not_text)?.into());
        }
        Ok(Self::from_file(Home::locate()?)?.above(Layer::new(values, variable)))
    }

    /// No settings at all, whatever the environment says.
    pub fn new(home: Home) -> Self {
        Self { home, values: Figment::new() }
    }

    /// Sets `key` as its flag does, above every other source.
    #[must_use]
    pub fn with(self, key: &str, value: impl Into<String>) -> Self {
        let values = [(key.to_owned(), value.into().into())].into();
        self.above(Layer::new(values, |key| format!("--{}", key.replace('_', "-"))))
    }

    /// Unsets `key`, whatever its source.
    #[must_use]
    pub fn without(self, key: &str) -> Self {
        let unset = Value::from(figment::value::Empty::None);
        self.above(Layer::new([(key.to_owned(), unset)].into(), variable))
    }

    fn above(self, layer: Layer) -> Self {
        Self { values: self.values.merge(layer), ..self }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The keys that are set, whether or not anything reads them.
    pub fn keys(&self) -> Vec<String> {
        self.values.extract::<Dict>().unwrap_or_default().into_keys().collect()
    }

    pub fn read<T: Group>(&self) -> Result<T, Error> {
        let unset = T::DECLARED.iter().filter(|it| self.text(it.key).is_none());
        let defaults = unset.map(|it| (it.key.to_owned(), it.default.into())).collect();
        let mut settings = self.clone().above(Layer::new(defaults, variable));
        for key in T::SECRETS.iter().filter(|key| self.text(key).is_none()) {
            let Some(secret) = self.secret(key)? else { continue };
            let name = self.name(&format!("{key}_file"));
            let values = [(key.to_string(), secret.into())].into();
            settings = settings.above(Layer::new(values, move |_| name.clone()));
        }
        let invalid = |error: figment::Error| settings.invalid(&error.path.concat(), error.kind);
        settings.values.extract().map_err(invalid)
    }

    /// One value as it was written, for a key that is known only at run time.
    pub fn text(&self, key: &str) -> Option<String> {
        self.values.find_value(key).ok()?.into_string()
    }

    /// Whether commands go to a coordinator that `url` names, and not to the home's own.
    pub fn is_remote(&self) -> bool {
        self.text("url").is_some()
    }

    /// The value of `key`, or else the content of the file that `<key>_file` names.
    pub fn secret(&self, key: &str) -> Result<Option<String>, Error> {
        let file_key = format!("{key}_file");
        match (self.text(key), self.path(&file_key)) {
            (None, Some(path)) => match text::read(&path) {
                Ok(text) => Ok(Some(text.trim().to_owned())),
                Err(cause) => Err(self.invalid(&file_key, Error::file("read", &path)(cause))),
            },
            (value, _) => Ok(value),
        }
    }

    pub(crate) fn path(&self, key: &str) -> Option<PathBuf> {
        self.values.extract_inner::<FilePath>(key).ok().map(|path| path.relative())
    }

    /// An error that names `key` the way the user set it, or as a variable if it is unset.
    pub fn invalid(&self, key: &str, problem: impl Display) -> Error {
        Error::Setting { name: self.name(key), problem: problem.to_string() }
    }

    /// Refuses `key` with this `problem` unless its value `is_valid`.
    pub fn ensure(&self, is_valid: bool, key: &str, problem: &str) -> Result<(), Error> {
        if is_valid { Ok(()) } else { Err(self.invalid(key, problem)) }
    }

    fn name(&self, key: &str) -> String {
        let source = self.values.find_metadata(key);
        source.map_or_else(|| variable(key), |it| it.interpolate(&Profile::Default, &[key]))
    }

    fn from_file(home: Home) -> Result<Self, Error> {
        let path = home.settings_file();
        let text = if_found(text::read(&path)).map_err(Error::file("read", &path))?;
        let table = text::parse_toml(&text.unwrap_or_default()).map_err(|(line, problem)| {
            Error::Setting { name: format!("{}, line {line}", path.display()), problem }
        })?;
        let shown = path.display().to_string();
        let name = move |key: &str| format!("`{key}` in {shown}");
        let mut values = Dict::new();
        for (key, value) in table {
            let problem = "settings are not grouped in tables; write `key = value` lines".into();
            let value = flatten(value).ok_or(Error::Setting { name: name(&key), problem })?;
            values.insert(key, value.into());
        }
        let Layer(source, values) = Layer::new(values, name);
        Ok(Self::new(home).above(Layer(source.source(path.as_path()), values)))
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
impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").field("home", &self.home).field("keys", &self.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    crate::group! {
        struct Sample {
            /// A text.
            name: Option<String>,
            /// A number
            /// with a default.
            limit: Parsed<u32> = "3",
            /// A list.
            #[serde(default)]
            carriers: List,
            /// Paths.
            #[serde(default)]
            folders: Paths,
            /// A program.
            #[serde(default)]
            program: Program,
            /// A duration.
            lapse: Option<Interval>,
            /// A secret.
            password: Option<Parsed<u8>>,
        }
        secrets: password
    }

    fn from_file(bytes: &[u8]) -> Result<Settings, Error> {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        std::fs::write(home.settings_file(), bytes).unwrap();
        Settings::from_file(home)
    }

    fn read(settings: Settings) -> Sample {
        settings.read().unwrap()
    }

    fn error(settings: &Settings) -> String {
        settings.read::<Sample>().err().unwrap().to_string()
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
            let sample = read(from_file(&bytes).unwrap());
            assert_eq!(sample.name.as_deref(), Some("Zoë"));
            assert_eq!(sample.limit.0, 7);
            assert_eq!(sample.carriers.0, ["a=x", "b=y"]);
        }
    }

    #[test]
    fn a_flag_wins_unless_it_is_empty_and_a_key_can_be_unset() {
        let file = from_file(b"name = 'file'").unwrap();
        let all = [file.clone().with("name", "flag"), file.clone().with("name", "")];
        assert_eq!(all.map(|settings| read(settings).name.unwrap()), ["flag", "file"]);
        assert_eq!(read(file.without("name")).name, None);
    }

    #[test]
    fn a_relative_path_in_the_file_starts_at_the_home() {
        let settings = from_file(b"folders = ['notes', '/srv']").unwrap();
        let notes = settings.home.path().join("notes");
        assert_eq!(read(settings.clone()).folders.0, [notes, "/srv".into()]);
        assert_eq!(read(settings.with("folders", "notes")).folders.0, [Path::new("notes")]);
    }

    #[test]
    fn a_program_is_a_bare_name_or_an_absolute_path() {
        let settings = from_file(b"program = 'bin/host'").unwrap();
        let given = |value: &str| read(settings.clone().with("program", value)).program.or("host");
        assert_eq!(given(""), settings.home.path().join("bin/host"));
        assert_eq!(given("host-next"), Path::new("host-next"));
        assert_eq!(given("./host"), env::current_dir().unwrap().join("host"));
        assert_eq!(Program::default().or("host"), Path::new("host"));
    }

    #[test]
    fn an_error_names_the_setting_as_it_was_given() {
        let settings = from_file(b"lapse = 'soon'").unwrap();
        assert_eq!(read(settings.clone().with("lapse", "2m")).lapse.unwrap().0.as_secs(), 120);
        let line = error(&settings);
        assert!(line.starts_with("`lapse` in ") && line.contains("relay.toml"), "{line}");
        let line = error(&settings.with("lapse", "-1s"));
        assert!(line.starts_with("--lapse: \"-1s\""), "{line}");
    }

    #[test]
    fn a_secret_can_be_in_a_file_which_an_error_then_names() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let settings = Settings::new(Home::at("unused"));
        let settings = settings.with("password_file", file.path().to_str().unwrap());
        std::fs::write(&file, "7\n").unwrap();
        assert_eq!(read(settings.clone()).password.unwrap().0, 7);
        assert_eq!(read(settings.clone().with("password", "8")).password.unwrap().0, 8);
        std::fs::write(&file, "x").unwrap();
        assert!(error(&settings).starts_with("--password-file: "));
        assert_eq!(Sample::DECLARED.last().unwrap().key, "password_file");
    }

    #[test]
    fn a_default_is_read_when_the_setting_is_unset_or_empty() {
        let limit = |file: &[u8]| read(from_file(file).unwrap()).limit.0;
        assert_eq!([limit(b""), limit(b"limit = ''"), limit(b"limit = 0")], [3, 3, 0]);
    }

    #[test]
    fn a_syntax_error_gives_the_line_without_quoting_it() {
        let error = from_file(b"a = 1\ntoken = \"hunter2").unwrap_err().to_string();
        assert!(error.contains("relay.toml, line 2: "), "{error}");
        assert!(!error.contains("hunter2") && !error.contains('\n'), "{error}");
    }
}
