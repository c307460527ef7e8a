//! An OTLP receiver, for gRPC and HTTP on one port, that keeps everything it is sent.

use std::{
    collections::BTreeSet,
    io::Read,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{Request as HttpRequest, State},
    http::HeaderMap,
    middleware,
    routing::post,
};
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{metrics_service_server::*, *},
        trace::v1::{trace_service_server::*, *},
    },
    common::v1::{KeyValue, any_value::Value},
    metrics::v1::Metric,
};
use prost::Message;
use serde::de::DeserializeOwned;
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Request, Response, Status,
    codec::CompressionEncoding::Gzip,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

/// Stops when dropped.
pub struct Collector {
    pub url: String,
    inbox: Inbox,
    _server: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

/// A finished span, with its ids in hex.
#[derive(Clone, Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace_id: String,
    pub id: String,
    pub parent_id: String,
}

#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Received>>);

#[derive(Default)]
struct Received {
    spans: Vec<Span>,
    metrics: Vec<Metric>,
    bytes: Vec<u8>,
    encodings: BTreeSet<String>,
}

impl Collector {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let inbox = Inbox::default();
        let grpc = Routes::new(TraceServiceServer::new(inbox.clone()).accept_compressed(Gzip))
            .add_service(MetricsServiceServer::new(inbox.clone()).accept_compressed(Gzip));
        let router = Router::new()
            .route("/v1/traces", post(post_traces))
            .route("/v1/metrics", post(post_metrics))
            .with_state(inbox.clone())
            .merge(grpc.into_axum_router())
            .layer(middleware::map_request_with_state(inbox.clone(), note_encoding));
        let mut server = Server::builder().accept_http1(true);
        let server =
            server.add_routes(router.into()).serve_with_incoming(TcpIncoming::bind(address)?);
        let server = AbortOnDropHandle::new(tokio::spawn(server));
        Ok(Self { url: format!("http://{address}"), inbox, _server: server })
    }

    pub fn spans(&self) -> Vec<Span> {
        self.inbox.lock().spans.clone()
    }

    /// The newest report of the metric called `name`.
    pub fn metric(&self, name: &str) -> Option<Metric> {
        self.inbox.lock().metrics.iter().rfind(|metric| metric.name == name).cloned()
    }

    /// Each content type that has arrived, followed by its compression if it had one.
    pub fn encodings(&self) -> Vec<String> {
        self.inbox.lock().encodings.iter().cloned().collect()
    }

    /// Whether `text` was anywhere in anything received.
    pub fn has_seen(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.inbox.lock().bytes).contains(text)
    }
}

/// The text under `key`.
pub fn attribute<'a>(attributes: &'a [KeyValue], key: &str) -> Option<&'a str> {
    match attributes.iter().find(|pair| pair.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

async fn note_encoding(State(inbox): State<Inbox>, request: HttpRequest) -> HttpRequest {
    let named = ["content-type", "content-encoding", "grpc-encoding"].into_iter();
    let values = named.filter_map(|name| request.headers().get(name)?.to_str().ok());
    inbox.lock().encodings.insert(Vec::from_iter(values).join(" "));
    request
}

async fn post_traces(State(inbox): State<Inbox>, headers: HeaderMap, body: Bytes) {
    if let Ok(request) = decode(&headers, &body) {
        TraceService::export(&inbox, Request::new(request)).await.ok();
    }
}

async fn post_metrics(State(inbox): State<Inbox>, headers: HeaderMap, body: Bytes) {
    if let Ok(request) = decode(&headers, &body) {
        MetricsService::export(&inbox, Request::new(request)).await.ok();
    }
}

fn decode<T: Message + Default + DeserializeOwned>(headers: &HeaderMap, body: &[u8]) -> Result<T> {
    let mut plain = Vec::new();
    let body = if headers.contains_key("content-encoding") {
        flate2::read::GzDecoder::new(body).read_to_end(&mut plain)?;
        &plain
    } else {
        body
    };
    let is_json = headers.get("content-type").is_some_and(|it| it == "application/json");
    Ok(if is_json { serde_json::from_slice(body)? } else { T::decode(body)? })
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Received> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait::async_trait]
impl TraceService for Inbox {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let mut received = self.lock();
        received.bytes.extend(request.get_ref().encode_to_vec());
        for batch in request.into_inner().resource_spans {
            let resource = batch.resource.unwrap_or_default();
            let service = attribute(&resource.attributes, "service.name").unwrap_or_default();
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            received.spans.extend(spans.map(|span| Span {
                service: service.to_owned(),
                name: span.name,
                trace_id: hex::encode(span.trace_id),
                id: hex::encode(span.span_id),
                parent_id: hex::encode(span.parent_span_id),
            }));
        }
        Ok(Response::new(Default::default()))
    }
}

#[async_trait::async_trait]
impl MetricsService for Inbox {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let mut received = self.lock();
        received.bytes.extend(request.get_ref().encode_to_vec());
        let batches = request.into_inner().resource_metrics.into_iter();
        let scopes = batches.flat_map(|batch| batch.scope_metrics);
        received.metrics.extend(scopes.flat_map(|scope| scope.metrics));
        Ok(Response::new(Default::default()))
    }
}
