//! What the carrier and its extension share: an address, and a token that never crosses the wire.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    ops::Range,
};

use hmac::{Hmac, KeyInit, Mac};
use relay_service::{Error, Token};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::config::Config;

/// Below the ports that systems give to outgoing connections, so one that is free stays free.
const PORTS: Range<u16> = 20_000..32_000;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(crate) struct Pairing {
    /// Where the carrier listens.
    pub address: SocketAddr,
    pub token: String,
}

impl Pairing {
    const FILE: &str = "pairing.json";

    /// `None` until `relay browser extension` has been run.
    pub fn read(config: &Config) -> Result<Option<Self>, Error> {
        Ok(config.read_state(Self::FILE)?.map(|stored: Self| Self {
            address: config.pairing_listen.unwrap_or(stored.address),
            ..stored
        }))
    }

    pub fn read_or_create(config: &Config) -> Result<Self, Error> {
        if let Some(pairing) = Self::read(config)? {
            return Ok(pairing);
        }
        let address = config.pairing_listen.map_or_else(free_address, Ok).map_err(|cause| {
            Error::System { action: "find a port for the extension", cause: cause.to_string() }
        })?;
        let pairing = Self { address, token: Token::generate()?.expose().to_owned() };
        config.write_state(Self::FILE, &pairing)?;
        Ok(pairing)
    }

    /// Where to dial the carrier from this machine.
    pub fn dial_address(&self) -> SocketAddr {
        let any = self.address.ip().is_unspecified();
        if any { (Ipv4Addr::LOCALHOST, self.address.port()).into() } else { self.address }
    }

    /// Shows that the speaker has the token.
    pub(super) fn proof(&self, claim: &str) -> String {
        self.mac(claim).map(|mac| hex::encode(mac.finalize().into_bytes())).unwrap_or_default()
    }

    /// Compares in constant time.
    pub(super) fn is_proof(&self, claim: &str, proof: &str) -> bool {
        let pair = self.mac(claim).zip(hex::decode(proof).ok());
        pair.is_some_and(|(mac, proof)| mac.verify_slice(&proof).is_ok())
    }

    fn mac(&self, claim: &str) -> Option<Hmac<Sha256>> {
        Some(Hmac::new_from_slice(self.token.as_bytes()).ok()?.chain_update(claim))
    }
}

fn free_address() -> io::Result<SocketAddr> {
    let ports = std::iter::repeat_with(|| fastrand::u16(PORTS)).take(20);
    let addresses: Vec<SocketAddr> = ports.map(|port| (Ipv4Addr::LOCALHOST, port).into()).collect();
    TcpListener::bind(addresses.as_slice())?.local_addr()
}
