//! The gRPC shell and attempt journal that every carrier shares.
//!
//! A carrier's author implements [`Host`], passes it to [`Carrier::open`] and calls
//! [`Carrier::serve`].

mod admission;
mod carrier;
mod changes;
mod feeds;
mod holds;
mod host;
mod journal;
mod live;
mod record;
mod shell;
mod spelling;

pub use carrier::{Carrier, CarrierSettings, Error};
pub use host::{Action, Host, Placement};
pub use journal::JournalError;
pub use live::Live;
pub use record::Record;
pub use spelling::Spelling;
