//! The secrets that every command which redacts knows of.

use std::{
    cell::LazyCell,
    env,
    ffi::OsString,
    fs,
    io::{self, Read},
    os::unix::fs::FileTypeExt,
    path::Path,
};

use relay_base::{
    CallerSettings, CarrierToken, Settings, env_file,
    settings::Group,
    text::{self, NotText},
};
use relay_redact::{KnownValues, Redacted, Redactor};

use crate::{Failure, Outcome, Reason, hosts};

const MAX_MEBIBYTES: u64 = 256;

/// Files named `.env.<ending>` that are written to be shared.
const TEMPLATE_ENDINGS: [&str; 4] = ["example", "sample", "template", "dist"];

relay_base::group! {
    #[derive(Default)]
    #[serde(default)]
    pub struct RedactSettings {
        /// More patterns to [redact](redaction.md#your-own-patterns). A pattern may hold commas, so
        /// give one a line, or an array.
        redact_patterns: String,
    }
}

/// What is removed besides whatever the built-in rules find.
#[cfg_attr(feature = "fuzz", derive(Default))]
pub struct Secrets {
    known: KnownValues,
    patterns: Vec<String>,
}

/// Where each likely credential stands in these named texts and what kind it is, but never its value.
pub fn places(texts: impl Iterator<Item = (String, impl AsRef<str>)>) -> Vec<String> {
    let (redactor, mut places) = (LazyCell::new(Redactor::default), Vec::new());
    for (name, text) in texts {
        let (text, mut line, mut counted) = (text.as_ref(), 1, 0);
        for found in redactor.find(text).into_iter().filter(|it| it.is_secret()) {
            line += text[counted..found.span.start].matches('\n').count();
            counted = found.span.start;
            places.push(format!("{name}, line {line} ({})", found.rule.replace('_', " ")));
        }
    }
    places
}

impl Secrets {
    /// As [`Secrets::of_home`], with `folder`'s `.env` files.
    pub fn around(folder: &Path) -> Outcome<Self> {
        let mut secrets = Self::of_home()?;
        Self::dotenv_files(folder)?.iter().for_each(|text| secrets.add_dotenv(text));
        Ok(secrets)
    }

    /// Gathers the user's patterns, and the secret values in the environment and in Relay's
    /// settings and home. Whatever cannot be read is an error.
    pub fn of_home() -> Outcome<Self> {
        let settings = Settings::load()?;
        let RedactSettings { redact_patterns } = settings.read()?;
        let patterns =
            redact_patterns.lines().filter(|it| !it.is_empty()).map(String::from).collect();
        let mut secrets = Self { known: KnownValues::default(), patterns };

        for (name, value) in env::vars_os() {
            secrets.known.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets.add_workers(settings.home().path())?;
        let of_hosts = hosts::all().iter().flat_map(|host| host.secrets);
        for key in CallerSettings::SECRETS.iter().chain(CarrierToken::SECRETS).chain(of_hosts) {
            secrets.add(&settings.secret(key)?.unwrap_or_default());
        }
        let database = settings.secret("database_url")?.unwrap_or_default();
        secrets.known.add_variable("DATABASE", &database);
        secrets.add(&text_of(&settings.home().local_token_file())?);
        // A bad pattern is reported now, before any work depends on it.
        secrets.redactor().map(|_| secrets)
    }

    /// Adds what a turn on one of the home's private servers can see now: that server's variables,
    /// and the environment files of bindings.
    pub fn add_workers(&mut self, home: &Path) -> Outcome {
        let unreadable = |cause| Failure::unreadable(&home.join("servers"), &cause);
        for (name, value) in relay_private_server::visible_variables(home).map_err(unreadable)? {
            self.known.add_variable(&name, &value.to_string_lossy());
        }
        for file in relay_private_server::env_files(home).map_err(unreadable)? {
            self.add_dotenv_file(&file).map_err(|mut failure| {
                let list = home.join("servers/env-files.txt");
                failure.remedy += &format!(
                    "\nA turn was given this file. To have it forgotten, delete its line in {}.",
                    list.display()
                );
                failure
            })?;
        }
        Ok(())
    }

    /// The variables of a host's server that Relay did not start.
    pub fn add_variables(&mut self, variables: Vec<(String, OsString)>) {
        for (name, value) in variables {
            self.known.add_variable(&name, &value.to_string_lossy());
        }
    }

    pub fn add_dotenv_file(&mut self, path: &Path) -> Outcome {
        text_of(path).map(|text| self.add_dotenv(&text))
    }

    pub fn add(&mut self, value: &str) {
        self.known.add(value);
    }

    pub fn add_dotenv(&mut self, text: &str) {
        self.known.add_dotenv(text);
        // That guesses how other programs read the file. This is what a turn is given of it.
        for (name, value) in env_file::parse(&relay_redact::plain(text)).unwrap_or_default() {
            self.known.add_dotenv_value(&name, &value);
        }
    }

    /// What `folder`'s `.env` and `.env.*` files hold now.
    pub fn dotenv_files(folder: &Path) -> Outcome<Vec<String>> {
        let mut texts = Vec::new();
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in entries.map_err(|cause| Failure::unreadable(folder, &cause))? {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            let is_template = TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending));
            if name == ".env" || (name.starts_with(".env.") && !is_template) {
                texts.push(text_of(&entry.path())?);
            }
        }
        Ok(texts)
    }

    pub fn redact(&self, text: &str) -> Outcome<Redacted> {
        Ok(self.redactor()?.redact(text))
    }

    pub fn redactor(&self) -> Outcome<Redactor> {
        Redactor::new(&self.known, &self.patterns).map_err(|error| {
            let remedy = "Nothing was passed on. Correct `redact_patterns` in relay.toml, or \
                          RELAY_REDACT_PATTERNS.";
            Failure::new(Reason::RedactionFailed, error.to_string(), remedy)
        })
    }
}

/// Empty where there is no such file; `.env` is also a common name for a virtual environment.
fn text_of(path: &Path) -> Outcome<String> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let unreadable = |cause| Failure::unreadable(path, &cause);
    let refuse = |problem: String, remedy| {
        let detail = format!("{} {problem}, so its values cannot be redacted", path.display());
        Failure::new(Reason::RedactionFailed, detail, remedy)
    };
    match fs::metadata(path) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) && !path.is_symlink() => {
            return Ok(String::new());
        }
        Err(cause) => return Err(unreadable(cause)),
        Ok(found) if found.is_dir() => return Ok(String::new()),
        // Opening it would wait for a writer, perhaps for ever.
        Ok(found) if found.file_type().is_fifo() => {
            return Err(refuse("is a pipe".into(), "Replace it with a file, or move it away."));
        }
        Ok(_) => {}
    }
    let bytes = read(fs::File::open(path).map_err(unreadable)?, path)?;
    text::decode(&bytes).map_err(|cause| refuse(cause.to_string(), NotText::REMEDY))
}

/// All of `source`, up to the most that is redacted at once.
pub fn read(source: impl Read, name: &Path) -> Outcome<Vec<u8>> {
    let read = relay_base::read_at_most(source, MAX_MEBIBYTES << 20);
    read.map_err(|cause| Failure::unreadable(name, &cause))?.ok_or_else(|| {
        let detail = format!("{} is over the limit of {MAX_MEBIBYTES} MiB", name.display());
        Failure::new(Reason::InputTooLarge, detail, "Redact it in parts.")
    })
}
