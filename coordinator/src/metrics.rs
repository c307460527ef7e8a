//! The instruments. They carry codes and names, never text.

use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Gauge, Histogram, UpDownCounter},
};
use relay_rules::{Attempt, Exchange, Time};

pub struct Metrics {
    exchanges: Counter<u64>,
    attempts: Counter<u64>,
    resends: Counter<u64>,
    time_to_notice: Histogram<f64>,
    pub queue_depth: UpDownCounter<i64>,
}

impl Metrics {
    pub fn new() -> Self {
        let meter = global::meter("relay");
        let counter = |name, about| meter.u64_counter(name).with_description(about).build();
        Self {
            exchanges: counter("relay.exchanges", "Exchanges that became final or uncertain"),
            attempts: counter("relay.attempts", "Attempts put to a carrier"),
            resends: counter("relay.resends", "Attempts that repeat a delivered request"),
            time_to_notice: meter
                .f64_histogram("relay.time_to_notice")
                .with_description("From the earliest moment a reply can have ended to its receipt")
                .with_unit("s")
                .with_boundaries(vec![0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0])
                .build(),
            queue_depth: meter
                .i64_up_down_counter("relay.queue.depth")
                .with_description("Unfinished exchanges")
                .build(),
        }
    }

    pub fn carrier_health() -> Gauge<u64> {
        let meter = global::meter("relay");
        let gauge = meter.u64_gauge("relay.carrier.healthy");
        gauge.with_description("1 if the carrier answered when last asked").build()
    }

    pub fn attempted(&self, attempt: &Attempt) {
        let carrier = [KeyValue::new("carrier", attempt.carrier.clone().unwrap_or_default())];
        self.attempts.add(1, &carrier);
        self.resends.add(attempt.resend.into(), &carrier);
    }

    pub fn reached(&self, exchange: &Exchange) {
        let (state, reason): (&str, _) = (exchange.state().into(), exchange.standing.reason.code());
        self.exchanges.add(1, &[KeyValue::new("state", state), KeyValue::new("reason", reason)]);
    }

    pub fn noticed(&self, since: Time) {
        self.time_to_notice.record(crate::now().since(since).as_secs_f64(), &[]);
    }
}
