//! Which exchange of a lane goes next, and which one the rest wait for.

use crate::{Digest, Exchange, Key, State};

/// The exchange that the rest of a lane waits for, as `relay lock` shows it.
#[derive(Clone, Debug)]
pub struct Lock {
    pub exchange: Exchange,
    pub waiting: usize,
    /// Names this very lock, and changes when its exchange moves on.
    pub token: String,
}

impl Lock {
    /// The lock of a lane with these unfinished exchanges, oldest first.
    pub fn among<'a>(exchanges: impl Iterator<Item = &'a Exchange> + Clone) -> Option<Self> {
        let in_line = exchanges.filter(|exchange| !exchange.lapsed);
        let exchange = (in_line.clone().find(|it| it.state() == State::Uncertain))
            .or_else(|| in_line.clone().find(|it| it.current().is_some()))
            .or_else(|| in_line.clone().next())?;
        let Key { caller, id } = exchange.key();
        let progress = (exchange.sequence, exchange.attempts.len(), exchange.state());
        let progress = format!("{progress:?} {:?}", exchange.delivery());
        let token = Digest::of_parts(&[caller, id, &progress]).short();
        Some(Self { exchange: exchange.clone(), waiting: in_line.count() - 1, token })
    }
}

/// The id of the uncertain exchange that keeps the rest waiting.
pub(super) fn blocker<'a>(mut exchanges: impl Iterator<Item = &'a Exchange>) -> Option<String> {
    let uncertain = exchanges.find(|it| !it.lapsed && it.state() == State::Uncertain);
    uncertain.map(|exchange| exchange.key().id.clone())
}

/// The first message and the first steer lead. A lapsed steer neither waits nor is waited for.
pub(super) fn leads<'a>(
    exchange: &Exchange,
    mut earlier: impl Iterator<Item = &'a Exchange>,
) -> bool {
    exchange.lapsed || !earlier.any(|it| !it.lapsed && it.is_steer() == exchange.is_steer())
}
