//! The pinned conversation, and waiting for its next instruction.

use std::time::Duration;

use relay_kit::{Failure, Outcome, Output, Reason, render::word};
use relay_sdk::{
    Client, Error,
    v1::{Message, ReadConversationRequest, ReadConversationResponse, TextForm},
};
use tokio::time::{Instant, sleep};

use crate::{
    events,
    exchange::{patiently, writable_binding},
    instruction::{self, Past, Rejection},
};

/// Between reads the loop pauses for a quarter of the time that it has waited, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Relay's reasons for "this is not the conversation that was bound".
const CHANGES: [&str; 4] =
    ["identity_changed", "mode_changed", "target_not_found", "binding_not_found"];

pub struct Advisor {
    pub name: String,
    pub conversation: String,
    client: Client,
    out: Output,
}

#[derive(PartialEq)]
enum Heard {
    Instruction(Message),
    Rejected(Rejection, Option<String>),
    Unreadable(String),
}

impl Advisor {
    pub async fn pin(client: Client, name: &str, out: Output) -> Outcome<Self> {
        let binding = writable_binding(&client, name).await?;

        Ok(Self { name: name.to_owned(), conversation: binding.target, client, out })
    }

    /// Fails if the name has been bound to another conversation.
    pub async fn check(&self) -> Outcome {
        let binding = patiently(async || self.client.binding(&self.name).await).await;
        self.check_target(&binding.map_err(|error| self.failure(error))?.target)
    }

    fn check_target(&self, target: &str) -> Outcome {
        let change = if target == self.conversation { "" } else { "identity_changed" };
        self.check_reason(change, &format!("it is now bound to {target}"))
    }

    /// Fails if `reason` says that the conversation has changed.
    pub fn check_reason(&self, reason: &str, detail: &str) -> Outcome {
        if !CHANGES.contains(&reason) {
            return Ok(());
        }
        events::conversation_changed(&self.conversation, reason);
        let detail = format!("`{}` was {}, but {detail}", self.name, self.conversation);
        let remedy = "Start the loop again on the conversation that you mean. Each one keeps its \
                      own worker and any handover that it is owed.";
        Err(Failure::new(Reason::ConversationChanged, detail, remedy))
    }

    fn failure(&self, error: Error) -> Failure {
        self.check_reason(error.reason(), &error.to_string()).err().unwrap_or_else(|| error.into())
    }

    pub async fn next_instruction(&self, past: Past<'_>) -> Outcome<Message> {
        let (started, mut told) = (Instant::now(), None);
        loop {
            let heard = self.listen(past).await?;
            match &heard {
                Heard::Instruction(message) => return Ok(message.clone()),
                _ if told.as_ref() == Some(&heard) => {}
                Heard::Rejected(rejection, id) => {
                    events::instruction_rejected(&word(rejection), id.as_deref());
                    self.out.note(format_args!("waiting: {rejection}"));
                }
                Heard::Unreadable(why) => self.out.note(format_args!("waiting: {why}")),
            }
            told = Some(heard);
            sleep((started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// The instruction that is there now, if any.
    pub async fn present_instruction(&self, past: Past<'_>) -> Outcome<Option<Message>> {
        Ok(if let Heard::Instruction(message) = self.listen(past).await? {
            Some(message)
        } else {
            None
        })
    }

    async fn listen(&self, past: Past<'_>) -> Outcome<Heard> {
        self.check().await?;
        let seen = match self.read_source(past).await {
            Ok(seen) => seen,
            Err(error) => {
                return match Reason::of(&error) {
                    Reason::BoundaryNotSeen => Ok(Heard::Rejected(Rejection::Older, None)),
                    Reason::CarrierUnavailable | Reason::HostError => {
                        Ok(Heard::Unreadable(format!("{error}\n  {}", error.remedy())))
                    }
                    _ => Err(self.failure(error)),
                };
            }
        };
        self.check_target(&seen.target)?;
        self.check_reason(&seen.reason, &seen.detail)?;
        Ok(match instruction::judge(&seen, past) {
            Ok(message) => Heard::Instruction(message),
            Err(Rejection::Unfinished | Rejection::NoReply) if !seen.reason.is_empty() => {
                Heard::Unreadable(seen.detail)
            }
            Err(rejection) => {
                let id = instruction::newest(&seen).map(|message| message.id.clone());
                Heard::Rejected(rejection, id)
            }
        })
    }

    /// A page gives a reply's Markdown source only to a read that begins at a message.
    async fn read_source(&self, past: Past<'_>) -> Result<ReadConversationResponse, Error> {
        let seen = self.read(past.after).await?;
        let is_rendered =
            instruction::judge(&seen, past).is_ok_and(|it| it.form() == TextForm::Rendered);
        // The source may have a block that the rendering lacks.
        let is_partial = seen.messages.iter().any(|it| it.final_answer && it.cut_off);
        match &seen.messages[..] {
            [request, _, ..] if (is_rendered || is_partial) && past.after.is_none() => {
                self.read(Some(&request.id)).await
            }
            _ => Ok(seen),
        }
    }

    async fn read(&self, after: Option<&str>) -> Result<ReadConversationResponse, Error> {
        let request = ReadConversationRequest {
            binding: self.name.clone(),
            last_turns: u32::from(after.is_none()),
            after_message_id: after.unwrap_or_default().to_owned(),
            via: Vec::new(),
        };
        patiently(async || self.client.read(request.clone()).await).await
    }
}
