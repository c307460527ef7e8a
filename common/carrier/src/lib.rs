//! The gRPC shell and attempt journal that every carrier shares.

mod host;

pub use host::{Action, Host, Placement};
