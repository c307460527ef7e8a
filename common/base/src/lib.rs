//! What clients and services share: the home, settings, tokens, text files and the gRPC channel.

mod channel;
mod credentials;
pub mod env_file;
mod error;
mod file;
mod home;
mod mutex;
pub mod program;
mod reserve;
pub mod settings;
mod surrogates;
pub mod text;
mod tls;
mod token;

pub use channel::{Channel, explain};
pub use credentials::{CallerSettings, CarrierToken};
pub use error::{Error, causes};
pub use file::{create_file, if_found, is_gone, read_at_most, replace_file};
pub use home::{Claim, Home, Running};
pub use mutex::lock;
pub use reserve::{Reserve, free_bytes};
pub use settings::Settings;
pub use surrogates::mend_surrogates;
pub use tls::{Certificates, Trust};
pub use token::Token;
