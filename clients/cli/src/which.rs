//! Finding the exchange that a command means: by its id, by the beginning of one, or the newest.

use relay_kit::{Failure, Outcome, Output, Reason, several};
use relay_sdk::{
    Client, ExchangeRef,
    v1::{Exchange, ExchangeKind, ListExchangesRequest},
};

/// How far back the newest question is looked for, past steers and wake-ups.
const NEWEST: usize = 20;

/// One exchange, for a command that changes nothing.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Which {
    /// The exchange's id, or a beginning that no other id has [default: your newest]
    id: Option<String>,

    /// Whose id it is, if another caller's; needs the admin right
    #[arg(long, value_name = "NAME", requires = "id", display_order = 30)]
    caller: Option<String>,
}

impl Which {
    /// This one, and then `more` of the same caller's. The id of a request to several stands for
    /// all of its exchanges.
    pub(crate) async fn and(self, more: Vec<String>, client: &Client) -> Outcome<Vec<Self>> {
        let Some(first) = &self.id else { return Ok(vec![self]) };
        let mut all = Vec::new();
        for id in several::split(&[vec![first.clone()], more].concat().join(","))? {
            let caller = self.caller.clone().unwrap_or_default();
            let ids =
                several::expand(client, &ExchangeRef { exchange_id: id.to_owned(), caller }).await;
            all.extend(
                ids.into_iter().map(|id| Self { id: Some(id), caller: self.caller.clone() }),
            );
        }
        Ok(all)
    }

    /// The exchange as it stands, and how later calls and hints name it.
    pub(crate) async fn find(
        self,
        client: &Client,
        out: &Output,
    ) -> Outcome<(Exchange, ExchangeRef)> {
        let caller = self.caller.unwrap_or_default();
        let exchange_id = match self.id {
            None => newest(client, out).await?,
            Some(exchange_id) => {
                let given = ExchangeRef { exchange_id, caller: caller.clone() };
                match client.exchange(given.clone()).await {
                    Err(error) if error.is_not_found() => {
                        complete(client, &given, error, out).await?
                    }
                    found => return Ok((found?, given)),
                }
            }
        };
        let meant = ExchangeRef { exchange_id, caller };
        Ok((client.exchange(meant.clone()).await?, meant))
    }
}

async fn newest(client: &Client, out: &Output) -> Outcome<String> {
    let mut found = client.exchanges(ListExchangesRequest::default(), NEWEST).await?;
    // Whoever has just steered a turn still means the question that began it.
    found.sort_by_key(|it| it.kind() == ExchangeKind::Steer || !it.wake_up_of.is_empty());
    let newest = found.into_iter().next();

    let remedy = "Start one with `relay ask NAME TEXT`.";
    let none = || Failure::new(Reason::ExchangeNotFound, "you have no exchange yet", remedy);
    let Exchange { exchange_id, binding, .. } = newest.ok_or_else(none)?;
    out.note(format_args!("your newest exchange is {exchange_id}, on {binding}"));
    Ok(exchange_id)
}

async fn complete(
    client: &Client,
    given: &ExchangeRef,
    unknown: relay_sdk::Error,
    out: &Output,
) -> Outcome<String> {
    let beginning = &given.exchange_id;
    let found = client.find_exchanges(given.clone()).await.unwrap_or_default();
    match &found.exchange_ids[..] {
        [id] if found.other_callers.is_empty() && !cuts_a_number(beginning, id) => {
            out.note(format_args!("`{beginning}` is taken to mean {id}"));
            Ok(id.clone())
        }
        _ => Err(explain(client, given, unknown).await),
    }
}

/// `job-4` is most likely an id of its own that was never started, and not short for `job-42`.
fn cuts_a_number(beginning: &str, id: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let goes_on = id.strip_prefix(beginning).is_some_and(|rest| rest.starts_with(is_digit));
    goes_on
        && beginning.ends_with(is_digit)
        && id.split(':').all(|part| uuid::Uuid::try_parse(part).is_err())
}

/// Adds to an unknown id which exchanges may have been meant.
pub(crate) async fn explain(
    client: &Client,
    given: &ExchangeRef,
    error: relay_sdk::Error,
) -> Failure {
    if !error.is_not_found() {
        return error.into();
    }
    let found = client.find_exchanges(given.clone()).await.unwrap_or_default();
    let failure = Failure::from(error);
    let flags: Vec<_> = found.other_callers.iter().map(|it| format!("--caller {it}")).collect();
    if !flags.is_empty() {
        failure.with_remedy(format!("Another caller has that id. Add {}.", flags.join(" or ")))
    } else if !found.exchange_ids.is_empty() {
        let ids = found.exchange_ids.join("\n  ");
        failure.with_remedy(format!("Give the whole id. These begin that way:\n  {ids}"))
    } else {
        failure
    }
}
