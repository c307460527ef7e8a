//! The kinds of value that a setting can have. Each is read from text, as a variable holds it.

use std::{
    fmt::Display,
    path::{Path, PathBuf, absolute},
    str::FromStr,
    time::Duration,
};

use figment::value::magic::RelativePathBuf;
use jiff::{Span, SpanRelativeTo};
use serde::Deserialize;

use crate::{Error, text};

/// A number, an address or anything else that parses. The error repeats the value.
#[derive(Deserialize)]
#[serde(try_from = "String", bound = "T: FromStr<Err: Display>")]
pub struct Parsed<T>(pub T);

impl<T: FromStr<Err: Display>> TryFrom<String> for Parsed<T> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|error| format!("cannot use {text:?}: {error}"))
    }
}

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Switch(pub bool);

impl TryFrom<String> for Switch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "true" | "1" | "yes" | "on" => Ok(Self(true)),
            "false" | "0" | "no" | "off" => Ok(Self(false)),
            other => Err(format!("{other:?} is neither true nor false")),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Interval(pub Duration);

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        interval(&text).map(Self).map_err(|how| format!("{text:?} is not a duration; {how}"))
    }
}

/// A length of time, as settings and flags write it.
pub fn interval(text: &str) -> Result<Duration, &'static str> {
    let span = text.trim().parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|signed| signed.try_into().ok())
        .ok_or("write a length of time such as 500ms, 90s, 20m, 1h30m or 7d")
}

/// Comma-separated items, or an array in the file.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct List(pub Vec<String>);

impl From<String> for List {
    fn from(text: String) -> Self {
        let items = text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
        Self(items.map(String::from).collect())
    }
}

/// A [`List`] of paths. A relative path in `relay.toml` starts at the home, and any other at the
/// working directory. That holds for every path in a setting.
#[derive(Default, Deserialize)]
#[serde(from = "RelativePathBuf")]
pub struct Paths(pub Vec<PathBuf>);

impl From<RelativePathBuf> for Paths {
    fn from(list: RelativePathBuf) -> Self {
        let start = list.metadata_path().and_then(Path::parent).unwrap_or(Path::new(""));
        let List(items) = list.original().display().to_string().into();
        Self(items.iter().map(|item| start.join(item)).collect())
    }
}

/// What to run. A bare name is left for the `PATH` to find. A path is made absolute, since the
/// program may start in another folder.
#[derive(Default, Deserialize)]
#[serde(from = "RelativePathBuf")]
pub struct Program(pub Option<PathBuf>);

impl From<RelativePathBuf> for Program {
    fn from(path: RelativePathBuf) -> Self {
        let is_path = path.original().as_os_str().as_encoded_bytes().contains(&b'/');
        let whole = absolute(path.relative()).ok().filter(|_| is_path);
        Self(whole.or_else(|| Some(path.original().into())))
    }
}

impl Program {
    pub fn or(&self, usual: &str) -> PathBuf {
        self.0.clone().unwrap_or_else(|| usual.into())
    }
}

/// The text of the file that a setting names.
#[derive(Deserialize)]
#[serde(try_from = "RelativePathBuf")]
pub struct FileText(pub String);

impl TryFrom<RelativePathBuf> for FileText {
    type Error = Error;

    fn try_from(path: RelativePathBuf) -> Result<Self, Error> {
        let path = path.relative();
        text::read(&path).map(Self).map_err(Error::file("read", &path))
    }
}
