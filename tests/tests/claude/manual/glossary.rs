//! The glossary has every value of the public API's enums, as `--json` spells it.

use std::fs;

use anyhow::{Context, Result};
use prost::Message;
use prost_types::FileDescriptorSet;
use relay_tests::repository;

#[test]
fn every_enum_value_is_explained_under_its_enum() -> Result<()> {
    let glossary = fs::read_to_string(repository().join("docs/glossary.md"))?;
    let files = FileDescriptorSet::decode(relay_proto::DESCRIPTORS)?.file;
    let public = files.iter().filter(|file| file.package() == "relay.v1");
    let enums: Vec<_> = public.flat_map(|file| &file.enum_type).collect();
    assert!(!enums.is_empty());
    for listed in enums {
        let name = listed.name();
        let section = glossary.split("\n#").find(|it| it.contains(&format!("`{name}`")));
        let section = section.with_context(|| format!("no section names `{name}`"))?;
        let prefix = listed.value[0].name().trim_end_matches("UNSPECIFIED");
        for value in &listed.value[1..] {
            let word = value.name().trim_start_matches(prefix).to_lowercase();
            assert!(section.contains(&format!("| `{word}` |")), "{name} lacks `{word}`");
        }
    }
    Ok(())
}
