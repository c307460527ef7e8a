//! The tools that an agent lends to Relay: its side of the host route.

use std::{fmt, str::FromStr, time::Duration};

use relay_kit::{Failure, Outcome, Reason};
use relay_proto::time::span;
use relay_sdk::{
    Client, Error,
    v1::{HostOperation, ReportOperationRequest, TakeOperationRequest, report_operation_request},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use crate::tool::invalid;

const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HostTool {
    ReadThread,
    SendMessageToThread,
}

/// One call for you to make with your own host tool.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Operation {
    pub tool: String,
    /// Pass these exactly as they are.
    pub arguments: Map<String, Value>,
    /// For relay_host_report.
    pub ticket: String,
}

/// An agent's tools, lent for one purpose.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LentTools {
    can_read: bool,
    can_send: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Purpose {
    Exchange { binding: String, id: String },
    Bind { target: String },
}

/// Everything that a report needs, so that it can be made to a server started afresh.
#[derive(Debug, PartialEq)]
pub(crate) struct Ticket {
    operation_id: String,
    pub lent: LentTools,
}

impl LentTools {
    /// `None` without tools, and for a target that the host route does not serve.
    pub fn lend(tools: &[HostTool], target: &str, purpose: Purpose) -> Option<Self> {
        (!tools.is_empty() && target.starts_with("chatgpt:")).then(|| Self {
            can_read: tools.contains(&HostTool::ReadThread),
            can_send: tools.contains(&HostTool::SendMessageToThread),
            purpose,
        })
    }

    /// Names the conversation, and offers no tool.
    fn empty_offer(&self) -> TakeOperationRequest {
        let empty = TakeOperationRequest::default();
        match self.purpose.clone() {
            Purpose::Exchange { binding, .. } => TakeOperationRequest { binding, ..empty },
            Purpose::Bind { target } => TakeOperationRequest { target, ..empty },
        }
    }

    fn offer(&self) -> TakeOperationRequest {
        let Self { can_read, can_send, .. } = *self;
        TakeOperationRequest { can_read, can_send, ..self.empty_offer() }
    }

    /// Makes the route available, so that it is chosen for what is started next.
    pub async fn arrive(&self, client: &Client) -> Outcome {
        let offer = TakeOperationRequest { declare_only: true, ..self.offer() };
        match client.take_operation(offer).await {
            Err(error) if !is_outage(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Lets another carrier take over at once. Failing that, the route lapses by itself.
    pub async fn leave(&self, client: &Client) {
        let _ = client.take_operation(self.empty_offer()).await;
    }

    /// One wait for an operation. It may end empty-handed before `deadline`.
    pub async fn take(&self, client: &Client, deadline: Instant) -> Outcome<Option<Operation>> {
        let wait = Some(span(deadline.saturating_duration_since(Instant::now())));
        match client.take_operation(TakeOperationRequest { wait, ..self.offer() }).await {
            Ok(operation) => operation.map(|operation| self.operation(operation)).transpose(),
            Err(error) if is_outage(&error) => {
                sleep(RETRY).await;
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn operation(&self, taken: HostOperation) -> Outcome<Operation> {
        let arguments = serde_json::from_str(&taken.arguments_json).map_err(|why| {
            let remedy = "Use one version of Relay throughout.";
            Failure::new(Reason::UnexpectedAnswer, why.to_string(), remedy)
        })?;
        let ticket = Ticket { operation_id: taken.operation_id, lent: self.clone() };
        Ok(Operation { tool: taken.tool, arguments, ticket: ticket.to_string() })
    }
}

/// Without the host route an exchange goes on through another carrier, or waits.
fn is_outage(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. })
        || matches!(error.reason(), "carrier_unavailable" | "carrier_incapable")
}

impl Ticket {
    /// Whether anything was still waiting for the report.
    pub async fn report(
        &self,
        client: &Client,
        outcome: report_operation_request::Outcome,
    ) -> Outcome<bool> {
        let TakeOperationRequest { binding, target, .. } = self.lent.empty_offer();
        let operation_id = self.operation_id.clone();
        let report =
            ReportOperationRequest { binding, target, operation_id, outcome: Some(outcome) };
        Ok(client.report_operation(report).await?)
    }
}

/// No name, id or target holds a slash.
impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LentTools { can_read, can_send, purpose } = &self.lent;
        let tools =
            [(can_read, "r"), (can_send, "s")].map(|(has, mark)| if *has { mark } else { "" });
        write!(f, "{}/{}/", self.operation_id, tools.concat())?;
        match purpose {
            Purpose::Exchange { binding, id } => write!(f, "{binding}/{id}"),
            Purpose::Bind { target } => f.write_str(target),
        }
    }
}

impl FromStr for Ticket {
    type Err = Failure;

    fn from_str(text: &str) -> Outcome<Self> {
        let parts: Vec<_> = text.trim().split('/').collect();
        let purpose = match parts[..] {
            [_, _, binding, id] => Purpose::Exchange { binding: binding.into(), id: id.into() },
            [_, _, target] => Purpose::Bind { target: target.into() },
            _ => return Err(invalid("`ticket` must be the operation's own, unchanged")),
        };
        let (operation_id, tools) = (parts[0].to_owned(), parts[1]);
        let lent =
            LentTools { can_read: tools.contains('r'), can_send: tools.contains('s'), purpose };
        Ok(Self { operation_id, lent })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_carries_the_declared_tools_and_their_purpose() {
        for purpose in [
            Purpose::Exchange { binding: "chat".into(), id: "ask:1".into() },
            Purpose::Bind { target: "chatgpt:c".into() },
        ] {
            let lent = LentTools::lend(&[HostTool::ReadThread], "chatgpt:c", purpose).unwrap();
            let ticket = Ticket { operation_id: "0f".into(), lent };
            assert_eq!(ticket.to_string().parse::<Ticket>().unwrap(), ticket);
        }
        assert!("0f".parse::<Ticket>().is_err());
    }
}
