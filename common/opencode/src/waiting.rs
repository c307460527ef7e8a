//! What a running session is asking of a person. Its status shows it as merely busy.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use crate::{Api, Error, wire::Session};

/// How often a session is looked at while a person is being asked, or may be.
pub const LOOK_EVERY: Duration = Duration::from_millis(500);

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
    #[serde(default)]
    pub questions: Vec<Question>,
    tool: Option<Call>,
}

#[derive(Debug, Deserialize)]
pub struct Question {
    #[serde(rename = "question")]
    text: String,
    options: Vec<Choice>,
    /// More than one of the options may be chosen.
    #[serde(default)]
    pub multiple: bool,
}

#[derive(Debug, Deserialize)]
struct Choice {
    label: String,
    description: String,
}

impl Ask {
    /// What is asked, as words that go on "it asks".
    pub fn subject(&self) -> String {
        self.permission.as_ref().map_or_else(
            || "a question".to_owned(),
            |permission| format!("for the permission `{permission}`"),
        )
    }

    /// The commands, paths or questions, line by line.
    pub fn details(&self) -> String {
        let questions = self.questions.iter().map(Question::with_options);
        self.patterns.iter().cloned().chain(questions).collect::<Vec<_>>().join("\n")
    }
}

impl Question {
    pub fn with_options(&self) -> String {
        let options =
            self.options.iter().zip(1..).map(|(Choice { label, description }, number)| {
                format!("\n{number}. {label}: {description}")
            });
        self.text.clone() + &options.collect::<String>()
    }

    /// The labels of the options that `typed` gives by number, or else `typed` as it is.
    pub fn answer(&self, typed: &str) -> Vec<String> {
        let label = |number: &str| {
            let at = number.trim().parse::<usize>().ok()?.checked_sub(1)?;
            Some(self.options.get(at)?.label.clone())
        };
        let labels: Option<Vec<_>> = typed.split(',').map(label).collect();
        labels.filter(|it| self.multiple || it.len() == 1).unwrap_or_else(|| vec![typed.to_owned()])
    }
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

    /// Passes on a person's answers to the questions, in their order.
    pub async fn reply(
        &self,
        session: &Session,
        ask: &Ask,
        answers: &[Vec<String>],
    ) -> Result<(), Error> {
        let request = self.post(&["question", &ask.id, "reply"]);
        let body = json!({ "answers": answers });
        self.send(request.query(&[("directory", &session.directory)]).json(&body)).await.map(drop)
    }

    /// Returns once `ask` waits no longer, as when it was answered in OpenCode itself.
    pub async fn until_answered(&self, session: &Session, ask: &Ask) -> Result<(), Error> {
        while self.asks(session).await?.iter().any(|open| open.id == ask.id) {
            sleep(LOOK_EVERY).await;
        }
        Ok(())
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
