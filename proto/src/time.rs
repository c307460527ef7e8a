//! Protobuf times to and from the types that the code uses.

use std::time::Duration;

pub fn timestamp(unix_millis: u64) -> prost_types::Timestamp {
    prost_types::Timestamp {
        seconds: (unix_millis / 1000) as i64,
        nanos: (unix_millis % 1000) as i32 * 1_000_000,
    }
}

/// `None` outside the years that jiff can represent.
pub fn instant(timestamp: &prost_types::Timestamp) -> Option<jiff::Timestamp> {
    jiff::Timestamp::new(timestamp.seconds, timestamp.nanos).ok()
}

pub fn span(duration: Duration) -> prost_types::Duration {
    prost_types::Duration {
        seconds: i64::try_from(duration.as_secs()).unwrap_or(i64::MAX),
        nanos: duration.subsec_nanos() as i32,
    }
}

/// `None` for a negative span.
pub fn duration(span: &prost_types::Duration) -> Option<Duration> {
    let seconds = Duration::from_secs(u64::try_from(span.seconds).ok()?);
    seconds.checked_add(Duration::from_nanos(u64::try_from(span.nanos).ok()?))
}
