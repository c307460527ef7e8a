//! The small records that outlive the carrier, in the folder of a session's runs.

use std::{fs, io};

use relay_private_server::PrivateServer;
use relay_service::{if_found, replace_file};
use serde::{Serialize, de::DeserializeOwned};

pub fn read<T: DeserializeOwned>(server: &PrivateServer, name: &str) -> io::Result<Option<T>> {
    let bytes = if_found(fs::read(server.dir().join(name)))?;
    Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
}

pub fn write(server: &PrivateServer, name: &str, record: &impl Serialize) -> io::Result<()> {
    server.create_dir()?;
    replace_file(&server.dir().join(name), serde_json::to_vec(record)?)
}
