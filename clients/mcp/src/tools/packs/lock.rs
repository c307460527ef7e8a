//! The tools that look at a blocked lane and free it.

use relay_kit::{Outcome, render::word};
use relay_sdk::Client;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::deliver::Receipt;
use crate::{call::Call, standing::Summary, tool::invalid};

/// Say which exchange holds up a conversation's queue, and whether it is stuck and can be ended.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct Diagnose {
    /// The id of any of your exchanges or prepared packs for that conversation.
    receipt_id: Option<String>,
    /// Instead: a name from relay_bindings.
    binding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::tools) struct Diagnosis {
    /// The id of the exchange that holds the queue; null if none does.
    holder: Option<String>,
    state: Option<String>,
    reason: String,
    /// How many exchanges wait behind it.
    waiting: u32,
    recoverable: bool,
    /// For relay_lock_recover.
    #[serde(rename = "lockToken")]
    lock_token: Option<String>,
}

pub(in crate::tools) async fn diagnose(args: Diagnose, call: Call) -> Outcome<Diagnosis> {
    let client = call.client().await?;
    let binding = lane(&call, &client, args.receipt_id, args.binding).await?;
    let lock = client.diagnose_lock(&binding).await?;
    Ok(Diagnosis {
        state: lock.held.then(|| word(lock.state())),
        holder: lock.held.then_some(lock.exchange_id),
        reason: lock.reason,
        waiting: lock.waiting,
        recoverable: lock.recoverable,
        lock_token: lock.held.then_some(lock.token),
    })
}

/// Read the conversation once more, then end the stuck exchange that holds up its queue. Its message
/// may have arrived and is never sent again; those queued behind it then go out. Ask the user first.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(in crate::tools) struct Recover {
    /// As for relay_lock_diagnose.
    receipt_id: Option<String>,
    binding: Option<String>,
    /// The diagnosis's `lockToken`.
    expected_lock_token: String,
    /// Must be true.
    confirm: bool,
}

pub(in crate::tools) async fn recover(args: Recover, call: Call) -> Outcome<Summary> {
    if !args.confirm {
        return Err(invalid("`confirm` must be true"));
    }
    let client = call.client().await?;
    let binding = lane(&call, &client, args.receipt_id, args.binding).await?;
    Ok(Summary::from(&client.recover_lock(&binding, &args.expected_lock_token).await?))
}

async fn lane(
    call: &Call,
    client: &Client,
    receipt_id: Option<String>,
    binding: Option<String>,
) -> Outcome<String> {
    match (receipt_id, binding) {
        (None, Some(binding)) => Ok(binding),
        (Some(id), None) => Ok(match Receipt::find(call, client, &id).await? {
            Receipt::Prepared(prepared) => prepared.binding,
            Receipt::Started(exchange) => exchange.binding,
        }),
        _ => Err(invalid("give exactly one of `receiptId` and `binding`")),
    }
}
