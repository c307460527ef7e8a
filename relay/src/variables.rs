//! Every variable that Relay reads, for an agent that passes on only those that it is told to.

use std::collections::BTreeSet;

use relay_carrier_native::host_variables;
use relay_service::Settings;

use crate::spelling;

const SECRETS_IN_FILES: [&str; 5] =
    ["token", "carrier_token", "codex_token", "opencode_password", "database_url"];

const TELEMETRY: &str = "SDK_DISABLED SERVICE_NAME RESOURCE_ATTRIBUTES TRACES_EXPORTER \
    METRICS_EXPORTER TRACES_SAMPLER TRACES_SAMPLER_ARG METRIC_EXPORT_INTERVAL BSP_SCHEDULE_DELAY \
    BSP_EXPORT_TIMEOUT BSP_MAX_QUEUE_SIZE BSP_MAX_EXPORT_BATCH_SIZE";

/// Each may be given for both signals, or for one.
const EXPORTER: [&str; 6] =
    ["ENDPOINT", "HEADERS", "TIMEOUT", "CERTIFICATE", "PROTOCOL", "COMPRESSION"];

pub fn read_by_relay(settings: &Settings) -> BTreeSet<String> {
    let files = SECRETS_IN_FILES.map(|key| format!("{key}_file"));
    let keys = spelling::known().chain(["home"]).map(String::from).chain(files);
    let exporter = ["", "TRACES_", "METRICS_"]
        .into_iter()
        .flat_map(|signal| EXPORTER.map(|name| format!("OTEL_EXPORTER_OTLP_{signal}{name}")));
    keys.map(|key| format!("RELAY_{}", key.to_uppercase()))
        .chain(TELEMETRY.split_whitespace().map(|name| format!("OTEL_{name}")))
        .chain(exporter)
        .chain(["TRACEPARENT".to_owned()])
        .chain(settings.text("model_key_variable").map(|name| name.trim().to_owned()))
        .chain(host_variables(settings))
        .collect()
}
