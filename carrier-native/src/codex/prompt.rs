//! The requests that Codex puts to its clients, and that hold up a turn until one of them answers.

use serde_json::{Value, json};

/// A call of a tool that a client, not Codex, provides.
pub const TOOL_CALL: &str = "item/tool/call";

/// The requests that are still open on one thread.
#[derive(Clone, Default)]
pub struct Prompts {
    open: Vec<Prompt>,
    /// The files of the change that was last begun. A request to approve it does not name them.
    files: Vec<String>,
}

#[derive(Clone)]
struct Prompt {
    request: Value,
    /// The item of a tool call, which is over when that item is.
    tool_call: Option<String>,
    text: String,
}

impl Prompts {
    pub fn add(&mut self, request: &Value, method: &str, params: &Value) {
        let said = |field: &str| params[field].as_str().unwrap_or_default();
        let mut text = match method {
            "item/commandExecution/requestApproval" if params["command"].is_string() => {
                format!("Allow this command? {}", said("command"))
            }
            "item/commandExecution/requestApproval" => {
                format!("Allow this network access? {}", params["networkApprovalContext"])
            }
            "item/fileChange/requestApproval" => {
                format!("Allow changes to these files? {}", self.files.join(", "))
            }
            "item/permissions/requestApproval" => {
                format!("Grant these permissions? {}", params["permissions"])
            }
            "item/tool/requestUserInput" => {
                let questions = params["questions"].as_array().into_iter().flatten();
                questions.map(question).collect::<Vec<_>>().join("\n")
            }
            "mcpServer/elicitation/request" => {
                let words = params["message"].as_str().unwrap_or(said("title"));
                format!("The MCP server {} asks: {words}", said("serverName"))
            }
            TOOL_CALL => format!(
                "The model called `{}`, a tool that only the program which made this thread can run",
                said("tool")
            ),
            _ => format!("Codex waits for an answer to {method}"),
        };
        if !said("reason").is_empty() {
            text = format!("{text} ({})", said("reason"));
        }
        let tool_call = (method == TOOL_CALL).then(|| said("callId").into());
        // Codex repeats an open request to a client that resumes the thread.
        self.open.retain(|prompt| prompt.request != *request);
        self.open.push(Prompt { request: request.clone(), tool_call, text });
    }

    /// Follows an event, and says whether it settled a request.
    pub fn hear(&mut self, method: &str, params: &Value) -> bool {
        let (before, item) = (self.open.len(), &params["item"]);
        match method {
            "item/started" if item["type"] == "fileChange" => {
                let changes = item["changes"].as_array().into_iter().flatten();
                self.files = changes.filter_map(|it| it["path"].as_str().map(Into::into)).collect();
            }
            "item/completed" => {
                self.open.retain(|it| it.tool_call.as_deref().is_none_or(|id| item["id"] != id));
            }
            "serverRequest/resolved" => self.open.retain(|it| it.request != params["requestId"]),
            "turn/completed" => self.open.clear(),
            _ => {}
        }
        self.open.len() != before
    }

    /// Codex sets no flag on a thread that waits for a client's tool.
    pub fn has_tool_call(&self) -> bool {
        self.open.iter().any(|prompt| prompt.tool_call.is_some())
    }

    /// What is being asked, if anything is known to be.
    pub fn text(&self) -> Option<String> {
        let texts: Vec<_> = self.open.iter().map(|prompt| prompt.text.as_str()).collect();
        (!texts.is_empty()).then(|| texts.join("\n"))
    }
}

fn question(question: &Value) -> String {
    let text = question["question"].as_str().unwrap_or_default();
    let options = question["options"].as_array().into_iter().flatten();
    let options: Vec<_> = options.filter_map(|option| option["label"].as_str()).collect();
    if options.is_empty() { text.into() } else { format!("{text} ({})", options.join(" / ")) }
}

/// The result that fails a [`TOOL_CALL`]. The model reads it, and the turn goes on.
pub fn tool_unavailable() -> Value {
    let text = "This tool is not available: the program that provides it is not connected.";
    json!({"success": false, "contentItems": [{"type": "inputText", "text": text}]})
}
