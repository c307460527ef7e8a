//! Warnings for misspelt settings, which would otherwise be ignored in silence.

use relay_kit::Output;
use relay_service::Settings;

/// The reference is the one list of every crate's keys, so it cannot fall behind a second one.
const REFERENCE: &str = include_str!("../../docs/settings.md");

pub fn warn(out: &Output) {
    // A file that cannot be read is the command's to report.
    let Ok(settings) = Settings::load() else { return };
    for key in settings.keys() {
        if let Some(meant) = nearest(key) {
            let problem = format!("there is no such setting; did you mean `{meant}`?");
            out.note(format_args!("warning: {}", settings.invalid(key, problem)));
        }
    }
}

/// The setting that `key` nearly is. Other programs may own `RELAY_*` variables that are far off.
fn nearest(key: &str) -> Option<&'static str> {
    let stem = key.strip_suffix("_file").unwrap_or(key);
    let distances = known().map(|name| (strsim::damerau_levenshtein(stem, name), name));
    let (distance, name) = distances.min()?;
    (1..=name.len().div_ceil(6).min(2)).contains(&distance).then_some(name)
}

/// The names in code type in the first column of the reference's tables.
pub fn known() -> impl Iterator<Item = &'static str> {
    let cells = REFERENCE.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).filter(|name| !name.starts_with('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_miss_is_taken_for_a_misspelling() {
        for (key, meant) in [
            ("ulr", Some("url")),
            ("codex-url", Some("codex_url")),
            ("tls_certs", Some("tls_cert")),
            ("carier_token_file", Some("carrier_token")),
            ("tls_key", None),
            ("token_file", None),
            ("port", None),
            ("service_host", None),
        ] {
            assert_eq!(nearest(key), meant, "{key}");
        }
    }
}
