//! An OTLP receiver that keeps everything it is sent.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{metrics_service_server::*, *},
        trace::v1::{trace_service_server::*, *},
    },
    common::v1::{KeyValue, any_value::Value},
    metrics::v1::Metric,
};
use prost::Message;
use tokio_util::task::AbortOnDropHandle;
use tonic::{
    Request, Response, Status,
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
}

impl Collector {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let inbox = Inbox::default();
        let server = Server::builder()
            .add_service(TraceServiceServer::new(inbox.clone()))
            .add_service(MetricsServiceServer::new(inbox.clone()))
            .serve_with_incoming(TcpIncoming::bind(address)?);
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
