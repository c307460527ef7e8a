//! The stated limits.

use std::collections::BTreeMap;

use crate::{Cause, Reason};

pub const REQUEST_BYTES: usize = 4 << 20;
pub const ATTACHMENTS: usize = 10;
/// Of one request's attachments together.
pub const ATTACHED_BYTES: usize = 20 << 20;
const FILE_NAME_BYTES: usize = 255;
pub const REPLY_BYTES: usize = 32 << 20;
pub const ANNOTATION_BYTES: usize = 64 << 10;
pub const NAME_CHARACTERS: usize = 200;
/// Unfinished exchanges in one lane.
pub const LANE_EXCHANGES: u64 = 1_000;
/// The room beyond that for steers, which skip the queue and so must not be kept out by it.
pub const LANE_STEERS: u64 = 100;
/// A checkpoint's or a correction's text, and the text kept of one report.
pub const CHECKPOINT_BYTES: usize = 64 << 10;

/// Wake-ups that lead to each other, with no person in between.
pub const WAKE_UP_CHAIN: u32 = 10;
/// Wake-ups of one binding in an hour. A chain that branches is short, and could still be huge.
pub const HOURLY_WAKE_UPS: usize = 100;

/// A wake-up's text, where the route takes more. It goes into a model's context unasked.
pub const WAKE_UP_BYTES: usize = 128 << 10;

/// Attempts that a carrier turned down for something other than timing.
pub(crate) const TURNED_DOWN: usize = 5;
/// Attempts of every kind.
pub(crate) const ATTEMPTS: usize = 100;
/// How far back an adopted request with no boundary is looked for.
pub(crate) const ADOPTION_TURNS: u32 = 20;
/// The messages between a backup and its restore that one lane can remember.
pub(crate) const GAP_MESSAGES: usize = 5_000;

/// The ended attempts that one lane remembers since the last turn that it opened.
pub const LEDGER_ENTRIES: usize = 256;

/// How many unfinished exchanges a lane may hold before one more is refused.
pub fn lane_room(is_steer: bool) -> u64 {
    LANE_EXCHANGES + if is_steer { LANE_STEERS } else { 0 }
}

/// Checks the bytes of a request, and returns them unchanged as text.
pub fn request(bytes: Vec<u8>, limit: usize) -> Result<String, Cause> {
    if bytes.is_empty() {
        return Err(Reason::RequestEmpty.into());
    }
    if bytes.len() > limit {
        let detail = format!("the request has {} bytes; the request limit is {limit}", bytes.len());
        return Err(Reason::RequestTooLarge.because(detail));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        Reason::RequestNotUtf8.because(format!("the request is not UTF-8 at byte {at}"))
    })
}

/// Checks the names and sizes of a request's files.
pub fn attachments<'a>(files: impl Iterator<Item = (&'a str, usize)>) -> Result<(), Cause> {
    let (names, sizes): (Vec<_>, Vec<_>) = files.unzip();
    let (count, bytes) = (names.len(), sizes.iter().sum::<usize>());
    if count > ATTACHMENTS || bytes > ATTACHED_BYTES {
        return Err(Reason::RequestTooLarge.because(format!(
            "{count} attachments have {bytes} bytes; the attachment limit is {ATTACHMENTS} files \
             and {ATTACHED_BYTES} bytes"
        )));
    }
    let is_plain = |name: &&str| {
        (1..=FILE_NAME_BYTES).contains(&name.len())
            && !name.contains(|c: char| c.is_control() || c == '/')
    };
    if names.iter().all(is_plain) {
        return Ok(());
    }
    Err(Reason::InvalidRequest.because(format!(
        "an attachment's name must have 1 to {FILE_NAME_BYTES} bytes, and no slash or control character"
    )))
}

pub fn annotations(annotations: &BTreeMap<String, String>) -> Result<(), Cause> {
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    if bytes > ANNOTATION_BYTES {
        let detail = format!("{bytes} bytes of annotations; their limit is {ANNOTATION_BYTES}");
        return Err(Reason::AnnotationsTooLarge.because(detail));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sizes_are_those_that_are_promised() {
        let sizes = [REQUEST_BYTES, REPLY_BYTES, ANNOTATION_BYTES, CHECKPOINT_BYTES];
        assert_eq!(sizes.map(|bytes| bytes / 1024), [4 * 1024, 32 * 1024, 64, 64]);
        assert_eq!([false, true].map(lane_room), [1_000, 1_100]);
    }

    #[test]
    fn a_request_is_taken_unchanged_or_refused() {
        for (bytes, expected) in [
            (&b"a"[..], Ok("a")),
            (b" a\r\n", Ok(" a\r\n")),
            (b"", Err(Reason::RequestEmpty)),
            (b"abcde", Err(Reason::RequestTooLarge)),
            (b"a\xff", Err(Reason::RequestNotUtf8)),
        ] {
            let text = request(bytes.to_vec(), 4);
            assert_eq!(text.as_deref().map_err(|cause| cause.reason), expected);
        }
    }

    #[test]
    fn every_key_and_value_counts_towards_the_limit_on_annotations() {
        for (bytes, fits) in [(3, true), (ANNOTATION_BYTES, true), (ANNOTATION_BYTES + 1, false)] {
            let all = [("a".into(), "b".into()), ("c".into(), "x".repeat(bytes - 3))].into();
            assert_eq!(annotations(&all).is_ok(), fits, "{bytes}");
        }
    }
}
