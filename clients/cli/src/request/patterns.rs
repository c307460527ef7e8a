//! The files that the patterns of `--file` name.

use std::{
    collections::HashSet,
    io,
    path::{Component, Path, PathBuf},
};

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;
use relay_kit::{Failure, Outcome, Reason};

/// A folder such as `/` or a home is refused quickly, instead of being read for minutes.
const MOST_FILES: usize = 100_000;

pub(super) struct Found {
    pub path: PathBuf,
    pub how: How,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum How {
    /// A pattern is its very path.
    Named,
    /// A folder or a glob led to it.
    Met,
    /// Likewise, but it is a link, a pipe or a device. A link could lead to any file of the user's.
    MetIrregular,
}

/// Whether `pattern` stands for one file. A path that exists is never read as a glob.
pub(super) fn is_one_file(pattern: &Path) -> bool {
    match pattern.metadata() {
        Ok(found) => !found.is_dir(),
        Err(_) => !is_glob(pattern) && excluded(pattern).is_none(),
    }
}

/// Each file once, in the order of the patterns, and by path within one pattern.
pub(super) fn expand(patterns: &[PathBuf]) -> Outcome<Vec<Found>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    let is_named = |path: &Path| patterns.iter().any(|it| plain(it) == path);
    for pattern in patterns.iter().filter(|it| excluded(it).is_none()) {
        for Found { path, how } in matching(pattern)? {
            if seen.insert(path.clone()) {
                files.push(Found { how: if is_named(&path) { How::Named } else { how }, path });
            }
        }
    }
    let exclusions = patterns.iter().filter_map(|it| Some((it, excluded(it)?)));
    let mut left_out = HashSet::new();
    for (pattern, excluded) in exclusions {
        let covers = exclusion(excluded)?;
        let covered: Vec<_> = files.iter().filter(|it| covers(&it.path)).collect();
        if covered.is_empty() {
            // A mistyped exclusion would send the very files that it was meant to keep back.
            return Err(no_match(pattern, "none of the files that the other patterns give"));
        }
        left_out.extend(covered.into_iter().map(|it| it.path.clone()));
    }
    files.retain(|file| !left_out.contains(&file.path));
    Ok(files)
}

fn excluded(pattern: &Path) -> Option<&str> {
    pattern.to_str()?.strip_prefix('!').filter(|_| !pattern.exists())
}

/// As in `.gitignore`, a pattern without a slash is a name at any depth, and a folder takes all
/// that is in it.
fn exclusion(pattern: &str) -> Outcome<impl Fn(&Path) -> bool + use<>> {
    let is_name = !pattern.trim_end_matches('/').contains('/');
    let glob = glob(&plain(pattern.as_ref()))?;
    Ok(move |path: &Path| match is_name {
        true => path.iter().any(|name| glob.is_match(name)),
        false => path.ancestors().any(|part| glob.is_match(part)),
    })
}

fn matching(pattern: &Path) -> Outcome<Vec<Found>> {
    let path = plain(pattern);
    if is_one_file(pattern) {
        return Ok(vec![Found { path, how: How::Named }]);
    }
    let files = if pattern.is_dir() {
        walk(&path, None, |_| true)?
    } else {
        let folder: PathBuf = path.iter().take_while(|name| !is_glob(name.as_ref())).collect();
        let glob = glob(&path)?;
        let is_deep = path.to_string_lossy().contains("**");
        let depth = (!is_deep).then(|| path.iter().count() - folder.iter().count());
        walk(&folder, depth, |path| glob.is_match(path))?
    };
    if files.is_empty() {
        return Err(no_match(pattern, "no file, or only files that a .gitignore lists"));
    }
    Ok(files)
}

/// The files under `folder` that Git would not ignore, whether or not it is in a repository.
fn walk(folder: &Path, depth: Option<usize>, keep: impl Fn(&Path) -> bool) -> Outcome<Vec<Found>> {
    let root = Path::new(".").join(folder);
    if !root.is_dir() {
        return Ok(Vec::new());
    }
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).ignore(false).require_git(false).max_depth(depth);
    walk.filter_entry(|entry| entry.file_name() != ".git");
    let mut files = Vec::new();
    for entry in walk.build() {
        let entry = entry.map_err(|cause| Failure::unreadable(folder, &io::Error::other(cause)))?;
        let (kind, path) = (entry.file_type(), plain(entry.path()));
        if kind.is_some_and(|it| it.is_dir()) || entry.depth() == 0 || !keep(&path) {
            continue;
        }
        let how = if kind.is_some_and(|it| it.is_file()) { How::Met } else { How::MetIrregular };
        files.push(Found { path, how });
        if files.len() > MOST_FILES {
            let detail = format!("a --file pattern is over the limit of {MOST_FILES} files");
            return Err(Failure::new(Reason::RequestTooLarge, detail, "Name a smaller folder."));
        }
    }
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

/// Without `./` and doubled slashes, so that a file has one name however it was reached.
fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

fn is_glob(pattern: &Path) -> bool {
    pattern.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[{".contains(byte))
}

fn glob(pattern: &Path) -> Outcome<GlobMatcher> {
    let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
    let invalid = |cause| Failure::usage(format!("{cause}"), "Correct that pattern of --file.");
    Ok(glob.map_err(invalid)?.compile_matcher())
}

fn no_match(pattern: &Path, what: &str) -> Failure {
    let detail = format!("--file {} matches {what}", pattern.display());
    Failure::new(Reason::NoFileMatched, detail, "Correct the pattern, or leave it out.")
}
