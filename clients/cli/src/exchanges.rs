//! The commands that look at or end exchanges: `wait`, `tail`, `show`, `inspect` and `cancel`.

use std::{future::ready, time::Duration};

use relay_kit::{
    Exit, Failure, Outcome, Output, Reason, Waiting, connect, follow, render::word, several,
};
use relay_proto::json;
use relay_sdk::{
    Client, ExchangeRef, Progress,
    v1::{Exchange, ExchangeState},
};

use crate::{
    describe,
    which::{self, Which},
};

#[derive(Debug, clap::Args)]
pub struct Wait {
    #[command(flatten)]
    which: Which,

    /// More ids, for `wait`: each reply is printed under its id as it arrives
    #[arg(value_name = "IDS")]
    more: Vec<String>,

    /// Stop waiting after this time, such as 90s; the exchange goes on [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    timeout: Option<Duration>,

    /// Go on waiting while the exchange is uncertain
    #[arg(long)]
    until_final: bool,

    /// On a terminal, leave the reply's Markdown as it is
    #[arg(long)]
    raw: bool,
}

impl Wait {
    /// With `streams`, it is `relay tail`.
    pub(crate) async fn run(self, streams: bool, out: &Output) -> Outcome {
        let Self { which, more, timeout, until_final, raw } = self;
        let client = &connect(out).await?;
        let mut all = which.and(more, client).await?;
        if streams && all.len() > 1 {
            return Err(Failure::usage("tail shows one exchange", "`relay wait` takes several."));
        }
        if all.len() > 1 {
            let mut members = Vec::new();
            for which in all {
                let (found, exchange) = which.find(client, out).await?;
                let label = found.exchange_id.clone();
                members.push(several::Member { label, exchange, start: ready(Ok(found)) });
            }
            let waiting = Waiting { timeout, no_wait: false, raw };
            return several::follow(client, members, waiting, until_final, out).await;
        }
        let (latest, exchange) = all.remove(0).find(client, out).await?;

        let wait = follow::Wait { client, exchange, timeout, until_final, raw, streams };
        wait.run(latest, follow::interrupt(), out).await
    }
}

pub(crate) async fn show(which: Which, out: &Output) -> Outcome {
    let client = connect(out).await?;
    let (exchange, named) = which.find(&client, out).await?;
    print(&client, &exchange, named, out).await
}

pub(crate) async fn inspect(which: Which, out: &Output) -> Outcome {
    let client = connect(out).await?;
    let (_, named) = which.find(&client, out).await?;
    print(&client, &client.inspect(named.clone()).await?, named, out).await
}

async fn print(client: &Client, exchange: &Exchange, named: ExchangeRef, out: &Output) -> Outcome {
    let files =
        if out.json || exchange.pruned { None } else { Some(client.evidence(named).await?) };
    let question = files.and_then(|it| it.request).map(|it| it.content).unwrap_or_default();
    out.result(json::object(exchange), || {
        describe::exchange(exchange)
            + &describe::texts(&String::from_utf8_lossy(&question), exchange)
    })
}

#[derive(Debug, clap::Args)]
pub struct Cancel {
    /// The exchange's whole id
    id: String,

    /// Whose id it is, if another caller's; needs the admin right
    #[arg(long, value_name = "NAME", display_order = 30)]
    caller: Option<String>,

    /// End it even if its carrier is gone; whether the request arrived then stays unknown
    #[arg(long)]
    abandon: bool,
}

impl Cancel {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let given = ExchangeRef { exchange_id: self.id, caller: self.caller.unwrap_or_default() };
        let (client, named) = (connect(out).await?, follow::named(&given));
        let exchange = match client.cancel(given.clone(), self.abandon).await {
            Ok(exchange) => exchange,
            Err(error) => return Err(which::explain(&client, &given, error).await),
        };
        if !exchange.is_final() {
            let id = &exchange.exchange_id;
            let detail =
                format!("`{id}` ends once its carrier has said what became of the request");
            let remedy =
                format!("If that carrier is gone for good: relay cancel {named} --abandon");
            let failure =
                Failure::new(Reason::CancelPending, detail, remedy).with_exit(Exit::Pending);
            return Err(failure.with_result(json::object(&exchange)));
        }
        let mut lines = vec![ending(&exchange)];
        if let Some(started) = exchange.wake_up.as_ref().filter(|it| !it.exchange_id.is_empty()) {
            let wake_up = ExchangeRef { exchange_id: started.exchange_id.clone(), ..given };
            lines.push(ending(&client.exchange(wake_up).await?));
        }
        out.result(json::object(&exchange), || lines.join("\n"))
    }
}

pub(crate) fn ending(exchange: &Exchange) -> String {
    let (id, delivery) = (&exchange.exchange_id, follow::delivery(exchange));
    match exchange.state() {
        ExchangeState::Cancelled => format!("Cancelled {id}. {delivery}"),
        state if exchange.is_final() => format!("{id} has {}. {delivery}", word(state)),
        state => format!("{id} is {}. {delivery}", word(state)),
    }
}
