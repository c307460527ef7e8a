//! The commands that look at or end exchanges: `wait`, `show`, `inspect`, `cancel` and `list`.

use std::time::Duration;

use relay_kit::{
    Exit, Failure, Outcome, Output, Reason, connect, follow,
    render::{table, when, word},
};
use relay_proto::json;
use relay_sdk::{
    ExchangeRef, Progress, UNFINISHED_STATES,
    v1::{Exchange, ExchangeState, ListExchangesRequest},
};
use serde_json::json;

use crate::{
    describe,
    values::{self, State},
};

/// One exchange.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Which {
    /// The exchange's id
    id: String,

    /// Whose id it is, if another caller's; needs the admin right
    #[arg(long, value_name = "NAME", display_order = 30)]
    caller: Option<String>,
}

impl From<Which> for ExchangeRef {
    fn from(which: Which) -> Self {
        Self { exchange_id: which.id, caller: which.caller.unwrap_or_default() }
    }
}

#[derive(Debug, clap::Args)]
pub struct Wait {
    #[command(flatten)]
    which: Which,

    /// Stop waiting after this time, such as 90s; the exchange goes on [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = relay_kit::duration)]
    timeout: Option<Duration>,

    /// Go on waiting while the exchange is uncertain
    #[arg(long)]
    until_final: bool,
}

impl Wait {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let client = &connect(out).await?;
        let exchange = ExchangeRef::from(self.which);
        let latest = client.exchange(exchange.clone()).await?;
        let wait =
            follow::Wait { client, exchange, timeout: self.timeout, until_final: self.until_final };
        wait.run(latest, follow::interrupt(), out).await
    }
}

pub(crate) async fn show(which: Which, out: &Output) -> Outcome {
    let exchange = connect(out).await?.exchange(which).await?;
    out.result(json::object(&exchange), || describe::exchange(&exchange))
}

pub(crate) async fn inspect(which: Which, out: &Output) -> Outcome {
    let exchange = connect(out).await?.inspect(which).await?;
    out.result(json::object(&exchange), || describe::exchange(&exchange))
}

#[derive(Debug, clap::Args)]
pub struct Cancel {
    #[command(flatten)]
    which: Which,

    /// End it even if its carrier is gone; whether the request arrived then stays unknown
    #[arg(long)]
    abandon: bool,
}

impl Cancel {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let which = ExchangeRef::from(self.which);
        let named = follow::named(&which);
        let exchange = connect(out).await?.cancel(which, self.abandon).await?;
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
        out.result(json::object(&exchange), || ending(&exchange))
    }
}

pub(crate) fn ending(exchange: &Exchange) -> String {
    let (id, delivery) = (&exchange.exchange_id, follow::delivery(exchange));
    match exchange.state() {
        ExchangeState::Cancelled => format!("Cancelled {id}. {delivery}"),
        state => format!("{id} has {}. {delivery}", word(state)),
    }
}

#[derive(Debug, clap::Args)]
pub struct List {
    /// Only those of this binding
    #[arg(long, value_name = "NAME")]
    binding: Option<String>,

    /// Only those in one of these states
    #[arg(long, value_delimiter = ',')]
    state: Vec<State>,

    /// Only those that are not final
    #[arg(long, conflicts_with = "state")]
    unfinished: bool,

    /// Only those with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::annotation)]
    annotation: Vec<(String, String)>,

    /// Also other callers', where you have the admin right
    #[arg(long)]
    all_callers: bool,

    /// The most to show
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl List {
    pub(crate) async fn run(self, out: &Output) -> Outcome {
        let states = match self.unfinished {
            true => UNFINISHED_STATES.map(i32::from).to_vec(),
            false => self.state.into_iter().map(i32::from).collect(),
        };
        let filter = ListExchangesRequest {
            binding: self.binding.unwrap_or_default(),
            states,
            annotations: self.annotation.into_iter().collect(),
            all_callers: self.all_callers,
            ..Default::default()
        };
        let mut found = connect(out).await?.exchanges(filter, self.limit.saturating_add(1)).await?;
        let more = found.len() > self.limit;
        found.truncate(self.limit);

        let row = |exchange: &Exchange| {
            let Exchange { exchange_id, caller, binding, reason, create_time, .. } = exchange;
            let id = match self.all_callers {
                true => format!("{exchange_id} ({caller})"),
                false => exchange_id.clone(),
            };
            let (state, delivery) = (word(exchange.state()), word(exchange.delivery()));
            [id, binding.clone(), state, delivery, when(create_time.as_ref()), reason.clone()]
        };
        let exchanges: Vec<_> = found.iter().map(json::object).collect();
        let heading = ["ID", "BINDING", "STATE", "DELIVERY", "STARTED", "REASON"];
        out.result(json!({ "exchanges": exchanges, "more": more }), || match found.as_slice() {
            [] => "No exchanges.".to_owned(),
            found => table(heading, found.iter().map(row)),
        })?;
        if more && !out.json {
            out.note(format_args!("These are the newest {}; --limit shows more.", self.limit));
        }
        Ok(())
    }
}
