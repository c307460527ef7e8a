//! The report that closes an operation of the host route.

use relay_kit::Outcome;
use relay_sdk::v1::report_operation_request::Outcome as Reported;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    call::Call,
    host_tools::{Purpose, Ticket},
    standing::{self, Standing},
    tool::invalid,
};

/// Report what came of an `operation` that Relay handed you, with exactly one of `result`, `error`
/// and `denied`. It then goes on waiting as relay_wait does, and may hand you the next operation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    /// The operation's ticket.
    ticket: String,
    /// Everything that the tool returned, unchanged: never shortened, tidied or summarised.
    #[schemars(extend("type" = ["string", "object", "array", "null"]))]
    result: Option<Value>,
    /// The tool's error, or why you have no result. A send may have arrived all the same.
    error: Option<String>,
    /// Only if permission for the call was refused, so that it was never made.
    #[serde(default)]
    denied: bool,
    wait_seconds: Option<u32>,
}

pub(super) async fn report(args: Report, call: Call) -> Outcome<Standing> {
    let ticket: Ticket = args.ticket.parse()?;
    let outcome = match (args.result, args.error, args.denied) {
        (Some(Value::String(raw)), None, false) => Reported::Result(raw),
        (Some(json), None, false) => Reported::Result(json.to_string()),
        (None, Some(error), false) => Reported::Error(error),
        (None, None, true) => Reported::Denial(String::new()),
        _ => return Err(invalid("give exactly one of `result`, `error` and `denied`")),
    };
    let client = call.client().await?;
    let accepted = ticket.report(&client, outcome).await?;
    let mut standing = match &ticket.lent.purpose {
        Purpose::Exchange { id, .. } => {
            let (exchange, deadline) =
                (client.exchange(id).await?, call.deadline(args.wait_seconds));
            standing::wait(&call, &client, exchange, Some(&ticket.lent), deadline).await?
        }
        Purpose::Bind { .. } => {
            ticket.lent.leave(&client).await;
            let next = "relay_bindings shows whether it is bound.".into();
            Standing { next, ..Standing::default() }
        }
    };
    if !accepted {
        standing.next.insert_str(0, "That report came late or twice, and was not used. ");
    }
    Ok(standing)
}
