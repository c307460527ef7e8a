//! Reading a bound conversation, and sending a pack to one.

use relay_sdk::v1::{
    self, Delivery, ReadConversationRequest, ReadConversationResponse, ResendPolicy,
    StartExchangeRequest,
};
use relay_sdk::{Client, Progress, Result};

use crate::history::local_id;
use crate::text::sha256;
use crate::{History, Message, Pack, Role, SourceKind};

/// The most that the API reads at once.
const MAX_TURNS: u32 = 10_000;

/// The conversation bound as `binding`, under the ids that its host's own export would give it.
pub async fn read(client: &Client, binding: &str) -> Result<History> {
    let (binding, title) = (binding.to_owned(), Some(binding.to_owned()));
    let request = ReadConversationRequest { binding, last_turns: MAX_TURNS, ..Default::default() };
    Ok(History { title, ..client.read(request).await?.into() })
}

/// The request that sends `pack` once. Its id comes from the target and the prompt, so starting it
/// again finds the first exchange. The counter passes only exchanges that provably sent nothing.
pub async fn request(client: &Client, pack: &Pack, binding: &str) -> Result<StartExchangeRequest> {
    let (target, prompt) = (client.binding(binding).await?.target, pack.prompt());
    let digest = sha256(format!("{target}\n{prompt}"));
    let mut counter = 0;
    let exchange_id = loop {
        counter += 1;
        let id = format!("pack-{digest:.32}-{counter}");
        match client.exchange(&id).await {
            Ok(earlier) if earlier.is_final() && earlier.delivery() == Delivery::NotSent => {}
            Err(error) if !error.is_not_found() => return Err(error),
            _ => break id,
        }
    };
    Ok(StartExchangeRequest {
        exchange_id,
        binding: binding.to_owned(),
        request: prompt.into(),
        resend: ResendPolicy::Never.into(),
        ..Default::default()
    })
}

impl From<ReadConversationResponse> for History {
    fn from(read: ReadConversationResponse) -> Self {
        let (host, id) = read.target.split_once(':').unwrap_or_default();
        let is_codex = host == "codex";
        let mut warnings = Vec::new();
        if read.cut_off || read.messages.iter().any(|message| message.cut_off) {
            warnings.push("only part of the conversation could be read".to_owned());
        }
        let spoken = read.messages.into_iter().filter(|message| !message.text.is_empty());
        let messages = (1..).zip(spoken).map(|(number, message)| Message {
            local_id: local_id(number),
            thread_id: Some(id.to_owned()),
            role: if message.role() == v1::Role::User { Role::User } else { Role::Assistant },
            turn_id: Some(message.turn_id).filter(|turn| is_codex && !turn.is_empty()),
            message_id: Some(message.id).filter(|id| !message.provisional && !id.is_empty()),
            text: message.text,
            timestamp: None,
            source_uri: Some(read.target.clone()),
            source_kind: if is_codex { SourceKind::AppServer } else { SourceKind::default() },
            hidden: message.synthetic,
            unabridged: None,
        });
        let (id, messages) = (Some(id.to_owned()), messages.collect());
        Self { id, title: None, source_uri: Some(read.target), warnings, messages }
    }
}
