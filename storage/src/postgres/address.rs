//! Where the database is, and how the way there is secured.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use relay_base::causes;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(10);

/// Displays without its password.
#[derive(Clone)]
pub struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error("{0}; write postgres://USER:PASSWORD@HOST:PORT/DATABASE")]
    Url(String),
    #[error("sslrootcert is not read; name the file in RELAY_DATABASE_TLS_CA")]
    RootCertificate,
    #[error("the file holds no valid PEM certificate")]
    Authority,
}

impl Address {
    /// `authority` is the PEM certificates to trust in place of the system's.
    ///
    /// TLS is always verified in full. Unless the URL says, it is used with an `authority` and for
    /// any other machine; nothing falls back to the clear.
    pub fn new(url: &str, authority: Option<&str>) -> Result<Self, AddressError> {
        if url.contains("sslrootcert=") {
            return Err(AddressError::RootCertificate);
        }
        let url = url.trim().replace("sslmode=verify-full", "sslmode=require");
        let url = url.replace("sslmode=verify-ca", "sslmode=require");
        // The parser would take anything else for `key=value` pairs, and quote it in its error.
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(AddressError::Url("it is not a PostgreSQL URL".into()));
        }
        // The parser would take the password's tail for the host, which is shown in errors.
        if url.matches('@').count() > 1 {
            return Err(AddressError::Url("an @ in the user or password must be %40".into()));
        }
        let mut config: Config = url.parse().map_err(|error| AddressError::Url(causes(&error)))?;
        if config.get_hosts().is_empty() {
            return Err(AddressError::Url("it names no host".into()));
        }
        if config.get_ssl_mode() == SslMode::Prefer {
            let local = config.get_hosts().iter().all(is_local)
                && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
            let clear = local && authority.is_none();
            config.ssl_mode(if clear { SslMode::Disable } else { SslMode::Require });
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("relay");
        }
        // Of several hosts, this finds the primary.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.keepalives_idle(SILENCE).tcp_user_timeout(SILENCE * 2);
        let tls = tls(authority, config.get_ssl_mode() != SslMode::Disable)?;
        Ok(Self { config, tls })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

fn tls(authority: Option<&str>, used: bool) -> Result<MakeRustlsConnect, AddressError> {
    let mut roots = RootCertStore::empty();
    if let Some(pem) = authority {
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        if roots.is_empty() {
            return Err(AddressError::Authority);
        }
    } else if used {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[expect(deprecated, reason = "ring is the provider that tonic is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.map_err(|error| AddressError::Url(error.to_string()))?;
    Ok(MakeRustlsConnect::new(config.with_root_certificates(roots).with_no_client_auth()))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.config;
        write!(f, "{} at ", config.get_dbname().or(config.get_user()).unwrap_or("default"))?;
        match config.get_hosts().first() {
            Some(Host::Tcp(name)) => write!(f, "{name}")?,
            Some(Host::Unix(path)) => write!(f, "{}", path.display())?,
            None => {}
        }
        write!(f, ":{}", config.get_ports().first().unwrap_or(&5432))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_unless_the_url_says_so() {
        for (rest, mode) in [
            ("127.0.0.1/db", SslMode::Disable),
            ("localhost/db?sslmode=prefer", SslMode::Disable),
            ("%2Frun%2Fpostgresql/db", SslMode::Disable),
            ("localhost/db?sslmode=verify-full", SslMode::Require),
            ("db.example/db", SslMode::Require),
            ("localhost,db.example/db?sslmode=prefer", SslMode::Require),
            ("db.example/db?sslmode=disable", SslMode::Disable),
        ] {
            let address = Address::new(&format!("postgres://me@{rest}"), None).unwrap();
            assert_eq!(address.config.get_ssl_mode(), mode, "{rest}");
        }
    }

    #[test]
    fn the_password_is_never_shown() {
        let address = Address::new("postgresql://me:hunter2@localhost:6543/db", None).unwrap();
        assert_eq!(address.to_string(), "db at localhost:6543");
        for url in [
            "me:hunter2=@localhost",
            "postgres://me:hunter2@localhost:port",
            "postgres://",
            "postgres://me:x@hunter2@localhost/db",
        ] {
            let error = Address::new(url, None).err().unwrap().to_string();
            assert!(error.contains("write postgres://") && !error.contains("hunter2"), "{error}");
        }
    }
}
