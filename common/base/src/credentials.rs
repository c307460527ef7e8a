//! The settings that hold Relay's own tokens.

use serde::Deserialize;

use crate::{Error, Settings, Token, settings::Group};

/// Where a client finds its coordinator, and what it shows there.
#[derive(Deserialize)]
pub struct CallerSettings {
    pub url: Option<String>,
    pub token: Option<Token>,
}

impl Group for CallerSettings {
    const SECRETS: &[&str] = &["token"];
}

/// What the coordinator shows to its carriers.
#[derive(Deserialize)]
pub struct CarrierToken {
    pub carrier_token: Option<Token>,
}

impl Group for CarrierToken {
    const SECRETS: &[&str] = &["carrier_token"];
}

impl CarrierToken {
    /// Unless the token itself is set, whichever service starts first makes its file.
    pub fn find(settings: &Settings) -> Result<Token, Error> {
        const FILE: &str = "carrier_token_file";
        if let Some(token) = settings.clone().without(FILE).read::<Self>()?.carrier_token {
            return Ok(token);
        }
        match settings.path(FILE) {
            Some(path) => Token::read_or_create(&path).map_err(|why| settings.invalid(FILE, why)),
            None => Token::read_or_create(&settings.home().create()?.join("carrier-token")),
        }
    }
}
