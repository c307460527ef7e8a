//! Every host, from the carriers that this program holds.

use relay_carrier_native::HOSTS;
use relay_kit::HostInfo;

pub fn all() -> Vec<&'static HostInfo> {
    HOSTS.iter().map(|host| host.info()).chain([&relay_carrier_browser::HOST]).collect()
}
