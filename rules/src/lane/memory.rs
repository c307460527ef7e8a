//! What a lane must remember of exchanges that have left it.

use super::gap::Gap;
use crate::{Binding, Boundary, LedgerEntry, Time, ledger::Ledger};

const REPLY_TIMES: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// No attempt begins before this, as one that was given up on may still land.
    pub quiet_until: Time,
    /// The ledger's entries for exchanges that have ended.
    pub past: Vec<LedgerEntry>,
    /// How long the newest replies took.
    pub reply_millis: Vec<u64>,
    pub gap: Option<Gap>,
}

impl Memory {
    pub(super) fn has_gap_of(&self, restored: Time) -> bool {
        self.gap.as_ref().is_some_and(|gap| gap.restored == restored)
    }

    /// Fixes where the gap of a restore begins: at the last thing that the backup knew of.
    pub(super) fn open_gap(&mut self, restored: Time, ledger: &Ledger, of: &Binding) {
        // A binding that is newer than the restore may be the second of its conversation.
        let bound_at = of.readiness.end.clone().filter(|_| of.readiness.at < restored);
        let gap = self.gap.get_or_insert_default();
        (gap.restored, gap.next_order) = (restored, ledger.next_order());
        gap.unread_from.get_or_insert(ledger.last_sent().or(bound_at).unwrap_or(Boundary::Start));
    }

    pub(super) fn add_reply_time(&mut self, millis: u64) {
        if self.reply_millis.len() == REPLY_TIMES {
            self.reply_millis.remove(0);
        }
        self.reply_millis.push(millis);
    }
}
