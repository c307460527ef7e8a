//! Certificates from settings, checked early so that an error can name the setting.

use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::{Error, Settings};

/// Whom a client believes on an `https://` address. By default, the system's authorities.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// PEM certificates to trust instead.
    pub authority: Option<String>,
    /// The name to expect in the server's certificate, if not the address's host.
    pub server_name: Option<String>,
}

impl Trust {
    /// Reads `tls_ca` and `tls_server_name`.
    pub fn from_settings(settings: &Settings) -> Result<Self, Error> {
        let server_name = settings.text("tls_server_name");
        if let Some(name) = server_name.filter(|name| ServerName::try_from(*name).is_err()) {
            return Err(settings.invalid("tls_server_name", format!("{name:?} is not a host name")));
        }
        let authority = certificates(settings, "tls_ca")?;
        Ok(Self { authority, server_name: server_name.map(str::to_owned) })
    }

    pub(crate) fn config(&self) -> ClientTlsConfig {
        let config = match &self.authority {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        match &self.server_name {
            Some(name) => config.domain_name(name),
            None => config,
        }
    }
}

/// Reads `tls_cert` and `tls_key`.
pub(crate) fn server(settings: &Settings) -> Result<Option<ServerTlsConfig>, Error> {
    match (certificates(settings, "tls_cert")?, settings.file("tls_key")?) {
        (None, None) => Ok(None),
        (Some(_), None) => Err(settings.invalid("tls_key", "it must be set with RELAY_TLS_CERT")),
        (None, Some(_)) => Err(settings.invalid("tls_cert", "it must be set with RELAY_TLS_KEY")),
        (Some(_), Some(key)) if PrivateKeyDer::from_pem_slice(key.as_bytes()).is_err() => {
            Err(settings.invalid("tls_key", "the file holds no unencrypted PEM private key"))
        }
        (Some(chain), Some(key)) => {
            Ok(Some(ServerTlsConfig::new().identity(Identity::from_pem(chain, key))))
        }
    }
}

fn certificates(settings: &Settings, key: &str) -> Result<Option<String>, Error> {
    let Some(pem) = settings.file(key)? else { return Ok(None) };
    let first = CertificateDer::from_pem_slice(pem.as_bytes()).ok();
    match first.map(|certificate| rustls::RootCertStore::empty().add(certificate)) {
        Some(Ok(())) => Ok(Some(pem)),
        _ => Err(settings.invalid(key, "the file holds no valid PEM certificate")),
    }
}
