//! Relay's gRPC contracts and the code generated from them.
//!
//! After a change to a `.proto` file, run `cargo xtask generate`.

mod fate;
pub mod json;
pub mod live;
pub mod time;

/// The public API.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    include!("../generated/relay.v1.rs");
}

/// Nested as its package is, since the generated code finds the public API by a relative path.
mod carriers {
    /// The contract between the coordinator and its carriers.
    pub mod v1 {
        include!("../generated/relay.carrier.v1.rs");
    }
}
pub use carriers::v1 as carrier;

/// Both contracts as an encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!("../generated/descriptors.binpb");

/// The size limit to set on every client and service, in both directions. It has room for the
/// largest request, attachments, reply and receipt together; tonic's own 4 MiB has not.
pub const MAX_MESSAGE_BYTES: usize = 96 << 20;

/// The `domain` of every `ErrorInfo`.
pub const ERROR_DOMAIN: &str = "relay";
