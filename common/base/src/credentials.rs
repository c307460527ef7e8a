//! The settings that hold Relay's own tokens.

use crate::{Error, Settings, Token};

crate::group! {
    /// Where a client finds its coordinator, and what it shows there.
    pub struct CallerSettings {
        /// The coordinator's `http://` or `https://` address. Unset, a command uses the home's
        /// coordinator, and starts it if need be.
        pub url: Option<String>,
        /// The caller's secret, which is needed with `url`. Unset, it is read from `token` in the
        /// home.
        pub token: Option<Token>,
    }
    secrets: token
}

crate::group! {
    /// What the coordinator shows to its carriers.
    pub struct CarrierToken {
        /// The secret that the coordinator shows to its carriers. Unset, it is read from
        /// `carrier-token` in the home. A `carrier_token_file` that does not exist is made.
        pub carrier_token: Option<Token>,
    }
    secrets: carrier_token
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
