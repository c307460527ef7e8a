//! Certificates from settings, checked early so that an error can name the setting.

use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use serde::Deserialize;
use tonic::transport::{Certificate, ClientTlsConfig};

use crate::settings::FileText;

crate::group! {
    /// Whom a client believes on an `https://` address. By default, the system's authorities.
    #[derive(Clone, Debug, Default)]
    pub struct Trust {
        /// A PEM file of the authorities to trust instead of the system's.
        pub tls_ca: Option<Certificates>,
        /// The name to expect in the server's certificate. Unset, it is the host of the server's
        /// address.
        #[serde(default, deserialize_with = "server_name")]
        pub tls_server_name: Option<String>,
    }
}

impl Trust {
    pub fn config(&self) -> ClientTlsConfig {
        let config = match &self.tls_ca {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&pem.0)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        self.tls_server_name.iter().fold(config, ClientTlsConfig::domain_name)
    }
}

fn server_name<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(text)?;
    match ServerName::try_from(&*name) {
        Ok(_) => Ok(Some(name)),
        Err(_) => Err(serde::de::Error::custom(format!("{name:?} is not a host name"))),
    }
}

/// The text of a PEM file.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "FileText")]
pub struct Certificates(pub String);

impl TryFrom<FileText> for Certificates {
    type Error = &'static str;

    fn try_from(FileText(pem): FileText) -> Result<Self, Self::Error> {
        let first = CertificateDer::from_pem_slice(pem.as_bytes()).ok();
        match first.map(|certificate| rustls::RootCertStore::empty().add(certificate)) {
            Some(Ok(())) => Ok(Self(pem)),
            _ => Err("the file holds no valid PEM certificate"),
        }
    }
}
