//! Traces, metrics and logs, as an OTLP receiver and a log shipper get them.

use std::{collections::BTreeSet, iter::successors};

use anyhow::{Context, Result};
use opentelemetry_proto::tonic::metrics::v1::{metric::Data, number_data_point};
use relay_proto::carrier::TurnEnd;
use relay_tests::{
    Bound, Run, Service, Stack,
    browser::{self, Setup},
    codex::Codex,
    collector::{Collector, Span, attribute},
    gate::Gate,
    model::Reply,
    replica::Page,
    wait_until,
};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::support::{SHORT_GRACE, text};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLERS_SPAN: &str = "00f067aa0ba902b7";
const COLLECTOR_PORT: u16 = 4317;

fn export(stack: &mut Stack) {
    let endpoint = format!("http://{}", stack.address(COLLECTOR_PORT));
    stack.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    stack.env("OTEL_BSP_SCHEDULE_DELAY", "50").env("OTEL_METRIC_EXPORT_INTERVAL", "200");
}

async fn traced(stack: &Stack, args: &[&str]) -> Result<Value> {
    let mut command = stack.command(args);
    command.arg("--json").env("TRACEPARENT", format!("00-{TRACE}-{CALLERS_SPAN}-01"));
    Run::of(&mut command).await?.ok()?.json()
}

/// Whether some span descends from the caller's through exactly these, each `service name`.
fn has_lineage(spans: &[Span], lineage: &[&str]) -> bool {
    spans.iter().filter(|span| span.trace_id == TRACE).any(|span| {
        let parent = |child: &&Span| spans.iter().find(|span| span.id == child.parent_id);
        let upwards: Vec<_> = successors(Some(span), parent).collect();
        let names = upwards.iter().rev().map(|span| format!("{} {}", span.service, span.name));
        upwards.last().is_some_and(|top| top.parent_id == CALLERS_SPAN)
            && names.eq(lineage.iter().copied())
    })
}

/// The way from the caller to `last`, under a carrier's host.
fn lineage(step: &str, carrier: &str, last: &str) -> Vec<String> {
    let (rpc, host) = if step == "submit" { ("Submit", step) } else { ("Observe", "observe") };
    let (coordinator, carrier) = ("relay-coordinator", format!("relay-carrier-{carrier}"));
    vec![
        format!("{coordinator} relay.v1.RelayService/StartExchange"),
        format!("{coordinator} exchange.{step}"),
        format!("{carrier} relay.carrier.v1.CarrierService/{rpc}"),
        format!("{carrier} host.{host}"),
        format!("{carrier} {last}"),
    ]
}

async fn until_exported(collector: &Collector, lineage: Vec<String>) -> Result<()> {
    let lineage: Vec<_> = lineage.iter().map(String::as_str).collect();
    let exported = async || has_lineage(&collector.spans(), &lineage);
    wait_until("the spans", exported).await.with_context(|| format!("{:#?}", collector.spans()))
}

#[tokio::test(flavor = "multi_thread")]
async fn one_trace_runs_through_three_processes_and_a_restart_and_holds_no_text() -> Result<()> {
    let codex = Codex::start().await?;
    let mut rig = browser::Rig::new(Setup::Chromium).await?;
    let (chat, _tab) = rig.open(Page::default()).await?;
    let stack = &mut rig.stack;
    let collector = Collector::start(stack.address(COLLECTOR_PORT))?;
    export(stack);
    stack.env("RELAY_CODEX_URL", &codex.server.url).env("RELAY_LOG_LEVEL", "trace");
    stack.env("RELAY_LOG_FORMAT", "json").serve_separately().await?;
    stack.bind("codex", &format!("codex:{}", codex.client.thread().await?)).await?;
    stack.bind("chat", &chat.target()).await?;
    let caller = stack.json(&["token", "create", "ci", "--read", "*"]).await?;
    stack.client_as(text(&caller["secret"])?).await?.bindings().await?;

    let asked = traced(stack, &["ask", "chat", "a persimmon for the page"]).await?;
    assert_eq!(asked["trace_id"], TRACE);
    until_exported(&collector, lineage("submit", "browser", "page.click_send")).await?;

    let (question, gate) = ("a persimmon for the thread", Gate::new());
    codex.model.on(question, Reply::new().wait(&gate).answer("a ripe persimmon"));
    traced(stack, &["ask", "codex", question, "--id", "long", "--no-wait"]).await?;
    stack.reaches("long", "state", "awaiting").await?;
    // The reply has not come, and the work so far can already be seen.
    until_exported(&collector, lineage("submit", "native", "codex.call")).await?;

    stack.kill(Service::Coordinator)?;
    gate.open();
    stack.start(Service::Coordinator).await?;
    let done = stack.reaches("long", "remote_assistant_text", "a ripe persimmon").await?;
    assert_eq!(done["trace_id"], TRACE);
    let services = [Service::Coordinator, Service::Native, Service::Browser];
    for service in services {
        assert!(stack.terminate(service).await?.success());
    }

    let spans = collector.spans();
    let of_exchange = |span: &&Span| span.name.starts_with("exchange.");
    assert!(spans.iter().filter(of_exchange).all(|span| span.trace_id == TRACE));
    let outcomes = spans.iter().filter(|span| span.name == "exchange.outcome");
    let starts = spans.iter().filter(|span| span.name.ends_with("/StartExchange"));
    let parents: BTreeSet<_> = outcomes.map(|span| &span.parent_id).collect();
    assert_eq!(parents, starts.map(|span| &span.id).collect());
    assert_eq!(parents.len(), 2);
    let is_probe = |span: &Span| span.name.ends_with("/Describe") && span.parent_id.is_empty();
    assert!(!spans.iter().any(is_probe), "health probes fill the collector with traces");

    let logs = services.map(|service| stack.log(service));
    assert!(logs.iter().all(|log| log.contains(TRACE)) && collector.has_seen("long"));
    let (local, carriers) = (stack.token()?, stack.carrier_token()?);
    let reply = text(&asked["remote_assistant_text"])?;
    let secret = text(&caller["secret"])?;
    for private in ["persimmon", reply, "An earlier", local.expose(), carriers.expose(), secret] {
        assert!(!collector.has_seen(private), "{private}");
        assert!(!logs.iter().any(|log| log.contains(private)), "{private}");
    }
    Ok(())
}

/// The newest value of a metric's series that has all these labels; of a histogram, its count.
fn value(collector: &Collector, name: &str, labels: &[(&str, &str)]) -> Option<i64> {
    let points = match collector.metric(name)?.data? {
        Data::Sum(sum) => sum.data_points,
        Data::Gauge(gauge) => gauge.data_points,
        Data::Histogram(histogram) => return Some(histogram.data_points.first()?.count as i64),
        _ => return None,
    };
    let point = points.iter().find(|point| {
        labels.iter().all(|(key, value)| attribute(&point.attributes, key) == Some(value))
    });
    match point?.value? {
        number_data_point::Value::AsInt(value) => Some(value),
        number_data_point::Value::AsDouble(_) => None,
    }
}

#[tokio::test]
async fn the_metrics_count_what_happened() -> Result<()> {
    let mut rig = Bound::prepare(&[SHORT_GRACE]).await?;
    let collector = Collector::start(rig.stack.address(COLLECTOR_PORT))?;
    export(&mut rig.stack);
    let mut rig = rig.launch().await?;
    let reports = async |name: &str, labels: &[(&str, &str)], expected| {
        let reported = async || value(&collector, name, labels) == Some(expected);
        wait_until(name, reported).await.with_context(|| format!("{:#?}", collector.metric(name)))
    };

    rig.host.reply_manually();
    rig.begin("resent").await?;
    rig.reaches("resent", "state", "awaiting").await?;
    rig.host.reply_with(|_| Some("the second time".into()));
    rig.host.end(&rig.target, TurnEnd::Failed);
    rig.reaches("resent", "state", "completed").await?;
    rig.host.set(|switches| switches.lose_message = true);
    for id in ["lost", "behind"] {
        rig.begin(id).await?;
    }

    let carrier = [("carrier", "test")];
    reports("relay.exchanges", &[("state", "completed"), ("reason", "reply_bound")], 1).await?;
    reports("relay.exchanges", &[("state", "uncertain"), ("reason", "request_not_seen")], 1)
        .await?;
    reports("relay.queue.depth", &[], 2).await?;
    reports("relay.attempts", &carrier, 3).await?;
    reports("relay.resends", &carrier, 1).await?;
    reports("relay.time_to_notice", &[], 1).await?;
    reports("relay.carrier.healthy", &carrier, 1).await?;

    rig.stack.json(&["cancel", "behind"]).await?;
    rig.stack.carrier("test")?.stop().await?;
    reports("relay.exchanges", &[("state", "cancelled"), ("reason", "cancelled")], 1).await?;
    reports("relay.queue.depth", &[], 1).await?;
    reports("relay.carrier.healthy", &carrier, 0).await
}

#[tokio::test]
async fn a_dead_collector_holds_up_no_exchange_and_no_shutdown() -> Result<()> {
    // An export that something waited for would outlast the test's patience.
    let variables = [("OTEL_EXPORTER_OTLP_TIMEOUT", "600000"), ("OTEL_BSP_MAX_QUEUE_SIZE", "8")];
    for accepts in [true, false] {
        let mut rig = Bound::prepare(&variables).await?;
        let mute = TcpListener::bind(rig.stack.address(COLLECTOR_PORT)).await?;
        let mute = accepts.then_some(mute);
        export(&mut rig.stack);
        let mut rig = rig.launch().await?;
        let _hanging = match &mute {
            Some(mute) => Some(mute.accept().await?),
            None => None,
        };
        for _ in 0..3 {
            assert_eq!(rig.stack.relay(&["ask", "a", "hello"]).await?.ok()?.stdout, "re: hello");
        }
        assert!(rig.stack.terminate(Service::All).await?.success());
    }
    Ok(())
}

#[tokio::test]
async fn the_standard_variables_choose_what_is_exported() -> Result<()> {
    for (variable, traces, metrics) in [
        (("OTEL_SERVICE_NAME", "mine"), true, true),
        (("OTEL_METRICS_EXPORTER", "none"), true, false),
        (("OTEL_TRACES_SAMPLER", "always_off"), false, true),
        (("OTEL_SDK_DISABLED", "true"), false, false),
        (("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift"), false, false),
    ] {
        let mut rig = Bound::prepare(&[variable]).await?;
        let collector = Collector::start(rig.stack.address(COLLECTOR_PORT))?;
        export(&mut rig.stack);
        let mut rig = rig.launch().await?;
        let exported =
            || (!collector.spans().is_empty(), collector.metric("relay.carrier.healthy").is_some());
        wait_until(variable.0, async || exported() == (traces, metrics)).await?;
        rig.stack.terminate(Service::All).await?;
        assert_eq!(exported(), (traces, metrics), "{variable:?}");

        let service = if variable.0 == "OTEL_SERVICE_NAME" { "mine" } else { "relay" };
        assert!(collector.spans().iter().all(|span| span.service == service));
        let warned = rig.stack.log(Service::All).contains("not grpc, http/protobuf or http/json");
        assert_eq!(warned, variable.0.ends_with("PROTOCOL"));
    }
    Ok(())
}

#[tokio::test]
async fn every_standard_protocol_and_gzip_are_spoken() -> Result<()> {
    for (port, protocol, compression, encoding) in [
        (4317, "", "gzip", "application/grpc gzip"),
        (4318, "", "", "application/x-protobuf"),
        (4318, "grpc", "", "application/grpc"),
        (4317, "http/protobuf", "gzip", "application/x-protobuf gzip"),
        (4317, "http/json", "", "application/json"),
    ] {
        let mut rig = Bound::prepare(&[
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", compression),
        ])
        .await?;
        let collector = Collector::start(rig.stack.address(port))?;
        export(&mut rig.stack);
        rig.stack.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
        let mut rig = rig.launch().await?;
        traced(&rig.stack, &["ask", "a", "hello"]).await?;
        wait_until(encoding, async || {
            collector.spans().iter().any(|span| span.trace_id == TRACE)
                && collector.metric("relay.carrier.healthy").is_some()
        })
        .await?;
        assert!(rig.stack.terminate(Service::All).await?.success());
        assert_eq!(collector.encodings(), [encoding]);
    }
    Ok(())
}

#[tokio::test]
async fn json_logs_name_the_trace_and_the_exchange_with_export_off() -> Result<()> {
    let mut rig = Bound::start_with_env(&[("RELAY_LOG_FORMAT", "json")]).await?;
    traced(&rig.stack, &["ask", "a", "hello", "--id", "one"]).await?;
    rig.stack.terminate(Service::All).await?;

    let log = rig.stack.log(Service::All);
    let lines: Vec<Value> = log.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    // An exporter with no collector would have complained by now.
    assert!(lines.iter().all(|line| line["level"] == "info" && line["time"].is_string()), "{log}");
    let settled = lines.iter().find(|line| line["message"] == "an exchange settled").unwrap();
    let fields =
        ["trace_id", "exchange_id", "caller", "state", "delivery"].map(|key| &settled[key]);
    assert_eq!(fields, [TRACE, "one", "local", "completed", "delivered"]);
    Ok(())
}
