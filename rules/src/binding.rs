//! The stored permission to use a target.

use std::collections::BTreeMap;

use crate::{Boundary, Cause, Mode, Observation, Reason, Target, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    pub name: String,
    pub target: Target,
    pub grants: Grants,
    pub readiness: Readiness,
    /// The path, on the carrier's machine, of a file of variables for the commands of its turns.
    pub env_file: Option<String>,
    pub options: HostOptions,
    pub label: Label,
}

/// Choices that only the binding's carrier understands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostOptions {
    /// By whoever made the binding.
    pub given: BTreeMap<String, String>,
    /// By the host, when the binding was made.
    pub pinned: BTreeMap<String, String>,
}

impl HostOptions {
    /// What the carrier is told. Where both have a key, the given value holds.
    pub fn merged(&self) -> BTreeMap<String, String> {
        self.pinned.clone().into_iter().chain(self.given.clone()).collect()
    }
}

/// What a person knows a conversation by. It identifies nothing, and is never logged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub title: String,
    pub folder: String,
}

/// An empty list of carriers allows all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Grants {
    pub read: Vec<String>,
    /// `None` allows no sending at all.
    pub send: Option<Vec<String>>,
}

/// Why a target was taken to be ready.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Readiness {
    pub mode: Mode,
    /// The caller vouched for the mode, so a carrier need not be able to tell it.
    pub mode_stated: bool,
    pub stated: String,
    pub observed: String,
    pub carrier: String,
    pub at: Time,
    /// Where the conversation ended then. After a restore, no message before it can be ours.
    pub end: Option<Boundary>,
}

impl Readiness {
    /// Judges the observation that was made in order to bind.
    pub fn judge(
        expected: Option<Mode>,
        stated: String,
        carrier: String,
        observation: &Observation,
        at: Time,
    ) -> Result<Self, Cause> {
        let mode = expected.or(observation.mode).ok_or(Reason::ModeUnclear)?;
        let (observed, end) = (observation.mode_evidence.clone(), observation.end());
        let readiness =
            Self { mode, mode_stated: expected.is_some(), stated, observed, carrier, at, end };
        readiness.check(&readiness.carrier, observation)?;
        Ok(readiness)
    }

    /// A carrier that never could tell the mode says nothing against it.
    pub(crate) fn check(&self, carrier: &str, observation: &Observation) -> Result<(), Cause> {
        match observation.mode {
            Some(mode) if mode != self.mode => {
                let detail = format!("the conversation is in {mode:?} mode, not {:?}", self.mode);
                Err(Reason::ModeChanged.because(detail.to_lowercase()))
            }
            None if !self.mode_stated && carrier == self.carrier => Err(Reason::ModeUnclear.into()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Mode::*, *};

    #[test]
    fn a_given_option_holds_over_a_pinned_one() {
        let map = |pairs: &[(&str, &str)]| {
            BTreeMap::from_iter(pairs.iter().map(|(key, value)| ((*key).into(), (*value).into())))
        };
        let (given, pinned) = (map(&[("a", "given")]), map(&[("a", "pinned"), ("b", "pinned")]));
        assert_eq!(HostOptions { given, pinned }.merged(), map(&[("a", "given"), ("b", "pinned")]));
    }

    #[test]
    fn binding_needs_a_mode_that_is_seen_or_stated_and_not_contradicted() {
        for (stated, seen, expected) in [
            (None, Some(Work), Ok((Work, false))),
            (Some(Work), None, Ok((Work, true))),
            (Some(Work), Some(Work), Ok((Work, true))),
            (Some(Work), Some(Chat), Err(Reason::ModeChanged)),
            (None, None, Err(Reason::ModeUnclear)),
        ] {
            let observation = Observation { mode: seen, ..Observation::default() };
            let judged = Readiness::judge(stated, String::new(), "a".into(), &observation, Time(0));
            let judged = judged.map(|it| (it.mode, it.mode_stated)).map_err(|cause| cause.reason);
            assert_eq!(judged, expected, "{stated:?} {seen:?}");
        }
    }
}
