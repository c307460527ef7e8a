//! Scratch certificates, and a stack that uses them.

use std::fs;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::{Bound, Stack};

/// Writes `<name>-ca.pem`, and `<name>.pem` with `<name>.key` for `host` under that authority.
pub fn issue(stack: &Stack, name: &str, host: &str) -> Result<()> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let certificate = CertificateParams::new([host.to_owned()])?.signed_by(&key, &authority)?;
    let files =
        [("-ca.pem", authority.pem()), (".pem", certificate.pem()), (".key", key.serialize_pem())];
    for (ending, pem) in files {
        fs::write(stack.dir().join(format!("{name}{ending}")), pem)?;
    }
    Ok(())
}

/// Every service and client uses the certificate `ours`. Nothing but the test carrier is started.
pub async fn secured() -> Result<Bound> {
    let mut stack = Stack::new()?;
    issue(&stack, "ours", &stack.address(0).ip().to_string())?;
    for (name, file) in [("CERT", "ours.pem"), ("KEY", "ours.key"), ("CA", "ours-ca.pem")] {
        let path = stack.dir().join(file);
        stack.env(&format!("RELAY_TLS_{name}"), path);
    }
    Bound::prepare_in(stack).await
}
