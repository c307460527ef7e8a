//! Asking or waiting for several conversations at once.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    time::Duration,
};

use futures_util::{StreamExt, future::try_join_all};
use relay_proto::json;
use relay_sdk::{Client, Error, ExchangeRef, Progress, v1::Exchange};
use serde_json::{Map, Value, json};

use crate::{
    Exit, Failure, Outcome, Output, Reason, Waiting, follow, interrupt, live::View,
    refuse_own_thread,
};

/// The most conversations that one command or call takes.
pub const MOST: usize = 32;

/// From the least bad to the worst. A doubt is worst, since acting on it wrongly sends twice.
const WORSE: [Exit; 4] = [Exit::Pending, Exit::Interleaved, Exit::Failed, Exit::Uncertain];

/// The names in `a,b,c`. No name or id holds a comma.
pub fn split(list: &str) -> Outcome<Vec<&str>> {
    let names: Vec<_> = list.split(',').map(str::trim).collect();
    let problem = if names.len() > MOST {
        format!("{} are named, and the limit is {MOST}", names.len())
    } else if names.len() > 1 && names.contains(&"") {
        format!("the list {list:.200} has an empty place")
    } else {
        return Ok(names);
    };
    Err(Failure::usage(problem, "Name each once, with commas between them."))
}

/// The id of the exchange with one of several bindings.
pub fn id_for(id: &str, binding: &str) -> String {
    format!("{id}:{binding}")
}

/// The ids that `given` stands for: its own, or else all that one request to several was given.
pub async fn expand(client: &Client, given: &ExchangeRef) -> Vec<String> {
    let (id, mut members) = (&given.exchange_id, Vec::new());
    let like = |exchange_id| ExchangeRef { exchange_id, caller: given.caller.clone() };
    if client.exchange(given.clone()).await.is_err_and(|error| error.is_not_found()) {
        let found = client.find_exchanges(like(id_for(id, ""))).await.unwrap_or_default();
        for member in found.exchange_ids {
            let exchange = client.exchange(like(member.clone())).await;
            members.extend(
                exchange.is_ok_and(|it| member == id_for(id, &it.binding)).then_some(member),
            );
        }
    }
    if members.len() > 1 { members } else { vec![id.clone()] }
}

/// Refuses names that are unknown, the asker's `own`, or two for one conversation.
pub async fn check_names(client: &Client, names: &[&str], own: &[String]) -> Outcome {
    let bindings = try_join_all(names.iter().map(|name| client.binding(name))).await?;
    for (at, binding) in bindings.iter().enumerate() {
        refuse_own_thread(client, &binding.name, own).await?;
        if let Some(twin) = bindings[..at].iter().find(|it| it.target == binding.target) {
            let detail = format!("`{}` and `{}` are one conversation", twin.name, binding.name);
            return Err(Failure::usage(detail, "Name each conversation once."));
        }
    }
    Ok(())
}

/// Says whose check failed, and that this kept the request from all of them.
pub fn none_sent(name: &str, failure: impl Into<Failure>) -> Failure {
    let mut failure = failure.into();
    failure.detail =
        format!("nothing was sent, as the request to {name} is refused: {}", failure.detail);
    failure
}

/// One of the exchanges to follow.
pub struct Member<F> {
    /// What it is printed under.
    pub label: String,
    pub exchange: ExchangeRef,
    /// Freezes or finds it.
    pub start: F,
}

/// Prints each reply as it arrives, and fails as the worst of them does.
pub async fn follow<F: Future<Output = relay_sdk::Result<Exchange>>>(
    client: &Client,
    members: Vec<Member<F>>,
    waiting: Waiting,
    until_final: bool,
    out: &Output,
) -> Outcome {
    let one = async |Member { label, exchange, start }: Member<F>| {
        let (mut interrupt, named) = (pin!(interrupt()), follow::named(&exchange));
        let mut latest = match follow::hand_over(&exchange.exchange_id, start, &mut interrupt).await
        {
            Ok(started) => started,
            Err(failure) => return print(label, None, waiting.raw, || Err(failure), out),
        };
        if waiting.no_wait && follow::is_going_well(&latest) {
            out.text(&format!("{}\n", latest.exchange_id))?;
            return Ok((label, Ok(json::object(&latest))));
        }
        let tracked = tokio::select! {
            biased;
            () = interrupt => Ok(()),
            ended = track(client, &label, &exchange, &mut latest, (waiting, until_final), out) => ended,
            () = tokio::time::sleep(waiting.timeout.unwrap_or(Duration::MAX)) => Ok(()),
        };
        let conclude = || match tracked {
            Ok(()) => follow::conclude(&latest, &named, out),
            Err(error) => Err(follow::cut_short(error.into(), &latest, &named)),
        };
        print(label, Some(&latest), waiting.raw, conclude, out)
    };
    sum_up("exchanges", try_join_all(members.into_iter().map(one)).await?, out)
}

async fn track(
    client: &Client,
    label: &str,
    exchange: &ExchangeRef,
    latest: &mut Exchange,
    (waiting, until_final): (Waiting, bool),
    out: &Output,
) -> relay_sdk::Result<()> {
    let (mut changes, mut told) = (client.watch(exchange.clone()), String::new());
    while !(latest.is_final() || latest.is_settled() && !until_final) {
        let news = follow::progress(latest).filter(|it| *it != told && latest.reason != "queued");
        if let Some(line) = news {
            out.note(format_args!("{label}: {line}"));
            told = line;
        }
        match changes.next().await {
            Some(Err(Error::Unreachable { .. })) if waiting.timeout.is_some() => {
                changes = client.watch(exchange.clone());
            }
            Some(change) => *latest = change?,
            None => break,
        }
    }
    Ok(())
}

/// How one of several came out, under its label.
pub type Labelled = (String, Outcome<Map<String, Value>>);

fn print(
    label: String,
    exchange: Option<&Exchange>,
    raw: bool,
    conclude: impl FnOnce() -> Outcome<Map<String, Value>>,
    out: &Output,
) -> Outcome<Labelled> {
    if let Some(answered) = exchange.filter(|it| it.remote_assistant_text.is_some()) {
        out.text(&heading(&label))?;
        View::new(out, raw, false).finish(answered)?;
        let has_ended =
            io::stdout().is_terminal() || answered.remote_assistant_text().ends_with('\n');
        out.text(if has_ended { "\n" } else { "\n\n" })?;
    }
    Ok(report(label, conclude(), out))
}

pub fn heading(label: &str) -> String {
    format!("==> {label} <==\n")
}

/// Prints the outcome if it is a failure.
pub fn report(label: String, outcome: Outcome<Map<String, Value>>, out: &Output) -> Labelled {
    let outcome = outcome.map_err(|mut failure| {
        failure.detail = format!("{label}: {}", failure.detail);
        out.report(&failure);
        failure
    });
    (label, outcome)
}

/// One result, with all of the outcomes in their order under `key`.
pub fn sum_up(key: &str, outcomes: Vec<Labelled>, out: &Output) -> Outcome {
    let (mut all, mut failed) = (Vec::new(), Vec::<(String, Exit, Reason)>::new());
    for (label, outcome) in outcomes {
        let (code, mut fields) = match outcome {
            Ok(fields) => (0, fields),
            Err(failure) => {
                failed.push((label.clone(), failure.exit, failure.reason.clone()));
                (failure.exit as u8, failure.into_json())
            }
        };
        fields.extend([("name".into(), json!(label)), ("exit_code".into(), json!(code))]);
        all.push(fields);
    }
    let result = Map::from_iter([(key.to_owned(), json!(all))]);
    let worst = failed.iter().max_by_key(|(_, exit, _)| WORSE.iter().position(|it| it == exit));
    let Some((_, exit, reason)) = worst else { return out.result(result, String::new) };
    let names: Vec<_> = failed.iter().map(|(label, ..)| label.as_str()).collect();
    let detail = format!("{} of {} did not succeed: {}", names.len(), all.len(), names.join(", "));
    Err(Failure::new(reason.clone(), detail, "").with_exit(*exit).with_result(result))
}
