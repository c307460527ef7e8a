//! Whether the home's disk has room.

use std::{
    io::{self, Write},
    path::Path,
};

use relay_kit::Check;

/// Less than this, and the next long reply may not fit.
const NEARLY_FULL: u64 = 4 << 20;
const PROBE_BYTES: usize = 64 << 10;
const FIX: &str = "Free some space, as with `relay prune --older-than 30d`, which works on a full \
                   disk. Open exchanges then go on by themselves.";

/// A missing home is left to the coordinator's check, which says why it was not made.
pub(super) fn check(home: &Path) -> Option<Check> {
    let free = relay_base::free_bytes(home).ok()?;
    let room = format!("{:.1} MiB free for {}", free as f64 / f64::from(1 << 20), home.display());
    Some(match probe(home) {
        _ if free < NEARLY_FULL => Check::failed("disk", format!("the disk is full: {room}"), FIX),
        Ok(()) => Check::ok("disk", room),
        Err(cause) => {
            let fix =
                "Check this user's quota, and that the disk is not read-only or out of inodes.";
            Check::failed("disk", format!("{room}, but a write fails: {cause}"), fix)
        }
    })
}

/// The free space does not show a quota, or a file system that has become read-only.
fn probe(home: &Path) -> io::Result<()> {
    let mut file = tempfile::tempfile_in(home)?;
    file.write_all(&vec![1; PROBE_BYTES])?;
    file.sync_data()
}
