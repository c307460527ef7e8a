//! The token check that stands before every service.

use tonic::{Code, Status, metadata::MetadataMap};

use crate::{Token, status};

/// Decides who may call. It runs before a request's body is read, for everything but health.
pub trait Gate: Clone + Send + Sync + 'static {
    /// Handlers find it in the request's extensions.
    type Caller: Clone + Send + Sync + 'static;

    fn admit(&self, secret: &str) -> impl Future<Output = Result<Self::Caller, Status>> + Send;
}

/// A carrier's gate: only the coordinator's token opens it.
impl Gate for Token {
    type Caller = ();

    async fn admit(&self, secret: &str) -> Result<(), Status> {
        if self.matches(secret) {
            return Ok(());
        }
        let detail = "the token is not this carrier's RELAY_CARRIER_TOKEN";
        let remedy = "Give the coordinator and its carriers the same RELAY_CARRIER_TOKEN or \
                      RELAY_CARRIER_TOKEN_FILE.";
        Err(unauthenticated(detail, remedy))
    }
}

/// The secret in a request's `authorization` header.
pub fn bearer(metadata: &MetadataMap) -> Result<&str, Status> {
    let header = metadata.get("authorization").and_then(|value| value.to_str().ok());
    let remedy = "Set RELAY_TOKEN, or send the header `authorization: Bearer <token>`.";
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(secret.trim()),
        _ => Err(unauthenticated("the call carries no token", remedy)),
    }
}

fn unauthenticated(detail: &str, remedy: &str) -> Status {
    status(Code::Unauthenticated, "unauthenticated", detail, remedy, None)
}
