//! W3C trace context as text, so that it can be sent and stored.
//!
//! Both directions work whether or not spans are exported, once [`crate::telemetry::init`] has run.

use std::collections::HashMap;

use opentelemetry::{Context, propagation::TextMapPropagator};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub(crate) const HEADER: &str = "traceparent";

/// The `traceparent` of the current span, if there is one.
pub fn traceparent() -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&Context::current(), &mut headers);
    headers.remove(HEADER)
}

/// Makes `span`, which must not have been entered yet, a child of `traceparent`. A malformed one
/// starts a new trace, as the standard asks.
pub fn set_parent(span: &Span, traceparent: &str) {
    let headers = HashMap::from([(HEADER.to_owned(), traceparent.to_owned())]);
    let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    // This fails only where nothing records the span, and then it needs no parent.
    let _ = span.set_parent(parent);
}
