//! The client side of every gRPC hop.

use std::{
    sync::OnceLock,
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderValue, Request, Uri, header::AUTHORIZATION};
use tonic::{Status, body::Body, transport};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tower::Service;

use crate::{Error, Token, Trust, causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// Set by a process that keeps traces, so that a plain client needs no tracing library.
static CURRENT_SPAN: OnceLock<fn() -> Option<String>> = OnceLock::new();

/// A connection that any generated client accepts. It connects on first use, and again on the
/// first call after a break, without backing off. It never repeats a call.
///
/// Each call carries the token and the current span's `traceparent`. Set
/// `relay_proto::MAX_MESSAGE_BYTES` on the client built from it.
#[derive(Clone, Debug)]
pub struct Channel {
    inner: transport::Channel,
    authorization: Option<HeaderValue>,
    traceparent: Option<HeaderValue>,
}

impl Channel {
    /// `url` is `http://host:port`, or `https://host:port` for TLS. Needs a tokio runtime.
    pub fn new(url: &str, token: Option<&Token>, trust: &Trust) -> Result<Self, Error> {
        let invalid = |problem: String| Error::Address { url: url.to_owned(), problem };
        let uri = url.trim().parse::<Uri>().ok().filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some_and(|host| !host.is_empty())
        });
        let uri =
            uri.ok_or_else(|| invalid("write http://host:port or https://host:port".into()))?;
        let secure = uri.scheme_str() == Some("https");
        let mut endpoint = transport::Endpoint::from(uri)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL);
        if secure {
            let tls = trust.config().timeout(CONNECT_TIMEOUT);
            endpoint = endpoint.tls_config(tls).map_err(|error| invalid(causes(&error)))?;
        }
        let authorization = token.and_then(|token| {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose())).ok()?;
            value.set_sensitive(true);
            Some(value)
        });
        Ok(Self { inner: endpoint.connect_lazy(), authorization, traceparent: None })
    }

    /// Has every channel ask `current` for the `traceparent` of the span that a call is made in.
    pub fn trace_with(current: fn() -> Option<String>) {
        CURRENT_SPAN.get_or_init(|| current);
    }

    /// The `traceparent` for calls made outside any span, such as one from `TRACEPARENT`.
    #[must_use]
    pub fn with_traceparent(mut self, traceparent: &str) -> Self {
        self.traceparent = traceparent.parse().ok();
        self
    }

    /// Asks the standard health service. The error says why the server is not serving.
    pub async fn check_health(&self, timeout: Duration) -> Result<(), String> {
        let mut client = HealthClient::new(self.inner.clone());
        match tokio::time::timeout(timeout, client.check(HealthCheckRequest::default())).await {
            Ok(Ok(answer)) if answer.get_ref().status() == ServingStatus::Serving => Ok(()),
            Ok(Ok(_)) => Err("it is not serving".into()),
            Ok(Err(status)) => Err(explain(&status)),
            Err(_) => Err(format!("no answer within {timeout:?}")),
        }
    }
}

/// How a TLS server's refusal of plain text reads, depending on what we were doing just then.
const HUNG_UP: [&str; 5] =
    ["http2 error", "connection closed", "connection error", "Broken pipe", "reset by peer"];

/// Why a call failed, on one line. Where TLS is the likely cause, it names the setting to check.
pub fn explain(status: &Status) -> String {
    let Some(source) = std::error::Error::source(status) else {
        return status.message().to_owned();
    };
    let cause = causes(source);
    // The TLS library's error is wrapped beyond the reach of a downcast.
    let hint = if cause.contains("not valid for name") {
        "; use a name that is in the certificate, or set RELAY_TLS_SERVER_NAME"
    } else if cause.contains("invalid peer certificate") {
        "; check the server's certificate against RELAY_TLS_CA"
    } else if cause.contains("corrupt message") {
        "; the server does not use TLS, so write http://, or give it RELAY_TLS_CERT"
    } else if HUNG_UP.iter().any(|words| cause.contains(words)) {
        "; if the server uses TLS, write https://"
    } else {
        ""
    };
    format!("{}{hint}", cause.trim_start_matches("transport error: "))
}

impl Service<Request<Body>> for Channel {
    type Response = http::Response<Body>;
    type Error = transport::Error;
    type Future = transport::channel::ResponseFuture;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let headers = request.headers_mut();
        if let Some(authorization) = &self.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        let current = CURRENT_SPAN.get().and_then(|current| current()?.parse().ok());
        if let Some(traceparent) = current.or_else(|| self.traceparent.clone()) {
            headers.entry("traceparent").or_insert(traceparent);
        }
        self.inner.call(request)
    }
}
