//! Reading the files that are to be attached to a request.

use std::{fs::File, io, path::Path};

use relay_sdk::v1::AttachedFile;

use crate::{Failure, Outcome, Reason, secrets};

/// The coordinator's limits.
pub const MOST_FILES: usize = 10;
pub const MOST_BYTES: u64 = 20 << 20;

/// Reads each path from the file that `open` gives for it.
pub fn read(
    paths: &[impl AsRef<Path>],
    open: impl Fn(&Path) -> Outcome<File>,
) -> Outcome<Vec<AttachedFile>> {
    let too_large = |what: &str| {
        let limit = format!("{MOST_FILES} files and {} MiB", MOST_BYTES >> 20);
        let detail = format!("{what} is over the attachment limit of {limit}");
        Failure::new(Reason::RequestTooLarge, detail, "Attach fewer or smaller files.")
    };
    if paths.len() > MOST_FILES {
        return Err(too_large("the request"));
    }
    let (mut files, mut room) = (Vec::new(), MOST_BYTES);
    for path in paths.iter().map(AsRef::as_ref) {
        let content = relay_base::read_at_most(open(path)?, room)
            .map_err(|cause: io::Error| Failure::unreadable(path, &cause))?
            .ok_or_else(|| too_large(&format!("with {}, the request", path.display())))?;
        room -= content.len() as u64;
        let name =
            path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "_");
        files.push(AttachedFile { name, content });
    }
    Ok(files)
}

/// The likely credentials in those of the files that are text.
pub fn secrets(files: &[AttachedFile]) -> Vec<String> {
    let text = |file: &AttachedFile| {
        let AttachedFile { name, content } = file;
        // A log is text even with a stray NUL, or in an old encoding. Images have both faults.
        let is_text = str::from_utf8(content).is_ok() || !content.contains(&0);
        let lossy = || is_text.then(|| String::from_utf8_lossy(content).into_owned());
        Some((name.clone(), relay_base::text::decode(content).ok().or_else(lossy)?))
    };
    secrets::places(files.iter().filter_map(text))
}
