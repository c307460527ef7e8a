//! Keeps other sites and other users of the machine out.

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use relay_kit::{Failure, Reason};
use relay_service::Token;

use crate::api::Refusal;

/// Trusted Types makes the browser itself refuse to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// Refuses a foreign `Host`, which is how DNS rebinding shows, and a foreign `Origin`.
pub async fn own_page(State(port): State<u16>, request: Request, next: Next) -> Response {
    let host = text(&request, header::HOST).unwrap_or_default();
    let own_host =
        matches!(host.strip_suffix(&format!(":{port}")), Some("127.0.0.1" | "localhost"));
    let origin = text(&request, header::ORIGIN);
    let mut response = if own_host && origin.is_none_or(|from| from == format!("http://{host}")) {
        next.run(request).await
    } else {
        let remedy = format!("Open it as http://127.0.0.1:{port}/.");
        let failure =
            Failure::new(Reason::ForeignOrigin, "the console answers only its own page", remedy);
        Refusal(StatusCode::FORBIDDEN, failure).into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The token comes in a header rather than a cookie, which every other port would be sent too. The
/// only header that a page can give a WebSocket is its list of protocols.
pub async fn token(State(token): State<Token>, request: Request, next: Next) -> Response {
    if shown_token(&request).is_some_and(|secret| token.matches(secret)) {
        return next.run(request).await;
    }
    let remedy = "Run `relay console`, and open the link that it prints.";
    let failure = Failure::new(Reason::Unauthenticated, "this browser has not been let in", remedy);
    Refusal(StatusCode::UNAUTHORIZED, failure).into_response()
}

fn shown_token(request: &Request) -> Option<&str> {
    let after = |name, prefix| text(request, name)?.strip_prefix(prefix);
    after(header::AUTHORIZATION, "Bearer ").or(after(header::SEC_WEBSOCKET_PROTOCOL, "relay, "))
}

/// A header that is not text reads as empty, and so matches nothing.
fn text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}
