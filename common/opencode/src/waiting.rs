//! What a running session is asking of a person. Its status shows it as merely busy.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::time::sleep;

use crate::{Api, Error, wire::Session};

/// How often a session is looked at while a person is being asked, or may be.
pub const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A request for permission, or a question.
#[derive(Debug, Deserialize)]
pub struct Ask {
    id: String,
    #[serde(rename = "sessionID")]
    session_id: String,
    /// What is to be permitted, such as `bash`. A question has none.
    permission: Option<String>,
    /// The commands or paths that it is for.
    #[serde(default)]
    patterns: Vec<String>,
    #[serde(default)]
    questions: Vec<Question>,
    /// Each tool has its own fields here.
    metadata: Option<Box<RawValue>>,
    tool: Option<Call>,
}

#[derive(Debug, Deserialize)]
struct Question {
    #[serde(rename = "question")]
    text: String,
    options: Vec<Choice>,
    /// More than one of the options may be chosen.
    #[serde(default)]
    multiple: bool,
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
        let metadata = self.metadata.as_ref().and_then(|it| serde_json::from_str(it.get()).ok());
        let metadata: Value = metadata.unwrap_or_default();
        let mut lines = self.patterns.clone();
        // The patterns name only the pieces that need permission, but a yes allows all of this.
        let whole = ["command", "diff"].into_iter().filter_map(|name| metadata[name].as_str());
        lines.extend(whole.filter(|whole| self.patterns != [*whole]).map(String::from));
        lines.extend(self.questions.iter().map(Question::with_options));
        lines.join("\n")
    }

    /// The body of the reply, from the lines that a person types. A yes holds for this once.
    async fn reply(&self, mut typed: impl AsyncFnMut(&str) -> Option<String>) -> Option<Value> {
        if self.permission.is_some() {
            let line = typed("Allow it this once? [y/N]").await?;
            let allows = ["y", "yes"].contains(&line.trim().to_lowercase().as_str());
            return Some(json!({ "reply": if allows { "once" } else { "reject" } }));
        }
        let mut answers = Vec::new();
        while let Some(question) = self.questions.get(answers.len()) {
            let how = if question.multiple { "numbers with commas" } else { "a number" };
            let (number, count) = (answers.len() + 1, self.questions.len());
            let line = typed(&format!("Answer {number} of {count}, as {how} or in words:")).await?;
            if !line.trim().is_empty() {
                answers.push(question.answer(line.trim()));
            }
        }
        Some(json!({ "answers": answers }))
    }
}

impl Question {
    fn with_options(&self) -> String {
        let options =
            self.options.iter().zip(1..).map(|(Choice { label, description }, number)| {
                format!("\n{number}. {label}: {description}")
            });
        self.text.clone() + &options.collect::<String>()
    }

    /// The labels of the options that `typed` gives by number, or else `typed` as it is.
    fn answer(&self, typed: &str) -> Vec<String> {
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

    /// Has a person answer `ask`, and passes that on. `typed` shows a question and gives their
    /// line. False if it has none to give, which leaves `ask` open.
    pub async fn put(
        &self,
        session: &Session,
        ask: &Ask,
        typed: impl AsyncFnMut(&str) -> Option<String>,
    ) -> Result<bool, Error> {
        let reply = tokio::select! {
            reply = ask.reply(typed) => reply,
            answered = self.until_answered(session, ask) => return answered.map(|()| true),
        };
        let Some(reply) = reply else { return Ok(false) };
        let kind = if ask.permission.is_some() { "permission" } else { "question" };
        let request = self.post(&[kind, &ask.id, "reply"]).json(&reply);
        match self.send(request.query(&[("directory", &session.directory)])).await {
            Ok(_) | Err(Error::NotFound) => Ok(true),
            Err(error) => Err(error),
        }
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
