//! The host route: ChatGPT conversations through the tools of an agent in the Codex desktop app.
//!
//! Only that agent may call `read_thread` and `send_message_to_thread`, so each read and send is
//! put on a queue, where the agent takes it and later reports the raw result. This is a carrier of
//! its own, named [`NAME`], so that bindings and receipts can tell it from the native one.

#[cfg(feature = "fuzz")]
pub mod fuzz;
mod queue;
mod read;
mod service;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use relay_carrier::{Action, Carrier, Host, Placement, Record, Spelling};
use relay_proto::{
    MAX_MESSAGE_BYTES,
    carrier::{
        Activity, Cleanup, Fate, Observation, ObserveRequest, Obstacle, ObstacleCode, Route,
        observe_request::Window,
    },
    v1::{host_route_service_server::HostRouteServiceServer, report_operation_request::Outcome},
};
use relay_service::{Listener, Settings, settings::Interval};
use serde_json::json;

use self::{
    queue::{Queue, Tool, Unanswered},
    read::{MAX_ITEM_CHARS, MAX_TURNS, ThreadRead},
};
use crate::{boundary::last_message, conversation_id, unavailable};

/// What bindings and receipts call this carrier.
pub const NAME: &str = "host";

/// A model needs about this long to repeat the longest message that a read can hold.
const MAX_PATIENCE: Duration = Duration::from_secs(120);

relay_service::group! {
    pub struct AgentSettings {
        /// How long an agent on [the host route](mcp.md#the-host-route) has to report a read, at
        /// most `2m`. It has twice as long to report a send.
        host_patience: Interval = "2m",
    }
}

/// Opens the carrier's journal, and adds the agents' side of the route to `listener`.
pub fn open(
    settings: &Settings,
    listener: Listener,
) -> Result<(Carrier, Listener), relay_carrier::Error> {
    let patience = settings.read::<AgentSettings>()?.host_patience.0;
    let is_valid = !patience.is_zero() && patience <= MAX_PATIENCE;
    settings.ensure(is_valid, "host_patience", "it must be above 0 and at most 2m")?;
    let queue = Arc::new(Queue::new(patience));
    let agents = HostRouteServiceServer::from_arc(queue.clone())
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    Ok((Carrier::open(NAME, Arc::new(AgentHost { queue }), settings)?, listener.also(agents)))
}

struct AgentHost {
    queue: Arc<Queue>,
}

impl AgentHost {
    async fn read(&self, target: &str, turns: u32) -> Result<ThreadRead, Obstacle> {
        let arguments = json!({
            "threadId": conversation_id(target),
            "turnLimit": turns.clamp(1, MAX_TURNS),
            "maxOutputCharsPerItem": MAX_ITEM_CHARS,
        });
        let read = match self.queue.perform(target, Tool::Read, &arguments, None).await? {
            Outcome::Result(raw) => ThreadRead::parse(&raw, target)?,
            // What the agent wrote is left out of every obstacle: it may quote the conversation.
            Outcome::Error(_) => return Err(unavailable("the agent's read_thread failed")),
            Outcome::Denial(_) => return Err(denied(Tool::Read)),
        };
        self.queue.remember(target, read.clone());
        Ok(read)
    }

    async fn window(&self, target: &str, window: Option<Window>) -> Result<Observation, Obstacle> {
        match window {
            Some(Window::After(boundary)) => {
                // The agent repeats every word that it reads, so ask for little first.
                let seen = self.read(target, 2).await?.after(&boundary.message_id);
                if seen.boundary_seen || !seen.cut_off {
                    return Ok(seen);
                }
                Ok(self.read(target, MAX_TURNS).await?.after(&boundary.message_id))
            }
            Some(Window::LastTurns(turns)) => Ok(self.read(target, turns).await?.last(turns)),
            None => Ok(self.read(target, 1).await?.last(1)),
        }
    }

    /// An agent that cannot read leaves the check to the carrier that observed the boundary.
    async fn check(&self, target: &str, boundary: Option<&str>) -> Result<(), Obstacle> {
        self.queue.expect(target, Tool::Send)?;
        let read = match self.queue.just_read(target) {
            Some(read) => read,
            None if self.queue.expect(target, Tool::Read).is_ok() => self.read(target, 1).await?,
            None => return Ok(()),
        };
        let seen = read.last(1);
        if seen.activity() != Activity::Idle {
            Err(Obstacle::new(ObstacleCode::Busy, "the conversation is not known to be idle"))
        } else if last_message(&seen.turns) != boundary {
            Err(Obstacle::new(ObstacleCode::BoundaryMoved, "the conversation has moved on"))
        } else {
            Ok(())
        }
    }
}

#[async_trait::async_trait]
impl Host for AgentHost {
    fn routes(&self) -> Vec<Route> {
        let served = Route {
            target_kind: relay_chatgpt::KIND.into(),
            through_agent: true,
            can_observe: true,
            can_send: true,
            // An agent that offers its tools means them to be used before the browser.
            cost: 5,
            trims_edges: true,
            // Codex cuts the middle out of a tool's result from 10,000 bytes on, and the agent
            // must get the whole text, escaped as JSON.
            max_bytes: 4_000,
            forbidden_characters: "\0\r".into(),
            ..Route::default()
        };
        let wraps = "the host route wraps what it sends to a Codex thread";
        let declined = Some(Obstacle::new(ObstacleCode::UnsupportedText, wraps));
        vec![served, Route { target_kind: "codex".into(), declined, ..Route::default() }]
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        relay_chatgpt::resolve(spelling, relay_chatgpt::ORIGIN)
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        self.window(&request.target, request.window).await.unwrap_or_else(Observation::from)
    }

    async fn submit(&self, action: Action) -> Fate {
        self.prepare_and_submit(action, &Record::already_written()).await
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        const NOT_HANDED_OUT: &str = "the send was never handed to an agent";
        let Action { target, attempt_id, text, placement, .. } = action;
        let prepare = async {
            record.check().await?;
            let Placement::After(boundary) = placement else {
                return Err(Obstacle::new(ObstacleCode::Incapable, "the host route cannot steer"));
            };
            self.check(&target, boundary.as_deref()).await?;
            record.write().await
        };
        if let Err(obstacle) = prepare.await {
            return Fate::not_accepted(obstacle, NOT_HANDED_OUT);
        }
        let arguments = json!({ "threadId": conversation_id(&target), "prompt": text });
        let failed = |detail| Obstacle::new(ObstacleCode::HostError, detail);
        match self.queue.perform(&target, Tool::Send, &arguments, Some(attempt_id)).await {
            Ok(Outcome::Result(raw)) if read::acknowledges(&raw, &target) => {
                Fate::acknowledged("the agent reported that send_message_to_thread returned")
            }
            Ok(Outcome::Result(_) | Outcome::Error(_)) => Fate::unknown(
                failed("the agent's send_message_to_thread did not report success"),
                "such a send is known to arrive in spite of an error",
            ),
            Ok(Outcome::Denial(_)) => Fate::not_accepted(
                denied(Tool::Send),
                "the agent reported that permission was refused and the call never made",
            ),
            Err(silence @ Unanswered::NoReport) => Fate::unknown(
                silence.into(),
                "the send was handed to an agent, which did not report",
            ),
            Err(absence) => Fate::not_accepted(absence.into(), NOT_HANDED_OUT),
        }
    }

    fn withdraw(&self, target: &str, attempt_id: &str) {
        self.queue.withdraw(target, attempt_id);
    }

    async fn release(&self, _: &str) -> Cleanup {
        Cleanup { released: true, proof: "the host route holds no lock or attachment".into() }
    }
}

impl From<Unanswered> for Obstacle {
    fn from(unanswered: Unanswered) -> Self {
        let code = match unanswered {
            Unanswered::Lacks(_) => ObstacleCode::Incapable,
            Unanswered::Withdrawn => ObstacleCode::Sealed,
            Unanswered::NoAgent | Unanswered::NoReport => ObstacleCode::Unavailable,
        };
        Self::new(code, unanswered.to_string())
    }
}

fn denied(tool: Tool) -> Obstacle {
    let detail = format!("the agent was refused permission to call {tool}");
    Obstacle::new(ObstacleCode::Denied, detail)
}
