//! The gRPC shell and attempt journal that every carrier shares.
//!
//! A carrier's author implements [`Host`], passes it to [`Carrier::open`] and calls
//! [`Carrier::serve`].

mod admission;
mod carrier;
mod holds;
mod host;
mod journal;
mod shell;

pub use carrier::{Carrier, Error};
pub use host::{Action, Host, Placement};
pub use journal::JournalError;
