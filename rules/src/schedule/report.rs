//! What the worker said after a checkpoint, and when to stop waiting for more of it.

use std::time::Duration;

use super::{Checkpoint, LONGEST_RETRY_GAP, Line, Schedule};
use crate::{Activity, Observation, Reason, Role, Time, limits, pace};

const LONGEST_REPORT_GAP: Duration = Duration::from_secs(30);
/// How long a report is kept open for a host that cannot be reached.
const LONGEST_OUTAGE: Duration = Duration::from_secs(86_400);

impl Schedule {
    /// Takes a read of what follows the message `after`, or the reason why there is none.
    pub fn reported(&mut self, after: &str, seen: Result<&Observation, Reason>, now: Time) {
        let overdue = self.settings.interval_max.max(LONGEST_RETRY_GAP);
        let is_it = |it: &&mut Checkpoint| !it.pruned && it.message_id.as_deref() == Some(after);
        let Some(checkpoint) = self.checkpoints.iter_mut().find(is_it) else { return };
        // A report that will never be whole must not keep later ones waiting.
        let patience = match seen {
            Ok(seen) if seen.boundary_seen && !seen.cut_off => {
                (checkpoint.report, checkpoint.report_complete) = report(seen);
                if seen.activity == Activity::Unknown { overdue } else { Duration::MAX }
            }
            Ok(_) | Err(Reason::BoundaryNotSeen | Reason::TargetNotFound) => overdue,
            Err(_) => overdue.max(LONGEST_OUTAGE),
        };
        checkpoint.report_complete |= now.since(checkpoint.at) > patience;
        self.next_report = match checkpoint.report_complete {
            true => now,
            false => now + pace::patience(now.since(checkpoint.at), LONGEST_REPORT_GAP),
        };
    }
}

/// The assistant's messages up to the next request, and whether there will be no more of them.
fn report(seen: &Observation) -> (Vec<Line>, bool) {
    let (mut lines, mut room) = (Vec::new(), limits::CHECKPOINT_BYTES);
    for turn in &seen.turns {
        for message in &turn.messages {
            if message.is_request() {
                return (lines, !message.provisional);
            }
            if message.role == Role::Assistant && room > 0 {
                let text = &message.text[..message.text.floor_char_boundary(room)];
                room = room.saturating_sub(message.text.len());
                lines.push(Line {
                    id: message.id.clone(),
                    turn_id: turn.id.clone(),
                    text: text.to_owned(),
                    form: message.form,
                    commentary: message.commentary,
                    cut_off: message.cut_off || text.len() < message.text.len(),
                });
            }
        }
        if turn.ended().is_some() {
            return (lines, true);
        }
    }
    (lines, false)
}
