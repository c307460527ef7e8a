//! The selector file: the built-in one, with the user's entries laid over it.

use std::{io, path::PathBuf};

use relay_service::text;
use toml::{Table, Value};

use crate::config::Config;

pub(crate) const BUILT_IN: &str = include_str!("selectors.toml");

#[derive(Debug, thiserror::Error)]
#[error("cannot use the selectors in {}: {problem}", path.display())]
pub(crate) struct Error {
    path: PathBuf,
    problem: String,
}

/// Reads the user's file anew each time, so that a fix needs no restart.
pub(crate) fn load(config: &Config) -> Result<Table, Error> {
    let default = || config.home.path().join("selectors.toml");
    let path = config.selectors.clone().unwrap_or_else(default);
    let merged = match text::read(&path) {
        Ok(text) => merge(&text),
        Err(error) if error.kind() == io::ErrorKind::NotFound && config.selectors.is_none() => {
            merge("")
        }
        Err(error) => Err(error.to_string()),
    };
    merged.map_err(|problem| Error { path, problem })
}

fn merge(overrides: &str) -> Result<Table, String> {
    let parse = |toml| text::parse_toml(toml).map_err(|(line, why)| format!("line {line}: {why}"));
    let (mut tables, mut overrides) = (parse(BUILT_IN)?, parse(overrides)?);
    let version = tables.remove("version").and_then(|version| version.as_integer());
    if !overrides.is_empty() && overrides.remove("version") != version.map(Value::Integer) {
        let first = format!("version = {}", version.unwrap_or_default());
        return Err(format!(
            "it must begin with `{first}`; compare it with `relay browser selectors`"
        ));
    }
    let unknown = |name: &str| format!("`{name}` is not among `relay browser selectors`");
    for (table, entries) in overrides {
        let (Some(Value::Table(known)), Value::Table(entries)) = (tables.get_mut(&table), entries)
        else {
            return Err(unknown(&table));
        };
        for (key, value) in entries {
            let name = format!("{table}.{key}");
            let entry = known.get_mut(&key).ok_or_else(|| unknown(&name))?;
            *entry =
                shaped_like(entry, value).map_err(|shape| format!("`{name}` takes {shape}"))?;
        }
    }
    Ok(tables)
}

fn shaped_like(built_in: &Value, value: Value) -> Result<Value, &'static str> {
    // An empty word would be found in every text.
    let is_item = |item: &Value| item.as_str().is_some_and(|text| !text.trim().is_empty());
    match (built_in, value) {
        (Value::String(_), name @ Value::String(_)) => Ok(name),
        (Value::String(_), _) => Err("one string"),
        (_, Value::Array(items)) if items.iter().all(is_item) => Ok(Value::Array(items)),
        (_, item) if is_item(&item) => Ok(Value::Array(vec![item])),
        _ => Err("a list of strings, none of them empty"),
    }
}

#[cfg(test)]
mod tests {
    use relay_service::{Home, Settings};

    use super::*;

    #[test]
    fn an_override_changes_only_its_own_entry_however_the_file_was_saved() {
        let home = tempfile::tempdir().unwrap();
        let config = Config::new(&Settings::new(Home::at(home.path()))).unwrap();
        let mut expected = load(&config).unwrap();
        expected["composer"]["stop"] = vec!["[aria-label=Arrêter]"].into();

        let text = "\u{feff}version = 1\r\n[composer]\r\nstop = '[aria-label=Arrêter]'\r\n";
        for bytes in
            [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()]
        {
            std::fs::write(home.path().join("selectors.toml"), bytes).unwrap();
            assert_eq!(load(&config).unwrap(), expected);
        }
    }

    #[test]
    fn a_mistake_is_named_rather_than_ignored() {
        for (text, problem) in [
            ("[shell]\nuser = 'a'", "it must begin with `version = 1`"),
            ("version = 2", "it must begin with `version = 1`"),
            ("version = 1\n[shel]\nuser = 'a'", "`shel` is not among"),
            ("version = 1\n[shell]\nusr = 'a'", "`shell.usr` is not among"),
            ("version = 1\n[shell]\nuser = [1]", "`shell.user` takes a list"),
            ("version = 1\n[notice]\nerror_words = ['']", "`notice.error_words` takes a list"),
            ("version = 1\n[shell]\nkey_attribute = ['a']", "`shell.key_attribute` takes one"),
            ("version = 1\n[shell]\nuser = 'a", "line 3: "),
        ] {
            let error = merge(text).unwrap_err();
            assert!(error.starts_with(problem), "{error}");
        }
    }
}
