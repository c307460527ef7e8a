//! The carriers that this program holds.

use std::sync::Arc;

use relay_carrier::{Carrier, Host};
use relay_carrier_browser::BrowserHost;
use relay_carrier_native::NativeHost;
use relay_cli::Outcome;
use relay_service::Settings;

use crate::failure;

#[derive(Clone, Copy)]
pub enum BuiltIn {
    Native,
    Browser,
}

impl BuiltIn {
    /// What bindings and receipts call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Browser => "browser",
        }
    }

    /// Where it listens when it runs alone, unless told otherwise.
    pub fn port(self) -> u16 {
        match self {
            Self::Native => 7441,
            Self::Browser => 7442,
        }
    }

    pub async fn open(self, settings: &Settings) -> Outcome<Carrier> {
        let host: Arc<dyn Host> = match self {
            Self::Native => Arc::new(NativeHost::new(settings).map_err(failure::service)?),
            Self::Browser => Arc::new(BrowserHost::new(settings).map_err(failure::service)?),
        };
        Carrier::open(self.name(), host, settings).map_err(failure::carrier)
    }
}
