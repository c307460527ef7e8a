//! A lane that only waits for a reply, and has been taken out of memory meanwhile.
//!
//! When the wait ends, the lane is loaded from the store and reads the conversation, just as after
//! a restart. So unloading needs no rules of its own.

use std::time::Duration;

use relay_rules::{Call, Lane, Operation};
use tokio::time::{Instant, sleep_until};

use super::Inbox;
use crate::{
    Core,
    carriers::{Read, SharedWait},
    now,
};

/// Keeps a carrier that ends each wait at once from being read without pause.
const SHORTEST: Duration = Duration::from_secs(1);

pub struct Unloaded {
    wait: SharedWait,
    earliest: Instant,
    latest: Instant,
}

impl Unloaded {
    /// Begins to wait in place of `call`, if that is a waiting read and all that the lane does.
    pub fn begin(core: &Core, lane: &Lane, call: &Call) -> Option<Self> {
        let Operation::Observe { window, hold, wait: Some(poll) } = &call.operation else {
            return None;
        };
        if !lane.only_awaits_a_reply() || !core.lanes.are_too_many() {
            return None;
        }
        let read = Read::of(lane.exchange(&call.key)?, window, *hold, Some(poll.clone()));
        let wait = core.carriers.get(&call.carrier)?.share_wait(read)?;
        let left = lane.alarm().map_or(poll.at_most, |alarm| alarm.since(now()).min(poll.at_most));
        let now = Instant::now();
        Some(Self { wait, earliest: now + SHORTEST.min(left), latest: now + left })
    }

    /// Until the conversation changes, a timer of the lane runs out, or a command comes.
    pub async fn wait(mut self, inbox: &Inbox) {
        let changed = async {
            let _ = tokio::time::timeout_at(self.latest, self.wait.ended()).await;
            sleep_until(self.earliest).await;
        };
        tokio::select! {
            () = changed => {}
            () = inbox.until_filled() => {}
        }
    }
}
