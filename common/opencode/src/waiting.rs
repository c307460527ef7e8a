//! What a running session is asking of a person. Its status shows it as merely busy.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{Api, Error, wire::Session};

/// How often a session is looked at while a person is being asked, or may be.
pub const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A request for permission, or a question.
#[derive(Debug)]
pub struct Ask {
    pub(crate) id: String,
    /// The session that asks, which may be a subagent's.
    pub(crate) session: String,
    /// What is to be permitted, such as `bash`. A question has none.
    pub(crate) permission: Option<String>,
    /// The commands, paths or questions, line by line.
    pub details: String,
    pub(crate) questions: Vec<Question>,
}

/// What a person said to an [`Ask`].
pub(crate) enum Reply {
    AllowOnce,
    Reject,
    Answers(Vec<Vec<String>>),
}

/// An [`Ask`] as OpenCode 1 lists it.
#[derive(Debug, Deserialize)]
struct Listed {
    id: String,
    #[serde(rename = "sessionID")]
    session_id: String,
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
pub(crate) struct Question {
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

    /// The reply, from the lines that a person types.
    pub(crate) async fn reply(
        &self,
        mut typed: impl AsyncFnMut(&str) -> Option<String>,
    ) -> Option<Reply> {
        if self.permission.is_some() {
            let line = typed("Allow it this once? [y/N]").await?;
            let allows = ["y", "yes"].contains(&line.trim().to_lowercase().as_str());
            return Some(if allows { Reply::AllowOnce } else { Reply::Reject });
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
        // A form of OpenCode 2 lists no questions here, and is answered in OpenCode itself.
        (!answers.is_empty()).then_some(Reply::Answers(answers))
    }
}

impl From<Listed> for Ask {
    fn from(listed: Listed) -> Self {
        let Listed { id, session_id: session, permission, patterns, questions, metadata, .. } =
            listed;
        let metadata = metadata.and_then(|it| serde_json::from_str(it.get()).ok());
        let metadata: Value = metadata.unwrap_or_default();
        let whole = ["command", "diff"].into_iter().filter_map(|name| metadata[name].as_str());
        let mut lines = permission_lines(patterns, whole);
        lines.extend(questions.iter().map(Question::with_options));
        Self { id, session, permission, details: lines.join("\n"), questions }
    }
}

/// The `patterns` name only the pieces that need permission, but a yes allows the `whole`.
pub(crate) fn permission_lines<'a>(
    patterns: Vec<String>,
    whole: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let whole: Vec<_> = whole.filter(|whole| patterns != [*whole]).map(String::from).collect();
    [patterns, whole].concat()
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
        let mut listed: Vec<Listed> = self.read(self.get_beside(session, &["permission"])).await?;
        listed.extend(self.read::<Vec<Listed>>(self.get_beside(session, &["question"])).await?);
        let mut asks = Vec::new();
        for ask in listed {
            if self.descends(&ask.session_id, &session.id).await?
                && self.is_live(&ask, session).await?
            {
                asks.push(ask.into());
            }
        }
        Ok(asks)
    }

    pub(crate) async fn answer(
        &self,
        session: &Session,
        ask: &Ask,
        reply: Reply,
    ) -> Result<(), Error> {
        let (kind, body) = match reply {
            Reply::AllowOnce => ("permission", json!({ "reply": "once" })),
            Reply::Reject => ("permission", json!({ "reply": "reject" })),
            Reply::Answers(answers) => ("question", json!({ "answers": answers })),
        };
        let request = self.post(&[kind, &ask.id, "reply"]).json(&body);
        self.send(request.query(&[("directory", &session.directory)])).await.map(drop)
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
    async fn is_live(&self, ask: &Listed, beside: &Session) -> Result<bool, Error> {
        let Some(call) = &ask.tool else {
            return Ok(self.running_beside(beside).await?.contains(&ask.session_id));
        };
        let step = self.message(&ask.session_id, &call.message_id).await?;
        Ok(step.is_some_and(|step| step.info.time.completed.is_none()))
    }
}
