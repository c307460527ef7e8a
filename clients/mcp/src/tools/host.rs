//! The bindings, and the report that closes an operation of the host route.

use std::future::pending;

use relay_cli::{Outcome, render::word};
use relay_sdk::v1::{Binding, report_operation_request::Outcome as Reported};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    call::Call,
    hands::{Hands, HostTool, Operation, Purpose, Ticket},
    standing::{self, Standing},
    tool::{Effect, Tool, invalid},
};

/// List the conversations that the user has bound, and whether each may be sent to. Only the user
/// can bind one or allow sending, with `relay bind` in a terminal.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bindings {
    /// Only if you have read_thread and Relay has no browser: "chatgpt:<id>" of a conversation
    /// that the user is binding right now. The call waits, and hands you the read that this needs.
    await_bind: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Bound {
    /// What to do now, if anything.
    next: String,
    operation: Option<Operation>,
    bindings: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    name: String,
    target: String,
    /// chat, work or agent.
    mode: String,
    /// False also for your own thread, which cannot be asked.
    can_send: bool,
}

impl Tool for Bindings {
    const NAME: &'static str = "relay_bindings";
    const EFFECT: Effect = Effect::Looks;
    type Output = Bound;

    async fn run(self, call: &Call<'_>) -> Outcome<Bound> {
        let client = call.client().await?;
        let mut standing = Standing::default();
        if let Some(target) = self.await_bind {
            let purpose = Purpose::Bind { target: target.clone() };
            let hands = Hands::lend(&[HostTool::ReadThread], &target, purpose)
                .ok_or_else(|| invalid("`await_bind` must be chatgpt:<id>"))?;
            call.progress("waiting for the user's `relay bind`".to_owned());
            let deadline = call.deadline(None);
            standing.next =
                "Nobody ran `relay bind` meanwhile. Call again to go on waiting.".into();
            standing =
                standing.with(standing::attend(&client, Some(&hands), deadline, pending()).await?);
        }
        let own = call.thread().map(|thread| format!("codex:{thread}"));
        let row = |binding: Binding| Row {
            mode: word(binding.mode()),
            can_send: binding.allow_send && own.as_ref() != Some(&binding.target),
            name: binding.name,
            target: binding.target,
        };
        let bindings: Vec<_> = client.bindings().await?.into_iter().map(row).collect();
        if bindings.is_empty() && standing.next.is_empty() {
            standing.next = "Ask the user to run `relay bind NAME TARGET --allow-send`.".into();
        }
        Ok(Bound { next: standing.next, operation: standing.operation, bindings })
    }
}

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

impl Tool for Report {
    const NAME: &'static str = "relay_host_report";
    const EFFECT: Effect = Effect::Records;
    type Output = Standing;

    async fn run(self, call: &Call<'_>) -> Outcome<Standing> {
        let ticket: Ticket = self.ticket.parse()?;
        let outcome = match (self.result, self.error, self.denied) {
            (Some(Value::String(raw)), None, false) => Reported::Result(raw),
            (Some(json), None, false) => Reported::Result(json.to_string()),
            (None, Some(error), false) => Reported::Error(error),
            (None, None, true) => Reported::Denial(String::new()),
            _ => return Err(invalid("give exactly one of `result`, `error` and `denied`")),
        };
        let client = call.client().await?;
        let accepted = ticket.report(&client, outcome).await?;
        let mut standing = match ticket.hands.purpose() {
            Purpose::Exchange { id, .. } => {
                let (exchange, deadline) =
                    (client.exchange(id).await?, call.deadline(self.wait_seconds));
                standing::wait(call, &client, exchange, Some(&ticket.hands), deadline).await?
            }
            Purpose::Bind { .. } => {
                ticket.hands.leave(&client).await;
                Standing {
                    next: "relay_bindings shows whether it is bound.".into(),
                    ..Standing::default()
                }
            }
        };
        if !accepted {
            standing.next.insert_str(0, "That report came late or twice, and was not used. ");
        }
        Ok(standing)
    }
}
