//! Compiles the `.proto` files with protox, so that no system `protoc` is needed.

use std::{env, error::Error, fs, path::PathBuf};

const ROOTS: [&str; 3] =
    ["relay/v1/relay.proto", "relay/v1/host.proto", "relay/carrier/v1/carrier.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=relay");
    let files = protox::compile(ROOTS, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), prost::Message::encode_to_vec(&files))?;

    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names();
    // prost derives these only for a message without a list of other messages.
    for message in [".relay.carrier.v1.Message", ".relay.v1.GetEvidenceResponse"] {
        messages.message_attribute(message, "#[derive(Eq, Hash)]");
    }
    tonic_prost_build::configure().btree_map(".").compile_fds_with_config(files, messages)?;
    Ok(())
}
