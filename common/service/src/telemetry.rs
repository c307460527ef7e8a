//! Logs, and the export of traces and metrics that the standard `OTEL_*` variables ask for.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tokio::sync::oneshot;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt};

use crate::{Certificates, Channel, Error, Settings, Trust, logs, trace};

/// The most that a dead collector may add to a shutdown.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static EXPORTS_TRACES: AtomicBool = AtomicBool::new(false);

/// The process's exporters. They run on threads of their own and drop what they cannot deliver.
#[must_use = "call `flush` before the process ends"]
pub struct Telemetry {
    traces: SdkTracerProvider,
    metrics: Option<SdkMeterProvider>,
}

/// Sets up logs, spans and the global meter, once for a process, inside the tokio runtime.
///
/// Spans are those of `relay*` crates at level INFO or above. An export that is set up wrongly
/// is reported and left off, since `OTEL_*` variables are often meant for other programs too.
pub fn init(service: &'static str, settings: &Settings) -> Result<Telemetry, Error> {
    let logs = logs::layer(settings)?;
    Channel::trace_with(trace::traceparent);
    let resource = resource(service);
    let mut problems = Vec::new();

    let mut traces = SdkTracerProvider::builder().with_resource(resource.clone());
    match exporter("TRACES", SpanExporter::builder().with_tonic(), |builder| builder.build()) {
        Ok(Some(exporter)) => {
            traces = traces.with_batch_exporter(exporter);
            EXPORTS_TRACES.store(true, Relaxed);
        }
        Ok(None) => {}
        Err(problem) => problems.push(format!("traces are not exported: {problem}")),
    }
    let traces = traces.build();

    let metrics =
        exporter("METRICS", MetricExporter::builder().with_tonic(), |builder| builder.build())
            .inspect_err(|problem| problems.push(format!("metrics are not exported: {problem}")))
            .unwrap_or_default()
            .map(|exporter| {
                let provider = SdkMeterProvider::builder().with_resource(resource);
                provider.with_periodic_exporter(exporter).build()
            });
    if let Some(metrics) = &metrics {
        opentelemetry::global::set_meter_provider(metrics.clone());
    }

    let spans = tracing_opentelemetry::layer()
        .with_tracer(traces.tracer("relay"))
        .with_location(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target("relay", Level::INFO));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(logs).with(spans))
        .map_err(|error| Error::System { action: "set up logging", cause: error.to_string() })?;
    for problem in problems {
        tracing::warn!("{problem}");
    }
    Ok(Telemetry { traces, metrics })
}

pub fn exports_traces() -> bool {
    EXPORTS_TRACES.load(Relaxed)
}

impl Telemetry {
    /// Sends what is still queued, if the collector takes it promptly.
    pub async fn flush(self) {
        let (done, flushed) = oneshot::channel();
        // Not `spawn_blocking`: the runtime would wait for that on its way out.
        thread::spawn(move || {
            let _ = self.traces.shutdown();
            let _ = self.metrics.map(|metrics| metrics.shutdown());
            let _ = done.send(());
        });
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, flushed).await;
    }
}

fn resource(service: &'static str) -> Resource {
    let resource = Resource::builder()
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
    if named { resource.build() } else { resource.with_service_name(service).build() }
}

/// Builds the exporter for `signal` if an endpoint is set or the exporter is named.
fn exporter<B: WithTonicConfig, E>(
    signal: &str,
    mut builder: B,
    build: impl FnOnce(B) -> Result<E, opentelemetry_otlp::ExporterBuildError>,
) -> Result<Option<E>, String> {
    let option = |name: &str| {
        [format!("OTEL_EXPORTER_OTLP_{signal}_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")]
            .into_iter()
            .find_map(|name| variable(&name).map(|value| (name, value)))
    };
    let endpoint = option("ENDPOINT");
    let wanted = match variable(&format!("OTEL_{signal}_EXPORTER")).as_deref() {
        None => endpoint.is_some(),
        Some("none") => false,
        Some("otlp") => true,
        Some(other) => {
            return Err(format!("OTEL_{signal}_EXPORTER is {other:?}, not otlp or none"));
        }
    };
    if !wanted || variable("OTEL_SDK_DISABLED").is_some_and(|v| v.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    if let Some((name, protocol)) = option("PROTOCOL").filter(|(_, protocol)| protocol != "grpc") {
        return Err(format!("{name} is {protocol:?}, but only grpc is supported"));
    }
    if endpoint.is_some_and(|(_, url)| !url.starts_with("http://")) {
        let read = |(name, path): (_, String)| {
            crate::text::read(path.as_ref()).map_err(|why| format!("{name}: {why}"))
        };
        let tls_ca = option("CERTIFICATE").map(read).transpose()?.map(Certificates);
        builder = builder.with_tls_config(Trust { tls_ca, tls_server_name: None }.config());
    }
    build(builder).map(Some).map_err(|error| error.to_string())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
