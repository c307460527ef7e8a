//! Storing one step of a lane: the commit with its receipts, then the files, then waking waiters.

use std::{iter::zip, sync::Arc};

use relay_rules::{Digest, Exchange, Finished};
use relay_storage::{Commit, Part};

use super::perform;
use crate::{Core, StoreError, cluster::Hint, follow::Stored};

impl Core {
    /// `commit` holds the step's unfinished exchanges.
    pub(super) async fn store_step(
        &self,
        mut commit: Commit,
        mut finished: Vec<Finished>,
    ) -> Result<(), StoreError> {
        let changed = commit.exchanges.clone();

        let mut texts = Vec::new();
        for Finished { exchange, reply, .. } in &mut finished {
            let (sequence, own) = (exchange.sequence, self.add_receipt(exchange, reply.take()));
            commit.texts.extend(own.iter().map(|(part, it)| (sequence, *part, it.clone())));
            commit.exchanges.push(exchange.clone());
            texts.push(own);
            self.evidence.begin_finishing(exchange.key());
        }

        let committed = self.store.commit(commit).await;
        for exchange in changed {
            self.announce(Stored { exchange, reply: None }, committed.is_ok());
        }
        for (Finished { exchange, unnoticed_since, .. }, texts) in zip(finished, texts) {
            let reply = texts.iter().find(|(part, _)| *part == Part::Reply).map(|it| it.1.clone());
            if committed.is_ok() {
                self.report(&exchange);
                // The store has let go of them, so only the reply, which waiters get too, is copied.
                let bytes =
                    |(part, text)| (part, Arc::<String>::unwrap_or_clone(text).into_bytes());
                let parts = texts.into_iter().map(bytes);
                self.evidence.write_or_retry(exchange.clone(), parts.collect()).await;
                unnoticed_since.inspect(|since| self.metrics.noticed(*since));
            } else {
                // It may have taken effect all the same, and then its files are owed.
                self.evidence.write_later(exchange.key().clone());
            }
            self.evidence.end_finishing(exchange.key());
            self.announce(Stored { exchange, reply }, committed.is_ok());
        }
        committed
    }

    /// Returns the texts that the exchange ends with.
    fn add_receipt(
        &self,
        exchange: &mut Exchange,
        reply: Option<String>,
    ) -> Vec<(Part, Arc<String>)> {
        let remedy = exchange.remedy(|| self.carriers.how_to_open(exchange.target()));
        let receipt =
            relay_storage::receipt(exchange, reply.as_deref(), &remedy, &self.evidence.files);
        exchange.receipt = Some(Digest::of(&receipt));
        let reply = reply.map(|reply| (Part::Reply, Arc::new(reply)));
        reply.into_iter().chain([(Part::Receipt, Arc::new(receipt))]).collect()
    }

    /// After a failed commit, only a read can tell what is stored.
    fn announce(&self, stored: Stored, committed: bool) {
        let key = stored.exchange.key().clone();
        self.conversations.post(stored.exchange.target());
        match committed {
            true => self.notifier.show(&key, Arc::new(stored)),
            false => self.notifier.post(&key),
        }
        self.hint(|| Hint::Exchange(key.clone()));
    }

    /// Counts and logs an exchange that has become final or uncertain.
    pub(super) fn report(&self, exchange: &Exchange) {
        self.metrics.reached(exchange);
        let (state, delivery): (&str, &str) = (exchange.state().into(), exchange.delivery().into());
        let reason = exchange.standing.reason.code();
        perform::span(exchange, "exchange.outcome", None).in_scope(|| {
            tracing::info!(state, delivery, reason, "an exchange settled");
        });
    }
}
