//! Putting a file's text into a request.

use std::path::Path;

/// Adds a file, or with no path piped input, after a blank line. The fence is longer than any run
/// of backticks in the text, so the text cannot close it.
pub fn append(request: &mut String, path: Option<&Path>, text: &str) {
    if !request.is_empty() {
        *request += if request.ends_with('\n') { "\n" } else { "\n\n" };
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let extension = path.and_then(|path| path.extension()?.to_str());
    let language = extension.filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric()));
    let heading = path.map_or("Piped input:".into(), |it| format!("File: {}", name(it)));
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    request.extend([&heading, "\n", &fence, language.unwrap_or(""), "\n", text, end, &fence]);
}

/// A name with a line break or the like is quoted, or it could pass for more of the request.
pub fn name(path: &Path) -> String {
    let is_odd = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    path.to_str().filter(|it| !it.contains(is_odd)).map_or_else(|| format!("{path:?}"), Into::into)
}
