//! The versions of a host that Relay is tested with, and what to say of any other.

use relay_opencode::numbers;

/// The oldest and the newest version of a host that the tests run.
pub struct Tested {
    pub host: &'static str,
    pub oldest: &'static str,
    pub newest: &'static str,
}

impl Tested {
    /// What a person should know of `version`; empty if it is within the tested range.
    pub fn warning(&self, version: &str) -> String {
        let Self { host, oldest, newest } = self;
        if numbers(version) > numbers(newest) {
            format!("{host} {version:.40} is newer than any that Relay is tested with ({newest})")
        } else if numbers(version) < numbers(oldest) {
            format!("{host} {version:.40} is not among the tested versions ({oldest} to {newest})")
        } else {
            String::new()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_outside_the_tested_range_draws_a_warning() {
        let tested = Tested { host: "Host", oldest: "1.9.0", newest: "1.10.2" };
        assert_eq!(["1.9.0", "1.10.2"].map(|version| tested.warning(version)), ["", ""]);
        assert!(tested.warning("1.10.10").contains("newer than any"));
        assert!(tested.warning("1.8.99").contains("not among"));
        assert!(tested.warning("local").contains("not among"));
    }
}
