//! Who may do what.

use std::collections::BTreeMap;

use crate::{Cause, Digest, Reason, Time};

/// Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Right {
    Read,
    Send,
    Admin,
}

/// The holder of a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub name: String,
    /// The secret is 256 random bits, so a plain digest of it cannot be searched.
    pub secret: Digest,
    /// By binding name, or [`Caller::EVERY_BINDING`].
    pub rights: BTreeMap<String, Right>,
    pub created: Time,
}

impl Caller {
    pub const EVERY_BINDING: &str = "*";
    /// The holder of the token that is made on first start.
    pub const LOCAL: &str = "local";

    pub fn may(&self, right: Right, binding: &str) -> bool {
        [binding, Self::EVERY_BINDING].iter().any(|name| self.rights.get(*name) >= Some(&right))
    }

    pub fn require(&self, right: Right, binding: &str) -> Result<(), Cause> {
        if self.may(right, binding) {
            return Ok(());
        }
        let right = format!("{right:?}").to_lowercase();
        let detail = format!("caller {} lacks the {right} right on {binding:.200}", self.name);
        Err(Reason::PermissionDenied.because(detail))
    }
}

#[cfg(test)]
mod tests {
    use super::{Right::*, *};

    #[test]
    fn a_right_covers_the_lesser_ones_on_its_own_binding_only() {
        for (on, held, wanted, allowed) in [
            ("a", Send, Read, true),
            ("a", Send, Send, true),
            ("a", Send, Admin, false),
            ("a", Read, Send, false),
            ("b", Admin, Read, false),
            (Caller::EVERY_BINDING, Send, Send, true),
            (Caller::EVERY_BINDING, Read, Send, false),
        ] {
            let (secret, rights) = (Digest::of(""), [(on.into(), held)].into());
            let caller = Caller { name: "ann".into(), secret, rights, created: Time(0) };
            let refusal = caller.require(wanted, "a").err().map(|cause| cause.reason);
            let expected = (!allowed).then_some(Reason::PermissionDenied);
            assert_eq!(refusal, expected, "{wanted:?} with {held:?} on {on}");
        }
    }
}
