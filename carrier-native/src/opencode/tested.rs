//! The versions that the tests run.

use relay_opencode::numbers;

use crate::Tested;

const VERSION_1: Tested = Tested { host: "OpenCode", oldest: "1.18.33", newest: "1.19.5" };
const VERSION_2: Tested = Tested { host: "OpenCode", oldest: "2.2.5", newest: "2.2.5" };
pub const BOTH: Tested = Tested { newest: VERSION_2.newest, ..VERSION_1 };

/// What a person should know of `version`; empty if it is a tested one.
pub fn warning(version: &str) -> String {
    let tested = if numbers(version) < vec![2] { VERSION_1 } else { VERSION_2 };
    tested.warning(version)
}
