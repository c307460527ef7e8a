//! The OTLP exporters that the standard variables ask for. The library reads the endpoint, the
//! headers and the compression itself.

use std::{env, thread, time::Duration};

use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
};
use tonic::transport::ClientTlsConfig;

use crate::{Certificates, Trust, causes};

/// The standard's default for `OTEL_EXPORTER_OTLP_TIMEOUT`.
const TIMEOUT: Duration = Duration::from_secs(10);

enum Transport {
    Grpc(Option<ClientTlsConfig>),
    Http(Protocol, reqwest::blocking::Client),
}

/// The two exporters' builders share no trait that has `build`.
macro_rules! exporter {
    ($signal:literal, $builder:expr) => {
        match Signal($signal).transport()? {
            None => return Ok(None),
            Some(Transport::Grpc(None)) => $builder.with_tonic().build(),
            Some(Transport::Grpc(Some(tls))) => $builder.with_tonic().with_tls_config(tls).build(),
            Some(Transport::Http(protocol, client)) => {
                $builder.with_http().with_protocol(protocol).with_http_client(client).build()
            }
        }
        .map(Some)
        .map_err(|error| error.to_string())
    };
}

pub fn spans() -> Result<Option<SpanExporter>, String> {
    exporter!("TRACES", SpanExporter::builder())
}

pub fn metrics() -> Result<Option<MetricExporter>, String> {
    exporter!("METRICS", MetricExporter::builder())
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

struct Signal(&'static str);

impl Signal {
    /// The name and value of this signal's own variable, or else of the one for all signals.
    fn option(&self, name: &str) -> Option<(String, String)> {
        [format!("OTEL_EXPORTER_OTLP_{}_{name}", self.0), format!("OTEL_EXPORTER_OTLP_{name}")]
            .into_iter()
            .find_map(|name| variable(&name).map(|value| (name, value)))
    }

    /// `None` unless an endpoint is set or the exporter is named.
    fn transport(&self) -> Result<Option<Transport>, String> {
        let endpoint = self.option("ENDPOINT");
        let choice = format!("OTEL_{}_EXPORTER", self.0);
        let wanted = match variable(&choice).as_deref() {
            None => endpoint.is_some(),
            Some("none") => false,
            Some("otlp") => true,
            Some(other) => return Err(format!("{choice} is {other:?}, not otlp or none")),
        };
        if !wanted || variable("OTEL_SDK_DISABLED").is_some_and(|v| v.eq_ignore_ascii_case("true"))
        {
            return Ok(None);
        }
        let url = endpoint.map(|(_, url)| url).unwrap_or_default();
        let is_secure = !url.is_empty() && !url.starts_with("http://");
        let tls_ca = if is_secure { self.authorities()? } else { None };
        // Most programs default to HTTP, so a shared endpoint often comes without a protocol.
        let usual = if looks_like_http(&url) { "http/protobuf" } else { "grpc" };
        let (name, protocol) = self.option("PROTOCOL").unwrap_or((String::new(), usual.into()));
        let protocol = match protocol.as_str() {
            "grpc" => {
                let trust = Trust { tls_ca, tls_server_name: None };
                return Ok(Some(Transport::Grpc(is_secure.then(|| trust.config()))));
            }
            "http/protobuf" => Protocol::HttpBinary,
            "http/json" => Protocol::HttpJson,
            _ => {
                return Err(format!(
                    "{name} is {protocol:?}, not grpc, http/protobuf or http/json"
                ));
            }
        };
        Ok(Some(Transport::Http(protocol, self.http_client(is_secure, tls_ca)?)))
    }

    fn authorities(&self) -> Result<Option<Certificates>, String> {
        let Some((name, path)) = self.option("CERTIFICATE") else { return Ok(None) };
        let pem = crate::text::read(path.as_ref()).map_err(|why| format!("{name}: {why}"))?;
        Ok(Some(Certificates(pem)))
    }

    fn http_client(
        &self,
        is_secure: bool,
        tls_ca: Option<Certificates>,
    ) -> Result<reqwest::blocking::Client, String> {
        #[expect(deprecated, reason = "ring is the provider that tonic is built with")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let milliseconds = self.option("TIMEOUT").and_then(|(_, value)| value.parse().ok());
        let timeout = milliseconds.map_or(TIMEOUT, Duration::from_millis);
        let build = move || {
            let builder = reqwest::blocking::Client::builder().timeout(timeout).no_proxy();
            match tls_ca {
                Some(pem) => {
                    builder.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem.0.as_bytes())?)
                }
                None if is_secure => builder,
                // A machine without any authorities can still export in plain text.
                None => builder.tls_certs_only([]),
            }
            .build()
        };
        // A blocking client may not be made on one of the runtime's threads.
        let built = thread::spawn(build).join().map_err(|_| "cannot make an HTTP client")?;
        built.map_err(|error| causes(&error))
    }
}

/// OTLP over HTTP has the port 4318, and gRPC has no use for a path.
fn looks_like_http(url: &str) -> bool {
    url.parse::<http::Uri>().is_ok_and(|url| url.port_u16() == Some(4318) || url.path().len() > 1)
}
