//! Bytes as text, and JSON that JavaScript wrote.

use std::io::{self, Read};

use anyhow::{Result, ensure};
use relay_base::{mend_surrogates, text};
use serde_json::Value;

use crate::{Target, pieces};

pub const TEXT: Target = Target { name: "text", seeds: || Ok(seeds()), check };

fn seeds() -> Vec<Vec<u8>> {
    let marked = "\u{feff}Grüße 😀\r\n";
    let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let json = r#"["\ud83d\ude00 \ud83d \ude00 \\ud83d \n"]"#;
    vec![marked.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes), json.into()]
}

fn check(input: &[u8]) -> Result<bool> {
    let mended = mend_surrogates(input);
    ensure!(mended.len() == input.len(), "mending moved what follows");
    let is_json = |bytes| serde_json::from_slice::<Value>(bytes);
    ensure!(is_json(input).is_err() || *mended == *input, "sound JSON was changed");
    let complaint = is_json(&mended).err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(!complaint.contains("lone leading surrogate"), "a surrogate was left");

    let Ok(whole) = text::decode(input) else { return Ok(false) };
    let [first, second, third] = pieces::of(input);
    let streamed = io::read_to_string(text::stream(first.chain(second).chain(third)))?;
    // The library that decodes a stream also drops a second byte-order mark.
    let is_same = streamed == whole || whole.strip_prefix('\u{feff}') == Some(&streamed);
    ensure!(is_same, "{whole:?} is {streamed:?} as a stream");
    Ok(true)
}
