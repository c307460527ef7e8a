//! Checking the options that a person gives a binding against those that its carriers declare.

use std::collections::{BTreeMap, BTreeSet};

use relay_rules::Target;

use super::Carriers;
use crate::{
    lock,
    refusal::{Result, invalid},
};

impl Carriers {
    pub async fn check_options(
        &self,
        target: &Target,
        options: &BTreeMap<String, String>,
    ) -> Result<()> {
        if self.routes_after_asking(target).await.is_empty() {
            return Err(self.unserved(target).into());
        }
        let (kind, declared) = (target.kind(), self.declared_options(target));
        for (key, value) in options {
            let problem = match declared.get(key) {
                Some(values) if values.contains(value) => continue,
                Some(values) => {
                    format!("option {key} cannot be `{value:.200}`; it takes: {}", list(values))
                }
                None if declared.is_empty() => format!("{kind}: targets take no options"),
                None => {
                    let keys = list(declared.keys());
                    format!("{kind}: targets have no option `{key:.200}`; they have: {keys}")
                }
            };
            return Err(invalid(problem));
        }
        Ok(())
    }

    /// Each key with the values that it may have.
    fn declared_options(&self, target: &Target) -> BTreeMap<String, BTreeSet<String>> {
        let mut declared = BTreeMap::<_, BTreeSet<_>>::new();
        for carrier in self.by_name.values() {
            let known = lock(&carrier.known);
            let routes = known.routes.iter().flatten().filter(|it| it.target_kind == target.kind());
            for option in routes.flat_map(|route| &route.options) {
                declared.entry(option.key.clone()).or_default().extend(option.values.clone());
            }
        }
        declared
    }
}

fn list<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    words.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}
