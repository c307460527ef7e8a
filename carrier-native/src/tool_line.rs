//! One line on a tool call, for live text.

/// The arguments that say most of a call, in the spellings of every host.
const TELLING: [&str; 8] =
    ["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"];

/// `argument` gives the call's argument of that name, if it is text.
pub fn of<'a>(tool: &str, argument: impl Fn(&'static str) -> Option<&'a str>) -> String {
    format!("{tool} {}", TELLING.into_iter().find_map(argument).unwrap_or_default())
}
