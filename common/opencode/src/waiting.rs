//! What a running session is asking of a person. Its status shows it as merely busy.

use serde::Deserialize;
use serde_json::json;

use crate::{Api, Error, wire::Session};

/// A request for permission, or a question.
#[derive(Debug, Deserialize)]
pub struct Ask {
    pub id: String,
    #[serde(rename = "sessionID")]
    session_id: String,
    /// What is to be permitted, such as `bash`. A question has none.
    pub permission: Option<String>,
    /// The commands or paths that it is for.
    #[serde(default)]
    pub patterns: Vec<String>,
    tool: Option<Call>,
}

#[derive(Debug, Deserialize)]
struct Call {
    #[serde(rename = "messageID")]
    message_id: String,
}

impl Api {
    /// What `session` and its subagents are waiting for.
    pub async fn asks(&self, session: &Session) -> Result<Vec<Ask>, Error> {
        let mut listed: Vec<Ask> = self.read(self.get_beside(session, &["permission"])).await?;
        listed.extend(self.read::<Vec<Ask>>(self.get_beside(session, &["question"])).await?);
        let mut asks = Vec::new();
        for ask in listed {
            if self.descends(&ask.session_id, &session.id).await?
                && self.is_live(&ask, session).await?
            {
                asks.push(ask);
            }
        }
        Ok(asks)
    }

    /// Passes on a person's answer to a request for permission. A yes holds for this once.
    pub async fn answer(&self, session: &Session, ask: &Ask, allow: bool) -> Result<(), Error> {
        let request = self.post(&["permission", &ask.id, "reply"]);
        let body = json!({ "reply": if allow { "once" } else { "reject" } });
        self.send(request.query(&[("directory", &session.directory)]).json(&body)).await.map(drop)
    }

    async fn descends(&self, session: &str, ancestor: &str) -> Result<bool, Error> {
        let mut next = Some(session.to_owned());
        while let Some(id) = next {
            if id == ancestor {
                return Ok(true);
            }
            next = match self.session(&id).await {
                Err(Error::NotFound) => None,
                session => session?.parent_id,
            };
        }
        Ok(false)
    }

    /// A request stays listed after the run that made it was aborted.
    async fn is_live(&self, ask: &Ask, beside: &Session) -> Result<bool, Error> {
        let Some(call) = &ask.tool else {
            return Ok(self.running_beside(beside).await?.contains(&ask.session_id));
        };
        let step = self.message(&ask.session_id, &call.message_id).await?;
        Ok(step.is_some_and(|step| step.info.time.completed.is_none()))
    }
}
