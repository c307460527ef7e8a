//! Writes `proto/generated` from the `.proto` files, with protox, so that no `protoc` is needed.
//!
//! The result is kept in Git. As a build script, this would add a twentieth to every user's build.

use std::{fs, path::Path};

use anyhow::Result;

const PROTO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const ROOTS: [&str; 3] =
    ["relay/v1/relay.proto", "relay/v1/host.proto", "relay/carrier/v1/carrier.proto"];

fn main() -> Result<()> {
    generate(&Path::new(PROTO).join("generated"))
}

fn generate(folder: &Path) -> Result<()> {
    let files = protox::compile(ROOTS, [PROTO])?;
    fs::create_dir_all(folder)?;
    fs::write(folder.join("descriptors.binpb"), prost::Message::encode_to_vec(&files))?;

    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names();
    // prost derives these only for a message without a list of other messages.
    for message in [".relay.carrier.v1.Message", ".relay.v1.GetEvidenceResponse"] {
        messages.message_attribute(message, "#[derive(Eq, Hash)]");
    }
    let services = tonic_prost_build::configure().btree_map(".").out_dir(folder);
    Ok(services.compile_fds_with_config(files, messages)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_code_is_that_of_the_contracts() {
        let fresh = tempfile::tempdir().unwrap();
        generate(fresh.path()).unwrap();
        for name in ["descriptors.binpb", "relay.carrier.v1.rs", "relay.v1.rs"] {
            let kept = fs::read(Path::new(PROTO).join("generated").join(name)).unwrap();
            let is_current = kept == fs::read(fresh.path().join(name)).unwrap();
            assert!(is_current, "{name} is out of date; run `cargo xtask generate`");
        }
    }
}
