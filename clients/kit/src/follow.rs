//! Waiting for an exchange, and turning how it stands into output and an exit code.

use std::{
    future,
    pin::pin,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use relay_proto::json;
use relay_sdk::{
    Client, Error, ExchangeRef, Progress,
    v1::{AtHost, Delivery, Exchange, ExchangeKind, ExchangeState, TailExchangeResponse},
};
use serde_json::{Map, Value};
use tokio::time::timeout;

use crate::{
    Exit, Failure, Outcome, Output, Reason,
    live::View,
    render::{joined, when, word},
    values,
};

/// How long an exchange stays queued before that is worth saying.
const MOMENT: Duration = Duration::from_secs(1);

/// The flags of a command that starts an exchange and waits for it.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Waiting {
    /// Stop waiting after this time, such as 90s; the exchange goes on [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = values::duration, display_order = 20)]
    pub timeout: Option<Duration>,

    /// Print the exchange's id as soon as it is stored; `relay wait ID` fetches the result
    #[arg(long, conflicts_with = "timeout", display_order = 21)]
    pub no_wait: bool,

    /// On a terminal, leave the reply's Markdown as it is
    #[arg(long, display_order = 22)]
    pub raw: bool,
}

impl Waiting {
    /// Runs `start`, which freezes the exchange `id`, then waits and prints as `relay ask` does.
    pub async fn follow(
        self,
        client: &Client,
        id: &str,
        start: impl Future<Output = relay_sdk::Result<Exchange>>,
        out: &Output,
    ) -> Outcome {
        let mut interrupt = pin!(interrupt());
        let started = hand_over(id, start, &mut interrupt).await?;
        if self.no_wait && is_going_well(&started) {
            return out.result(json::object(&started), || started.exchange_id.clone());
        }
        let wait = Wait {
            client,
            exchange: id.into(),
            timeout: self.timeout,
            until_final: false,
            raw: self.raw,
            streams: false,
        };
        wait.run(started, interrupt, out).await
    }
}

/// Runs `start`, which freezes the exchange `id`, unless `interrupt` comes first.
pub(crate) async fn hand_over(
    id: &str,
    start: impl Future<Output = relay_sdk::Result<Exchange>>,
    interrupt: impl Future<Output = ()>,
) -> Outcome<Exchange> {
    tokio::select! {
        // The signal is polled first, so that its handler is in place before anything is sent.
        biased;
        () = interrupt => {
            let detail = format!("interrupted while handing over `{id}`, which may still be sent");
            let remedy = format!("`relay show {id}` tells whether it was stored.");
            Err(Failure::new(Reason::Unconfirmed, detail, remedy).with_exit(Exit::Uncertain))
        }
        started = start => Ok(started?),
    }
}

pub(crate) fn is_going_well(exchange: &Exchange) -> bool {
    !exchange.is_settled() || exchange.state() == ExchangeState::Completed
}

pub struct Wait<'a> {
    pub client: &'a Client,
    pub exchange: ExchangeRef,
    pub timeout: Option<Duration>,
    pub until_final: bool,
    pub raw: bool,
    /// Live text goes into a pipe too.
    pub streams: bool,
}

impl Wait<'_> {
    pub async fn run(
        self,
        mut latest: Exchange,
        interrupt: impl Future<Output = ()>,
        out: &Output,
    ) -> Outcome {
        let (named, mut view) = (named(&self.exchange), View::new(out, self.raw, self.streams));
        let ended = tokio::select! {
            biased;
            () = interrupt => Ok(()),
            ended = self.track(&mut latest, &mut view, out) => ended,
            () = tokio::time::sleep(self.timeout.unwrap_or(Duration::MAX)) => Ok(()),
        };
        ended.map_err(|failure| cut_short(failure, &latest, &named))?;
        view.finish(&latest)?;
        out.result(conclude(&latest, &named, out)?, String::new)
    }

    /// A queue would otherwise stand still without a word: behind a turn that waits for a person,
    /// or while a host starts.
    async fn name_holder(&self, queued: &Exchange, out: &Output) {
        let Ok(lock) = self.client.diagnose_lock(&queued.binding).await else { return };
        if !lock.held || (&lock.exchange_id, &lock.caller) == (&queued.exchange_id, &queued.caller)
        {
            return out.note(format_args!("waiting for {}", host_start(&queued.target_identity)));
        }
        let holder = ExchangeRef { exchange_id: lock.exchange_id, caller: lock.caller };
        if lock.reason == "paused"
            && let Ok(holder) = self.client.exchange(holder).await
        {
            let head = format!("`{}` is ahead of it: {}", holder.exchange_id, cause(&holder));
            out.note(joined([&head, &question(&holder), &holder.remedy], "\n  "));
        }
    }

    fn changes(&self, view: &View) -> BoxStream<'static, relay_sdk::Result<TailExchangeResponse>> {
        if view.is_live() {
            return self.client.tail(self.exchange.clone());
        }
        let change = |exchange| TailExchangeResponse { exchange: Some(exchange), live: None };
        self.client.watch(self.exchange.clone()).map_ok(change).boxed()
    }

    async fn track(&self, latest: &mut Exchange, view: &mut View, out: &Output) -> Outcome {
        let (mut changes, began) = (self.changes(view), Instant::now());
        let (mut told, mut has_waited) = (String::new(), false);
        while !(latest.is_final() || latest.is_settled() && !self.until_final) {
            let is_moment_over = !has_waited && began.elapsed() >= MOMENT;
            has_waited |= is_moment_over;
            // Every exchange is queued at first, which is news only if it lasts.
            let news = progress(latest).filter(|_| has_waited || latest.reason != "queued");
            if let Some(line) = news.filter(|line| *line != told && !view.has_status()) {
                out.note(&line);
                told = line;
            }
            if is_moment_over && latest.reason == "queued" {
                self.name_holder(latest, out).await;
            }
            let pause = view.refresh(&progress(latest).unwrap_or_else(|| word(latest.state())));
            let moment = if has_waited { pause } else { MOMENT.saturating_sub(began.elapsed()) };
            let Ok(next) = timeout(pause.min(moment), changes.next()).await else { continue };
            match next {
                Some(Ok(TailExchangeResponse { exchange: Some(change), .. })) => *latest = change,
                Some(Ok(change)) => view.add(&change.live.unwrap_or_default())?,
                // Someone who named a timeout means to wait that long, outage or not.
                Some(Err(Error::Unreachable { .. })) if self.timeout.is_some() => {
                    changes = self.changes(view);
                }
                Some(Err(error)) => return Err(error.into()),
                None => break,
            }
        }
        Ok(())
    }
}

/// For a wait that failed. The exchange is stored and goes on, so it must not look like its failure.
pub(crate) fn cut_short(failure: Failure, latest: &Exchange, named: &str) -> Failure {
    let remedy = format!("{}\n{}", failure.remedy, next_steps(latest, named));
    failure.with_remedy(remedy).with_exit(Exit::Pending).with_result(without_cause(latest))
}

/// What a slow first read of a target or a binding waits for.
pub fn host_start(name: &str) -> String {
    format!("the host of {name} to start or answer; a first start can take several seconds")
}

/// Resolves at Ctrl-C.
pub async fn interrupt() {
    if tokio::signal::ctrl_c().await.is_err() {
        future::pending().await
    }
}

/// Only what a waiting person would want to know: that it arrived, or what holds it up.
pub(crate) fn progress(exchange: &Exchange) -> Option<String> {
    let state = word(exchange.state());
    match exchange.state() {
        _ if exchange.is_settled() => None,
        _ if !exchange.remedy.is_empty() => {
            let head = format!("{state}: {}", cause(exchange));
            Some(joined([&head, &question(exchange), &exchange.remedy], "\n  "))
        }
        ExchangeState::Awaiting => Some("delivered; waiting for the reply".to_owned()),
        ExchangeState::Queued if !exchange.detail.is_empty() => {
            Some(format!("{state}: {}", exchange.detail))
        }
        _ => None,
    }
}

/// The outcome that the exchange's state stands for.
pub(crate) fn conclude(
    exchange: &Exchange,
    named: &str,
    out: &Output,
) -> Outcome<Map<String, Value>> {
    for note in &exchange.notes {
        out.note(format_args!("Note: {note}"));
    }
    for file in exchange.attachments.iter().filter(|it| it.at_host() == AtHost::Changed) {
        out.note(format_args!("Note: The host scaled or converted {}.", file.name));
    }
    let id = &exchange.exchange_id;
    let (exit, detail) = match exchange.state() {
        ExchangeState::Completed if exchange.pruned => {
            let detail = format!("`{id}` was completed, but its reply has since been pruned");
            let failure = Failure::new(Reason::Pruned, detail, "To ask again, use a new id.");
            return Err(failure.with_result(without_cause(exchange)));
        }
        ExchangeState::Completed => {
            if exchange.kind() == ExchangeKind::Steer {
                out.note(format_args!("{id} was delivered"));
            }
            for proof in &exchange.missing_proof {
                out.note(format_args!("Missing proof: {proof}"));
            }
            return Ok(json::object(exchange));
        }
        ExchangeState::Failed if exchange.reason == "interleaved" => {
            (Exit::Interleaved, cause(exchange))
        }
        ExchangeState::Failed | ExchangeState::Cancelled => (Exit::Failed, cause(exchange)),
        ExchangeState::Uncertain => (Exit::Uncertain, cause(exchange)),
        state => {
            let stopped = format!("stopped waiting for `{id}`, which is {}", word(state));
            (Exit::Pending, joined([&stopped, &exchange.detail], ": "))
        }
    };
    let missing: Vec<_> =
        exchange.missing_proof.iter().map(|p| format!("Missing proof: {p}")).collect();
    let steps = if exchange.is_final() { String::new() } else { next_steps(exchange, named) };
    let parts: [&str; _] =
        [&delivery(exchange), &missing.join("\n"), &question(exchange), &exchange.remedy, &steps];
    let remedy = joined(parts, "\n");
    let reason =
        if exchange.reason.is_empty() { word(exchange.state()) } else { exchange.reason.clone() };
    Err(Failure::new(Reason::from(&*reason), detail, remedy)
        .with_exit(exit)
        .with_result(json::object(exchange)))
}

/// The exchange's fields, for a failure whose cause is not the exchange's own.
fn without_cause(exchange: &Exchange) -> Map<String, Value> {
    let mut fields = json::object(exchange);
    fields.retain(|key, _| !["reason", "detail", "remedy"].contains(&key.as_str()));
    fields
}

fn question(exchange: &Exchange) -> String {
    exchange.pending_prompt().map(|prompt| format!("It asks: {prompt}")).unwrap_or_default()
}

/// Why the exchange stands as it does, in words.
pub fn cause(exchange: &Exchange) -> String {
    if exchange.detail.is_empty() {
        exchange.reason.replace('_', " ")
    } else {
        exchange.detail.clone()
    }
}

/// The sentence that tells whether sending the text again would repeat it.
pub fn delivery(exchange: &Exchange) -> String {
    match exchange.delivery() {
        Delivery::Pending => {
            let send_by = exchange.constraints.as_ref().and_then(|c| c.send_by_time.as_ref());
            format!("The request is still to be sent; that lapses {}.", when(send_by))
        }
        Delivery::NotSent => "The request was not sent, and will not be.".to_owned(),
        Delivery::Acknowledged => "The host took the request, but it has not been seen.".to_owned(),
        Delivery::Delivered => "The request was delivered.".to_owned(),
        Delivery::Unknown | Delivery::Unspecified => "The request may have arrived.".to_owned(),
    }
}

/// The arguments that name an exchange in a command.
pub fn named(ExchangeRef { exchange_id, caller }: &ExchangeRef) -> String {
    joined([exchange_id, caller], " --caller ")
}

fn next_steps(exchange: &Exchange, named: &str) -> String {
    let flag = if exchange.state() == ExchangeState::Uncertain { " --until-final" } else { "" };
    format!("Go on waiting: relay wait {named}{flag}\nGive it up:    relay cancel {named}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_has_its_exit_code() {
        use ExchangeState::*;
        for (state, reason, exit) in [
            (Queued, "target_busy", Exit::Pending),
            (Sending, "", Exit::Pending),
            (Awaiting, "", Exit::Pending),
            (Uncertain, "interleaved", Exit::Uncertain),
            (Failed, "interleaved", Exit::Interleaved),
            (Failed, "denied", Exit::Failed),
            (Cancelled, "cancelled", Exit::Failed),
        ] {
            let exchange =
                Exchange { state: state.into(), reason: reason.into(), ..Default::default() };
            let failure = conclude(&exchange, "id", &Output { json: true }).unwrap_err();
            assert_eq!(failure.exit, exit, "{state:?}");
            assert_ne!(failure.into_json()["reason"], "");
        }
    }
}
