//! Every variable that Relay reads, for an agent that passes on only those that it is told to.

use std::collections::BTreeSet;

use relay_carrier_native::HOSTS;
use relay_service::Settings;

const TELEMETRY: &str = "SDK_DISABLED SERVICE_NAME RESOURCE_ATTRIBUTES TRACES_EXPORTER \
    METRICS_EXPORTER TRACES_SAMPLER TRACES_SAMPLER_ARG METRIC_EXPORT_INTERVAL BSP_SCHEDULE_DELAY \
    BSP_EXPORT_TIMEOUT BSP_MAX_QUEUE_SIZE BSP_MAX_EXPORT_BATCH_SIZE";

/// Each may be given for both signals, or for one.
const EXPORTER: [&str; 6] =
    ["ENDPOINT", "HEADERS", "TIMEOUT", "CERTIFICATE", "PROTOCOL", "COMPRESSION"];

pub fn read_by_relay(settings: &Settings) -> BTreeSet<String> {
    let keys = crate::settings::known().into_iter().chain(["home"]);
    let model = settings.read::<relay_packs::ModelSettings>().ok();
    let exporter = ["", "TRACES_", "METRICS_"]
        .into_iter()
        .flat_map(|signal| EXPORTER.map(|name| format!("OTEL_EXPORTER_OTLP_{signal}{name}")));
    keys.map(relay_service::settings::variable)
        .chain(TELEMETRY.split_whitespace().map(|name| format!("OTEL_{name}")))
        .chain(exporter)
        .chain(["TRACEPARENT".to_owned()])
        .chain(model.and_then(|it| it.model_key_variable).map(|name| name.trim().to_owned()))
        .chain(HOSTS.iter().flat_map(|host| host.needs(settings).names()))
        .collect()
}
