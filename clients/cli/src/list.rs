//! `relay list`

use relay_kit::{
    Outcome, Output, connect,
    render::{listing, phrase, when},
};
use relay_packs::abridge;
use relay_proto::json;
use relay_sdk::{
    UNFINISHED_STATES,
    v1::{Exchange, ExchangeKind, ExchangeState, ListExchangesRequest},
};
use serde_json::json;

use crate::values::{self, State};

/// How many characters of the question and of the reply a row shows.
const SHOWN: usize = 32;

#[derive(Debug, clap::Args)]
pub struct List {
    /// Only those whose question, reply and id together hold each of these words, in any case
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    search: Option<String>,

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
            search: self.search.clone().unwrap_or_default(),
            with_previews: true,
            ..Default::default()
        };
        let mut found = connect(out).await?.exchanges(filter, self.limit.saturating_add(1)).await?;
        let more = found.len() > self.limit;
        found.truncate(self.limit);

        let row = |exchange: &Exchange| {
            let Exchange { exchange_id, caller, binding, preview, create_time, .. } = exchange;
            let id = match self.all_callers {
                true => format!("{exchange_id} ({caller})"),
                false => exchange_id.clone(),
            };
            let question = abridge(preview.as_ref().map_or("", |it| &it.request), SHOWN);
            let (state, started) = (phrase(exchange.state()), when(create_time.as_ref()));
            [id, binding.clone(), state, started, question, answer(exchange)]
        };
        let exchanges: Vec<_> = found.iter().map(json::object).collect();
        let heading = ["ID", "BINDING", "STATE", "STARTED", "QUESTION", "REPLY"];
        out.result(json!({ "exchanges": exchanges, "more": more }), || match found.as_slice() {
            [] if self.search.is_some() => "No exchange holds those words.".to_owned(),
            [] => "No exchanges.".to_owned(),
            found => listing(heading, found.iter().map(row).collect(), 2),
        })?;
        if more && !out.json {
            out.note(format_args!("These are the newest {}; --limit shows more.", self.limit));
        }
        Ok(())
    }
}

/// The reply's beginning, or else what there is to say in its place.
fn answer(exchange: &Exchange) -> String {
    let reply = exchange.preview.as_ref().map_or("", |preview| &preview.reply);
    match exchange.state() {
        _ if exchange.pruned => "(pruned)".into(),
        ExchangeState::Completed if !reply.is_empty() => abridge(reply, SHOWN),
        ExchangeState::Completed if exchange.kind() == ExchangeKind::Steer => "(a steer)".into(),
        _ => format!("({}; {})", phrase(exchange.delivery()), exchange.reason.replace('_', " ")),
    }
}
