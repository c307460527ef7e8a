//! The limit on open files, of which every connection takes one. macOS begins with 256.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS may refuse more than 10,240, even where it reports no maximum.
const WANTED: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };

pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let allowed = maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
    if current.is_some_and(|current| current < allowed) {
        // A refusal leaves the old limit, under which all but a heavy load works.
        setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), maximum }).ok();
    }
}
