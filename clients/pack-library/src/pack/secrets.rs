//! Finds likely credentials in what a pack would send.

use relay_redact::Redactor;
use serde::Serialize;

use super::Pack;
use crate::Result;
use crate::error::ensure;

/// Where a likely credential stands and what kind it is, but never its value.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Secret {
    /// As in "quote 2".
    pub place: String,
    pub rule: &'static str,
}

impl std::fmt::Display for Secret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} ({})", self.place, self.rule.replace('_', " "))
    }
}

impl Pack {
    pub fn secrets(&self) -> Vec<Secret> {
        let quotes = self.excerpts.iter().flat_map(|excerpt| {
            let source = excerpt.source_uri.iter().chain(&excerpt.source_thread_id);
            let texts = [&excerpt.exact_text].into_iter().chain(source);
            texts.map(|text| (format!("quote {}", excerpt.selection_order), text))
        });
        let background = (1..).zip(&self.memory).filter(|(_, memory)| memory.included);
        let texts = quotes
            .chain(background.map(|(at, memory)| (format!("background {at}"), &memory.text)))
            .chain([("the question".to_owned(), &self.question)]);
        let (redactor, mut secrets) = (Redactor::default(), Vec::new());
        for (place, text) in texts {
            for finding in redactor.find(text).iter().filter(|finding| finding.is_secret()) {
                let secret = Secret { place: place.clone(), rule: finding.rule };
                if !secrets.contains(&secret) {
                    secrets.push(secret);
                }
            }
        }
        secrets
    }

    /// Call this before a pack leaves, unless the user has allowed secrets.
    pub fn refuse_secrets(&self) -> Result<()> {
        let found: Vec<_> = self.secrets().iter().map(Secret::to_string).collect();
        let places = found.join(", ");
        ensure!(found.is_empty(), LikelySecret, "nothing was sent: likely secret in {places}");
        Ok(())
    }
}
