//! Every setting that some part of this program reads, and warnings for those that nearly are one.

use relay_kit::Output;
use relay_service::{Settings, settings::Group};

use crate::{
    carriers::{BuiltIn, CarrierList},
    hosts,
};

pub fn known() -> Vec<String> {
    let groups = [
        CarrierList::keys,
        relay_carrier::CarrierSettings::keys,
        relay_carrier_native::PrivateSettings::keys,
        relay_carrier_native::agent::AgentSettings::keys,
        relay_console::ConsoleSettings::keys,
        relay_coordinator::CoordinatorSettings::keys,
        relay_kit::RedactSettings::keys,
        relay_mcp::McpSettings::keys,
        relay_packs::ModelSettings::keys,
        relay_service::CallerSettings::keys,
        relay_service::CarrierToken::keys,
        relay_service::ListenerSettings::keys,
        relay_service::LogSettings::keys,
        relay_service::Trust::keys,
        relay_storage::location::DatabaseSettings::keys,
    ];
    let groups = groups.into_iter().chain(hosts::all().into_iter().map(|host| host.settings));
    let addresses = BuiltIn::ALL.map(BuiltIn::listen_key).into_iter().chain(["listen".into()]);
    groups.flat_map(|keys| keys()).chain(addresses).collect()
}

pub fn warn_of_misspellings(out: &Output) {
    // A file that cannot be read is the command's to report.
    let Ok(settings) = Settings::load() else { return };
    let known = known();
    for key in settings.keys() {
        if let Some(meant) = nearest(&key, &known) {
            let problem = format!("there is no such setting; did you mean `{meant}`?");
            out.note(format_args!("warning: {}", settings.invalid(&key, problem)));
        }
    }
}

/// The setting that `key` nearly is. Other programs may own `RELAY_*` variables that are far off.
fn nearest<'a>(key: &str, known: &'a [String]) -> Option<&'a str> {
    let distances = known.iter().map(|name| (strsim::damerau_levenshtein(key, name), name));
    let (distance, name) = distances.min()?;
    (1..=name.len().div_ceil(6).min(2)).contains(&distance).then_some(name)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_lists_exactly_the_settings_that_are_read() {
        let manual = include_str!("../../docs/settings.md");
        let cells = manual.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
        let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
        let listed: BTreeSet<_> = names.filter(|name| !name.starts_with('-')).collect();
        let known = known();
        let (files, plain): (BTreeSet<_>, _) =
            known.iter().map(String::as_str).partition(|key| key.ends_with("_file"));
        assert_eq!(listed, plain);
        assert!(files.iter().all(|key| manual.contains(&format!("`{key}`"))), "{files:?}");
    }

    #[test]
    fn only_a_near_miss_is_taken_for_a_misspelling() {
        for (key, meant) in [
            ("ulr", Some("url")),
            ("codex-url", Some("codex_url")),
            ("tls_certs", Some("tls_cert")),
            ("carier_token_file", Some("carrier_token_file")),
            ("tls_key", None),
            ("token_file", None),
            ("port", None),
            ("service_host", None),
        ] {
            assert_eq!(nearest(key, &known()), meant, "{key}");
        }
    }
}
