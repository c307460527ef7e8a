//! Bearer tokens.

use std::{fmt, io, path::Path, sync::Arc};

use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::{Error, create_file, text};

/// A bearer secret. Its `Debug` form hides it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(Arc<str>);

impl Token {
    /// 256 random bits, behind a prefix that secret scanners can look for.
    pub fn generate() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::System { action: "make a token", cause: error.to_string() })?;
        Ok(Self(format!("relay_{}", hex::encode(bytes)).into()))
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let parse = |text: String| text.try_into().map_err(io::Error::other::<&str>);
        text::read(path).and_then(parse).map_err(Error::file("read the token in", path))
    }

    /// Several processes may race here; all end up with the one token that got there first.
    pub(crate) fn read_or_create(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            match create_file(path, format!("{}\n", Self::generate()?.0)) {
                Err(lost) if lost.kind() == io::ErrorKind::AlreadyExists => {}
                written => written.map_err(Error::file("write a token to", path))?,
            }
        }
        Self::read(path)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Compares in constant time.
    pub fn matches(&self, secret: &str) -> bool {
        self.0.as_bytes().ct_eq(secret.as_bytes()).into()
    }
}

impl TryFrom<String> for Token {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a token is one word of printable ASCII characters");
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
