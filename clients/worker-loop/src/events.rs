//! What the loop tells the log and the trace. No event holds conversation text or a secret.

/// An event is exported when its span ends, and a round can last for days, so each has its own.
macro_rules! report {
    ($level:ident, $name:literal, $($fields:tt)*) => {
        tracing::info_span!(concat!("loop.", $name))
            .in_scope(|| tracing::$level!(event = $name, $($fields)*))
    };
}

pub fn second_loop_refused(lock: &str, holder_pid: Option<u32>) {
    report!(warn, "second_loop_refused", lock, holder_pid, "another loop is running");
}

pub fn instruction_rejected(reason: &str, message_id: Option<&str>) {
    report!(info, "instruction_rejected", reason, message_id, "no new instruction");
}

pub fn conversation_changed(pinned: &str, reason: &str) {
    report!(warn, "conversation_changed", pinned, reason, "the advisor is not the one pinned");
}

pub fn text_redacted(rule: &str, count: usize) {
    report!(info, "text_redacted", rule, count, "removed from the handover");
}

pub fn handover_failed(exchange_id: &str, reason: &str, delivery: &str) {
    report!(warn, "handover_failed", exchange_id, reason, delivery, "the handover is kept");
}
