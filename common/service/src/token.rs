//! Bearer tokens, and the check that stands before every service.

use std::{
    fmt,
    io::{self, Write},
    path::Path,
    str::FromStr,
    sync::Arc,
};

use subtle::ConstantTimeEq;
use tonic::{Code, Status, metadata::MetadataMap};

use crate::{Error, Settings, status, text};

/// A bearer secret. Its `Debug` form hides it.
#[derive(Clone)]
pub struct Token(Arc<str>);

/// Decides who may call. It runs before a request's body is read, for everything but health.
pub trait Gate: Clone + Send + Sync + 'static {
    /// Handlers find it in the request's extensions.
    type Caller: Clone + Send + Sync + 'static;

    fn admit(&self, secret: &str) -> impl Future<Output = Result<Self::Caller, Status>> + Send;
}

impl Token {
    /// 256 random bits, behind a prefix that secret scanners can look for.
    pub fn generate() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::System { action: "make a token", cause: error.to_string() })?;
        Ok(Self(format!("relay_{}", hex::encode(bytes)).into()))
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let parse = |text: String| text.parse().map_err(io::Error::other::<&str>);
        text::read(path).and_then(parse).map_err(Error::file("read the token in", path))
    }

    /// The token under `key`, or in the file under `<key>_file`.
    pub fn from_setting(settings: &Settings, key: &str) -> Result<Option<Self>, Error> {
        let file_key = format!("{key}_file");
        let given = if settings.text(key).is_some() { key } else { &file_key };
        let parse = |text: String| text.parse().map_err(|why| settings.invalid(given, why));
        settings.secret(key)?.map(parse).transpose()
    }

    /// The token that the coordinator shows to carriers. Whichever service starts first makes it.
    pub fn for_carriers(settings: &Settings) -> Result<Self, Error> {
        if let Some(text) = settings.text("carrier_token") {
            return text.parse().map_err(|why| settings.invalid("carrier_token", why));
        }
        match settings.path("carrier_token_file") {
            Some(path) => Self::read_or_create(&path)
                .map_err(|error| settings.invalid("carrier_token_file", error)),
            None => Self::read_or_create(&settings.home().create()?.join("carrier-token")),
        }
    }

    /// Several processes may race here; all end up with the one token that got there first.
    pub(crate) fn read_or_create(path: &Path) -> Result<Self, Error> {
        if !path.exists() {
            let token = Self::generate()?;
            let write = || -> io::Result<()> {
                let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
                writeln!(file, "{}", token.0)?;
                file.as_file().sync_all()?;
                match file.persist_noclobber(path) {
                    Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                        Err(lost.error)
                    }
                    _ => Ok(()),
                }
            };
            write().map_err(Error::file("write a token to", path))?;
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

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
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

/// A carrier's gate: only the coordinator's token opens it.
impl Gate for Token {
    type Caller = ();

    async fn admit(&self, secret: &str) -> Result<(), Status> {
        if self.matches(secret) {
            return Ok(());
        }
        Err(status(
            Code::Unauthenticated,
            "unauthenticated",
            "the token is not this carrier's RELAY_CARRIER_TOKEN",
            "Give the coordinator and its carriers the same RELAY_CARRIER_TOKEN or \
             RELAY_CARRIER_TOKEN_FILE.",
            None,
        ))
    }
}

/// The secret in a request's `authorization` header.
pub fn bearer(metadata: &MetadataMap) -> Result<&str, Status> {
    let header = metadata.get("authorization").and_then(|value| value.to_str().ok());
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(secret.trim()),
        _ => Err(status(
            Code::Unauthenticated,
            "unauthenticated",
            "the call carries no token",
            "Set RELAY_TOKEN, or send the header `authorization: Bearer <token>`.",
            None,
        )),
    }
}
