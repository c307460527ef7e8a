//! Log lines on stderr, for people or as JSON.

use std::{
    fmt,
    io::{self, IsTerminal},
};

use opentelemetry::{Context, trace::TraceContextExt};
use serde::Deserialize;
use serde_json::{Map, Value};
use tracing::{Event, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer, Registry,
    field::Visit,
    filter::Targets,
    fmt::{
        FmtContext, FormatEvent, FormattedFields,
        format::{JsonFields, Writer},
    },
};

use crate::{
    Error, Settings,
    settings::{Group, Parsed},
};

#[derive(Deserialize)]
pub struct LogSettings {
    log_level: Option<Parsed<LevelFilter>>,
    log_format: Option<Format>,
}

impl Group for LogSettings {}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Text,
    Json,
}

pub(crate) fn layer(settings: &Settings) -> Result<impl Layer<Registry> + use<>, Error> {
    let LogSettings { log_level, log_format } = settings.read()?;
    let level = log_level.map_or(LevelFilter::INFO, |level| level.0);
    // Libraries stay at warnings whatever is asked: below that, they print what they carry.
    let filter =
        Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("relay", level);
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let layer = match log_format.unwrap_or(Format::Text) {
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
        let mut line = Line::default();
        line.put("time", format!("{:.3}", jiff::Timestamp::now()));
        line.put("level", event.metadata().level().as_str().to_lowercase());
        line.put("module", event.metadata().target());
        event.record(&mut line);
        for span in context.event_scope().into_iter().flatten() {
            if let Some(fields) = span.extensions().get::<FormattedFields<JsonFields>>() {
                line.inherit(serde_json::from_str(fields).unwrap_or_default());
            }
        }
        let span = Context::map_current(|context| context.span().span_context().clone());
        if span.is_valid() {
            line.put("trace_id", span.trace_id().to_string());
            line.put("span_id", span.span_id().to_string());
        }
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

#[derive(Default)]
struct Line(Map<String, Value>);

impl Line {
    fn put(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    /// Dotted names, such as `otel.name`, are meant for the trace.
    fn inherit(&mut self, fields: Map<String, Value>) {
        for (key, value) in fields.into_iter().filter(|(key, _)| !key.contains('.')) {
            self.0.entry(key).or_insert(value);
        }
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field.name(), value);
    }
}
