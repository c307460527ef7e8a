//! Bytes from a file, made ready for the JSON parser.

use std::io::Read;

pub use relay_base::mend_surrogates;
use relay_base::{read_at_most, text};

use crate::{Code, Result};

/// The most for one conversation, line or pack.
pub const MAX_RECORD_BYTES: usize = 128 << 20;

/// Reads a file that is one record, as UTF-8.
pub fn read_whole(input: impl Read) -> Result<Vec<u8>> {
    let limit = MAX_RECORD_BYTES >> 20;
    let too_large = || Code::InputTooLarge.because(format!("a pack's limit is {limit} MiB"));
    let bytes = read_at_most(input, MAX_RECORD_BYTES as u64)?.ok_or_else(too_large)?;
    Ok(text::decode(&bytes)?.into_bytes())
}
