//! All that is known of the ChatGPT site: its page script, its selectors, and how its turns read.

pub(crate) mod page;
pub(crate) mod selectors;
pub(crate) mod transcript;

use relay_kit::HostInfo;
use relay_service::settings::Group;

use crate::config::BrowserSettings;

pub const HOST: HostInfo = HostInfo {
    kind: relay_chatgpt::KIND,
    id: "<uuid>",
    where_to_find: "the end of the conversation's address, or paste the whole URL",
    settings: BrowserSettings::DECLARED,
    secrets: &[],
    foreign_variables: None,
    own_id_variable: None,
    own_id_keys: &[],
    own_id_lookup: None,
    own_id_now: None,
};
