//! How long the model holds up an answer half way, which the end of its prompt decides.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use relay_tests::gate::Gate;

pub const SLOWLY: &str = " slowly";
pub const SLOW_PAUSE: Duration = Duration::from_millis(600);
/// Until the prompt's [`gate`] is opened. No fixed time would do on a machine of unknown speed.
pub const UNTIL_STEERED: &str = " until steered";

static GATES: Mutex<BTreeMap<String, Gate>> = Mutex::new(BTreeMap::new());

pub fn gate(prompt: &str) -> Gate {
    GATES.lock().unwrap_or_else(PoisonError::into_inner).entry(prompt.into()).or_default().clone()
}

/// Shuts every gate again, since the next soak has the same prompts.
pub fn reset() {
    GATES.lock().unwrap_or_else(PoisonError::into_inner).clear();
}

/// For a host that has no scripted model behind it.
pub async fn hold_up(prompt: &str) {
    if prompt.ends_with(UNTIL_STEERED) {
        gate(prompt).pass().await;
    }
    tokio::time::sleep(if prompt.ends_with(SLOWLY) { SLOW_PAUSE } else { SLOW_PAUSE / 60 }).await;
}
