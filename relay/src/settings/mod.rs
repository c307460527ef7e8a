//! Every setting that some part of this program reads, and warnings for those that nearly are one.

#[cfg(test)]
mod page;

use relay_kit::Output;
use relay_service::{
    Settings,
    settings::{Group, Setting},
};

use crate::{carriers::CarrierList, hosts};

/// A listener is given its key at run time, so no struct declares the addresses.
const COORDINATOR_ADDRESS: &[Setting] = &[Setting {
    key: "listen",
    default: "",
    meaning: "Where the API listens. Unset, it is `127.0.0.1:7440`, but `relay up` takes the \
              home's last port first, and any free one if need be. The flag is `--listen`.",
}];

const CARRIER_ADDRESSES: &[Setting] = &[
    Setting {
        key: "native_listen",
        default: "",
        meaning: "Where `relay serve carrier-native` listens. Unset, it is `127.0.0.1:7441`. The \
                  flag is `--listen`.",
    },
    Setting {
        key: "host_listen",
        default: "",
        meaning: "Where the `host` carrier listens, which `relay serve carrier-native` also runs. \
                  Unset, it is port 7443 at the IP address of `native_listen`.",
    },
    Setting {
        key: "browser_listen",
        default: "",
        meaning: "Where `relay serve carrier-browser` listens. Unset, it is `127.0.0.1:7442`. The \
                  flag is `--listen`.",
    },
];

/// The part of Relay that reads a setting.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Clients,
    EveryService,
    Coordinator,
    Carriers,
    Hosts,
}

fn declared() -> impl Iterator<Item = (Reader, &'static [Setting])> {
    use Reader::*;
    let of_hosts = hosts::all().into_iter().map(|host| (Hosts, host.settings));
    [
        (Clients, relay_service::CallerSettings::DECLARED),
        (Clients, relay_service::Trust::DECLARED),
        (Clients, relay_mcp::McpSettings::DECLARED),
        (Clients, relay_kit::RedactSettings::DECLARED),
        (Clients, relay_console::ConsoleSettings::DECLARED),
        (Clients, relay_packs::ModelSettings::DECLARED),
        (EveryService, relay_service::ListenerSettings::DECLARED),
        (EveryService, relay_service::CarrierToken::DECLARED),
        (EveryService, relay_service::LogSettings::DECLARED),
        (Coordinator, COORDINATOR_ADDRESS),
        (Coordinator, CarrierList::DECLARED),
        (Coordinator, relay_coordinator::CoordinatorSettings::DECLARED),
        (Coordinator, relay_storage::location::DatabaseSettings::DECLARED),
        (Carriers, CARRIER_ADDRESSES),
        (Carriers, relay_carrier::CarrierSettings::DECLARED),
        (Carriers, relay_carrier_native::agent::AgentSettings::DECLARED),
        (Hosts, relay_carrier_native::PrivateSettings::DECLARED),
    ]
    .into_iter()
    .chain(of_hosts)
}

pub fn known() -> Vec<&'static str> {
    declared().flat_map(|(_, group)| group).map(|setting| setting.key).collect()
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
fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let distances = known.iter().map(|name| (strsim::damerau_levenshtein(key, name), *name));
    let (distance, name) = distances.min()?;
    (1..=name.len().div_ceil(6).min(2)).contains(&distance).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::carriers::BuiltIn;

    #[test]
    fn each_built_in_carriers_address_is_declared_with_its_port() {
        for carrier in BuiltIn::ALL {
            let declared = CARRIER_ADDRESSES.iter().find(|it| it.key == carrier.listen_key());
            assert!(declared.unwrap().meaning.contains(&carrier.port().to_string()));
        }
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
