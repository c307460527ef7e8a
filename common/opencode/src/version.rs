//! OpenCode's versions.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, error::OLDEST_VERSION};

/// The two have different APIs. Version 2 copies the sessions of version 1 once, ids and all, and
/// from then on neither sees the other's turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Major {
    /// Also that of whatever was stored without one.
    #[default]
    #[serde(rename = "1")]
    One,
    #[serde(rename = "2")]
    Two,
}

impl Major {
    /// The binding's option that holds it.
    pub const OPTION: &str = "major_version";
    pub const ALL: [Self; 2] = [Self::One, Self::Two];

    /// Fails for a version that Relay cannot work with.
    pub fn of(version: &str) -> Result<Self, Error> {
        match numbers(version).as_slice() {
            found if *found < *numbers(OLDEST_VERSION) => {
                Err(Error::TooOld { found: version.into() })
            }
            [1, ..] => Ok(Self::One),
            [2, ..] => Ok(Self::Two),
            _ => Err(Error::TooNew { found: version.into() }),
        }
    }
}

impl fmt::Display for Major {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::One => "1",
            Self::Two => "2",
        })
    }
}

/// A version's leading numbers, which compare as versions do.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number_and_an_unreadable_one_is_too_old() {
        let major = |version| Major::of(version).ok();
        assert_eq!(["1.18.33", "1.18.100", "1.100.0-beta.1"].map(major), [Some(Major::One); 3]);
        assert_eq!(["2.0.0", "2.10.1"].map(major), [Some(Major::Two); 2]);
        assert_eq!(["1.17.18", "1.18.4", "1.9.99", "3.0.0", "local", ""].map(major), [None; 6]);
    }
}
