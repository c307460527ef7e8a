//! The server side of every gRPC hop.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use http::{Request, Response};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    body::Body,
    metadata::MetadataMap,
    server::NamedService,
    service::Routes,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tower::{Service, ServiceExt};
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{
    Certificates, Error, Gate, Settings, bearer, causes,
    settings::{FileText, Switch},
    trace,
};

/// How long calls in flight get to finish once shutdown has begun.
const DRAIN: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(60);
/// The coordinator asks this of each carrier every few seconds, which is not worth a trace.
const PROBE: &str = "relay.carrier.v1.CarrierService/Describe";

relay_base::group! {
    pub struct ListenerSettings {
        /// A PEM file of the service's certificate. With it, the service speaks only TLS.
        pub tls_cert: Option<Certificates>,
        /// A PEM file of the private key for `tls_cert`.
        tls_key: Option<FileText>,
        /// Whether a service may listen beyond loopback without TLS. The flag is
        /// `--allow-plaintext`.
        allow_plaintext: Switch = "false",
    }
}

/// A bound port with its TLS settings. Connections wait until [`Listener::serve`] is called.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    server: Server,
    secure: bool,
    routes: Routes,
    names: Vec<&'static str>,
}

impl Listener {
    /// Binds the address in the setting `key`, or else `default`.
    pub async fn bind(settings: &Settings, key: &str, default: SocketAddr) -> Result<Self, Error> {
        let parse = |text: String| {
            let problem = format!("{text:?} is not an address such as 127.0.0.1:7440");
            let address = text.trim().replace("localhost:", "127.0.0.1:").parse();
            address.map_err(|_| settings.invalid(key, problem))
        };
        let address = settings.text(key).map_or(Ok(default), parse)?;
        let mut server = Server::builder().http2_keepalive_interval(Some(PING_INTERVAL));
        let ListenerSettings { tls_cert, tls_key, allow_plaintext } = settings.read()?;
        let secure = tls_cert.is_some();
        if let Some(identity) = identity(tls_cert, tls_key, settings)? {
            let secured = server.tls_config(ServerTlsConfig::new().identity(identity));
            let misfit = |error| format!("it does not fit RELAY_TLS_CERT: {}", causes(&error));
            server = secured.map_err(|error| settings.invalid("tls_key", misfit(error)))?;
        }
        let exposed = format!(
            "{address} is not a loopback address, so tokens would cross the network in the clear; \
             set RELAY_TLS_CERT and RELAY_TLS_KEY, or RELAY_ALLOW_PLAINTEXT=true"
        );
        let is_allowed = secure || address.ip().is_loopback() || allow_plaintext.0;
        settings.ensure(is_allowed, key, &exposed)?;
        let refused = |cause| settings.invalid(key, format!("cannot listen on {address}: {cause}"));
        let socket = TcpListener::bind(address).await.map_err(refused)?;
        let address = socket.local_addr().map_err(refused)?;
        Ok(Self { socket, address, server, secure, routes: Routes::default(), names: Vec::new() })
    }

    /// Adds a service to the one that [`Listener::serve`] is given, behind the same gate.
    #[must_use]
    pub fn also<S>(mut self, service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        self.names.push(S::NAME);
        Self { routes: self.routes.add_service(service), ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where a client on this machine connects.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(match address {
                SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
            });
        }
        format!("{}://{address}", if self.secure { "https" } else { "http" })
    }

    /// Serves `service` and reflection behind `gate`, and health in the open, until `shutdown`.
    ///
    /// Each call runs in a span under the caller's `traceparent`. A call that waits for long
    /// should itself end on `shutdown`; this stops waiting for it after a few seconds.
    pub async fn serve<S>(
        self,
        service: S,
        gate: impl Gate,
        shutdown: CancellationToken,
    ) -> Result<(), Error>
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<S>().await;
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure();
            (self.names.iter().fold(builder, |builder, name| builder.with_service_name(*name)))
                .register_encoded_file_descriptor_set(relay_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
                .with_service_name(S::NAME)
                .with_service_name("grpc.health.v1.Health")
        };
        let routes = self
            .routes
            .add_service(service)
            .add_service(health)
            .add_service(reflection().build_v1().map_err(cannot_serve)?)
            .add_service(reflection().build_v1alpha().map_err(cannot_serve)?)
            .prepare();

        let calls = tower::service_fn(move |request| call(routes.clone(), gate.clone(), request));
        let incoming = TcpIncoming::from(self.socket).with_nodelay(Some(true));
        let serving =
            self.server.serve_with_incoming_shutdown(calls, incoming, shutdown.cancelled());
        let overdue = async {
            shutdown.cancelled().await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            result = serving => result.map_err(cannot_serve),
            () = overdue => Ok(()),
        }
    }
}

fn identity(
    chain: Option<Certificates>,
    key: Option<FileText>,
    settings: &Settings,
) -> Result<Option<Identity>, Error> {
    match (chain, key) {
        (None, None) => Ok(None),
        (Some(_), None) => Err(settings.invalid("tls_key", "it must be set with RELAY_TLS_CERT")),
        (None, Some(_)) => Err(settings.invalid("tls_cert", "it must be set with RELAY_TLS_KEY")),
        (Some(_), Some(key)) if PrivateKeyDer::from_pem_slice(key.0.as_bytes()).is_err() => {
            Err(settings.invalid("tls_key", "the file holds no unencrypted PEM private key"))
        }
        (Some(chain), Some(key)) => Ok(Some(Identity::from_pem(chain.0, key.0))),
    }
}

async fn call(
    routes: Routes,
    gate: impl Gate,
    mut request: Request<Body>,
) -> Result<Response<Body>, Infallible> {
    if request.uri().path().starts_with("/grpc.health.v1.Health/") {
        return routes.oneshot(request).await;
    }
    let metadata = MetadataMap::from_headers(request.headers().clone());
    match async { gate.admit(bearer(&metadata)?).await }.await {
        Ok(caller) => request.extensions_mut().insert(caller),
        Err(refusal) => return Ok(refusal.into_http()),
    };
    let method = request.uri().path().trim_start_matches('/');
    let parent = metadata.get(trace::HEADER).and_then(|value| value.to_str().ok());
    if method == PROBE && parent.is_none() {
        return routes.oneshot(request).await;
    }
    let span =
        tracing::info_span!("rpc", otel.name = method, otel.kind = "server", rpc.system = "grpc");
    parent.inspect(|parent| trace::set_parent(&span, parent));
    let response = routes.oneshot(request).instrument(span.clone()).await?;
    // Only a refusal has its status among the headers. Its message may quote the caller.
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        span.set_attribute("rpc.grpc.status_code", refusal.code() as i64);
        span.set_status(opentelemetry::trace::Status::error(format!("{:?}", refusal.code())));
    }
    Ok(response)
}

fn cannot_serve(error: impl std::error::Error + 'static) -> Error {
    Error::System { action: "serve", cause: causes(&error) }
}
