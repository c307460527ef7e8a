//! What a running session is asking of a person. OpenCode lists it as merely running.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{Api, Session};
use crate::{
    Ask, Error,
    waiting::{Reply, permission_lines},
};

#[derive(Deserialize)]
struct Permission {
    id: String,
    #[serde(rename = "sessionID")]
    session: String,
    action: String,
    resources: Vec<String>,
    /// Each tool has its own fields here.
    metadata: Option<Box<RawValue>>,
    source: Option<Call>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(rename = "messageID")]
    step: String,
    id: String,
}

/// The model's questions, or those of an MCP server.
#[derive(Deserialize)]
struct Form {
    id: String,
    #[serde(rename = "sessionID")]
    session: String,
    title: String,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    title: Option<String>,
    description: Option<String>,
    #[serde(default)]
    options: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    label: String,
}

impl Api {
    /// What `session` and its subagents are waiting for.
    pub async fn asks(&self, session: &Session) -> Result<Vec<Ask>, Error> {
        let (permissions, forms): (Vec<Permission>, Vec<Form>) = tokio::try_join!(
            self.data(self.get_in(&session.location, &["api", "permission", "request"])),
            self.data(self.get_in(&session.location, &["api", "form"])),
        )?;
        let mut asks = Vec::new();
        for permission in permissions {
            if self.descends(&permission.session, &session.id).await? {
                asks.push(self.described(permission).await?);
            }
        }
        for form in forms {
            if self.descends(&form.session, &session.id).await? {
                asks.push(form.into());
            }
        }
        Ok(asks)
    }

    /// A no is passed on as an interrupt. A plain rejection would leave the turn unfinished, and
    /// the service would take it up again at its next start.
    pub(crate) async fn answer(
        &self,
        session: &Session,
        ask: &Ask,
        reply: &Reply,
    ) -> Result<(), Error> {
        let Reply::AllowOnce = reply else { return self.interrupt(&session.id).await };
        let request = self.post(&["api", "session", &ask.session, "permission", &ask.id, "reply"]);
        self.send(request.json(&json!({ "decision": "once" }))).await.map(drop)
    }

    async fn described(&self, permission: Permission) -> Result<Ask, Error> {
        let Permission { id, session, action, resources, metadata, source } = permission;
        let mut input = Value::Null;
        if let Some(call) = source
            && let Some(step) = self.row(&session, &call.step).await?
            && let Some(tool) = step.tools().find(|tool| tool.id.as_ref() == Some(&call.id))
        {
            input = value(tool.state.input.as_deref());
        }
        let metadata = value(metadata.as_deref());
        let patches = metadata["files"].as_array().into_iter().flatten().map(|file| &file["patch"]);
        let whole = [&input["command"]].into_iter().chain(patches).filter_map(Value::as_str);
        let details = permission_lines(resources, whole).join("\n");
        Ok(Ask { id, session, permission: Some(action), details, questions: Vec::new() })
    }

    async fn descends(&self, session: &str, ancestor: &str) -> Result<bool, Error> {
        let mut next = Some(session.to_owned());
        while let Some(id) = next.take_if(|id| id != ancestor) {
            next = match self.session(&id).await {
                Err(Error::NotFound) => None,
                session => session?.parent_id,
            };
        }
        Ok(next.is_some())
    }
}

impl From<Form> for Ask {
    fn from(Form { id, session, title, fields }: Form) -> Self {
        let mut lines = Vec::new();
        for field in fields {
            lines.push(field.description.or(field.title).unwrap_or_else(|| title.clone()));
            lines.extend(field.options.into_iter().map(|choice| format!("- {}", choice.label)));
        }
        Self { id, session, permission: None, details: lines.join("\n"), questions: Vec::new() }
    }
}

fn value(json: Option<&RawValue>) -> Value {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}
