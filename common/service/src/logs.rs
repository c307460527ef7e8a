//! Log lines on stderr, for people or as JSON.

use std::{
    fmt,
    io::{self, IsTerminal},
};

use opentelemetry::{Context, trace::TraceContextExt};
use serde::Deserialize;
use serde_json::{Map, Value};
use tracing::{Event, level_filters::LevelFilter};
use tracing_serde::fields::AsMap;
use tracing_subscriber::{
    Layer, Registry,
    filter::Targets,
    fmt::{
        FmtContext, FormatEvent, FormattedFields,
        format::{JsonFields, Writer},
    },
};

use crate::{Error, Settings, settings::Parsed};

relay_base::group! {
    pub struct LogSettings {
        /// One of `error`, `warn`, `info`, `debug` and `trace`. Libraries log warnings at most.
        log_level: Parsed<LevelFilter> = "info",
        /// `text` or `json`. The flag is `--log-format`.
        log_format: Format = "text",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Text,
    Json,
}

pub(crate) fn layer(settings: &Settings) -> Result<impl Layer<Registry> + use<>, Error> {
    let LogSettings { log_level, log_format } = settings.read()?;
    let level = log_level.0;
    // Libraries stay at warnings whatever is asked: below that, they print what they carry.
    let filter =
        Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("relay", level);
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let layer = match log_format {
        Format::Text => layer.with_ansi(io::stderr().is_terminal()).with_target(false).boxed(),
        Format::Json => layer.fmt_fields(JsonFields::new()).event_format(Json).boxed(),
    };
    Ok(layer.with_filter(filter))
}

/// One flat object a line, with the fields of the spans around it. The stock JSON format has no
/// place for the trace's ids.
struct Json;

impl FormatEvent<Registry, JsonFields> for Json {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, JsonFields>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = Map::new();
        line.insert("time".into(), format!("{:.3}", jiff::Timestamp::now()).into());
        line.insert("level".into(), event.metadata().level().as_str().to_lowercase().into());
        line.insert("module".into(), event.metadata().target().into());
        if let Ok(Value::Object(fields)) = serde_json::to_value(event.field_map()) {
            line.extend(fields);
        }
        for span in context.event_scope().into_iter().flatten() {
            if let Some(fields) = span.extensions().get::<FormattedFields<JsonFields>>() {
                let fields: Map<_, _> = serde_json::from_str(fields).unwrap_or_default();
                // Dotted names, such as `otel.name`, are meant for the trace.
                for (key, value) in fields.into_iter().filter(|(key, _)| !key.contains('.')) {
                    line.entry(key).or_insert(value);
                }
            }
        }
        let span = Context::map_current(|context| context.span().span_context().clone());
        if span.is_valid() {
            line.insert("trace_id".into(), span.trace_id().to_string().into());
            line.insert("span_id".into(), span.span_id().to_string().into());
        }
        writeln!(writer, "{}", Value::Object(line))
    }
}
