//! Logs, and the export of traces and metrics that the standard `OTEL_*` variables ask for.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tokio::sync::oneshot;
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt};

use crate::{
    Channel, Error, Settings, logs,
    otlp::{self, variable},
    trace,
};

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
    match otlp::spans() {
        Ok(Some(exporter)) => {
            traces = traces.with_batch_exporter(exporter);
            EXPORTS_TRACES.store(true, Relaxed);
        }
        Ok(None) => {}
        Err(problem) => problems.push(format!("traces are not exported: {problem}")),
    }
    let traces = traces.build();

    let metrics = otlp::metrics()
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
