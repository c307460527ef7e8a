//! Documents that a model writes and edits beside the chat: Claude's artifacts, ChatGPT's canvas.
//!
//! An export holds only the tool calls that made them, so the edits are played through, and a reply
//! gets each document as that reply left it.

use std::collections::HashMap;

use regex::RegexBuilder;

use crate::import::json::{Json, Lenient};
use crate::import::{MAX_RECORD_BYTES, Report};

/// Where Claude puts the files that it hands to the user.
const CLAUDES_OUTPUTS: &str = "/mnt/user-data/outputs/";

#[derive(Default)]
pub struct Documents {
    by_id: HashMap<String, Document>,
    /// A canvas edit names no document, and means this one.
    newest: String,
}

#[derive(Default)]
struct Document {
    title: String,
    language: String,
    content: String,
}

/// What a tool call did to a document.
pub enum Change {
    /// The call is about something else.
    None,
    Made(String),
    /// It is counted as left out.
    Failed,
}

impl Documents {
    /// Plays one of Claude's `tool_use` blocks.
    pub fn play_claude(&mut self, call: &Json, report: &mut Report) -> Change {
        let (tool, input) = (call.get("name").keyword(), call.get("input"));
        let path = input.get("path").name().filter(|path| path.starts_with(CLAUDES_OUTPUTS));
        let (id, is_edit) = match (tool.as_str(), path) {
            ("artifacts", _) => {
                let is_edit = input.get("command").keyword() == "update";
                (input.get("id").name().unwrap_or_default(), is_edit)
            }
            ("create_file" | "str_replace", Some(path)) => (path, tool == "str_replace"),
            _ => return Change::None,
        };
        let done = if is_edit {
            let (old, new) = (input.get("old_str").as_str(), input.get("new_str").as_str());
            self.edit(&id, |content| {
                let old = old.filter(|old| !old.is_empty() && content.contains(old))?;
                Some(content.replacen(old, new.unwrap_or_default(), 1))
            })
        } else {
            let file_name = || id.strip_prefix(CLAUDES_OUTPUTS).map(String::from);
            let title = input.get("title").name().or_else(file_name);
            let content = input.any(&["content", "file_text"]).as_str();
            self.write(&id, title, input.get("language").name(), content)
        };
        outcome(done, id, report)
    }

    /// Plays a ChatGPT message that is addressed to `tool`.
    pub fn play_canvas(&mut self, tool: &str, arguments: &str, report: &mut Report) -> Change {
        if !matches!(tool, "canmore.create_textdoc" | "canmore.update_textdoc") {
            return Change::None;
        }
        let call = serde_json::from_str(arguments).unwrap_or(Json::Null);
        let done = if tool == "canmore.create_textdoc" {
            let (id, kind) = (self.by_id.len().to_string(), call.get("type").keyword());
            let language = kind.strip_prefix("code/").map(String::from);
            self.write(&id, call.get("name").name(), language, call.get("content").as_str())
        } else {
            let updates = call.get("updates").as_array();
            self.edit(&self.newest.clone(), |content| {
                updates?.iter().try_fold(content.to_owned(), |content, it| substitute(&content, it))
            })
        };
        outcome(done, self.newest.clone(), report)
    }

    /// The document as it stands, under its title and in a fence that its content cannot close.
    pub fn show(&self, id: &str) -> String {
        let Some(Document { title, language, content }) = self.by_id.get(id) else {
            return String::new();
        };
        let longest_run = content.split(|c| c != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest_run.max(2) + 1);
        let content = content.strip_suffix('\n').unwrap_or(content);
        format!("{title}\n{fence}{language}\n{content}\n{fence}").trim_start().to_owned()
    }

    /// A rewrite that leaves the title or the language out keeps the old one.
    fn write(
        &mut self,
        id: &str,
        title: Option<String>,
        language: Option<String>,
        content: Option<&str>,
    ) -> Option<()> {
        let content = content?.to_owned();
        let old = self.by_id.remove(id).unwrap_or_default();
        let (title, language) = (title.unwrap_or(old.title), language.unwrap_or(old.language));
        self.by_id.insert(id.to_owned(), Document { title, language, content });
        self.newest = id.to_owned();
        Some(())
    }

    fn edit(&mut self, id: &str, edit: impl FnOnce(&str) -> Option<String>) -> Option<()> {
        let document = self.by_id.get_mut(id)?;
        document.content = edit(&document.content)?;
        Some(())
    }
}

fn outcome(done: Option<()>, id: String, report: &mut Report) -> Change {
    if done.is_some() {
        return Change::Made(id);
    }
    report.skip("document edit that does not fit");
    report.warn("an edit of an artifact or canvas does not fit its text, and is not applied");
    Change::Failed
}

/// One canvas update. Its pattern is Python's, of which `regex` lacks only look-around and
/// back-references. Its replacement is plain text but for `\1` to `\9`.
fn substitute(content: &str, update: &Json) -> Option<String> {
    let replacement = update.get("replacement").as_str()?;
    let mut pattern = RegexBuilder::new(update.get("pattern").as_str()?);
    let pattern = pattern.dot_matches_new_line(true).build().ok()?;
    let most = if update.get("multiple").is_true() { usize::MAX } else { 1 };
    let (mut edited, mut copied) = (String::new(), None);
    for groups in pattern.captures_iter(content).take(most) {
        let found = groups.get_match();
        edited.push_str(&content[copied.unwrap_or(0)..found.start()]);
        let mut pieces = replacement.split('\\');
        edited.extend(pieces.next());
        for piece in pieces {
            let number = piece.get(..1).and_then(|digit| digit.parse().ok()).filter(|it| *it > 0);
            match number.and_then(|number| groups.get(number)) {
                Some(group) => edited.extend([group.as_str(), &piece[1..]]),
                None => edited.extend(["\\", piece]),
            }
            (edited.len() <= MAX_RECORD_BYTES).then_some(())?;
        }
        copied = Some(found.end()).filter(|_| edited.len() <= MAX_RECORD_BYTES);
        copied?;
    }
    Some(edited + &content[copied?..])
}
