//! Where programs are, this one included.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf, absolute},
    sync::OnceLock,
};

/// The path by which to run this program again, or whichever version has replaced it since.
///
/// The first call settles it, so `main` makes one. The system's own answer will not do later: it
/// names the file that was loaded, which an upgrade deletes.
pub fn own() -> &'static Path {
    static OWN: OnceLock<PathBuf> = OnceLock::new();
    OWN.get_or_init(|| {
        let loaded = env::current_exe().and_then(|path| path.canonicalize()).unwrap_or_default();
        // Package managers upgrade by pointing a link elsewhere, so the link is the better path.
        let called = env::args_os().next().unwrap_or_default();
        let called = find(Path::new(&called), &env::var_os("PATH").unwrap_or_default());
        called.filter(|path| path.canonicalize().is_ok_and(|it| it == loaded)).unwrap_or(loaded)
    })
}

/// The absolute path of what a shell with this `PATH` would run for `program`.
pub fn find(program: &Path, path: &OsStr) -> Option<PathBuf> {
    absolute(which::which_in(program, Some(path), env::current_dir().unwrap_or_default()).ok()?)
        .ok()
}
