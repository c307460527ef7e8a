//! A Claude Code session log, less the turns that a rewind or a fork left behind.

use relay_claude::{Class, Record, Sender, Tree, typed};

use super::injected::not_typed;
use super::transcript::{
    ABANDONED, FROM_AGENT, INJECTED, Transcript, conflict, is_tagged, role, spoken_parts,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

/// Around a shell command that was typed after `!`, its output, and a hook's.
const HOST_TAGS: [&str; 4] =
    ["bash-input", "bash-stdout", "bash-stderr", "user-prompt-submit-hook"];

#[derive(Default)]
pub struct Session {
    transcript: Transcript,
    tree: Tree,
    /// The turn of each message. A sub-agent's has none.
    turns: Vec<Option<usize>>,
}

pub fn claims(row: &Json) -> bool {
    let dialogue = row.get("message").is_object() && role(row.get("type")) != Role::Unknown;
    let control =
        !row.get("sessionId").is_null() && !row.get("type").is_null() && row.get("role").is_null();
    dialogue || control
}

impl Session {
    pub fn add(&mut self, row: &Json, report: &mut Report) -> Result<()> {
        let record = match role(row.get("type")) {
            Role::User => Record::of_type("user", row),
            Role::Assistant => Record::of_type("assistant", row),
            _ => Record::of(row),
        };
        if self.tree.has(&record) {
            report.skip("repeated row");
            return Ok(());
        }
        let turn = self.tree.add(&record);
        let history = &mut self.transcript.history;
        if let Some(id) = row.get("sessionId").name().filter(|_| history.id.is_none()) {
            history.source_uri = Some(format!("claude-code:{id}"));
            history.id = Some(id);
        }
        self.add_message(row, &record.class, report)?;
        self.turns.resize(self.transcript.history.messages.len(), turn);
        Ok(())
    }

    pub fn finish(self, report: &mut Report) -> History {
        let mut history = self.transcript.history;
        history.title = self.tree.title().map(String::from);
        let live: Vec<_> = self.tree.branch(None).collect();
        // A sub-agent's own log has nothing but its rows.
        let has_main = self.turns.iter().any(Option::is_some);
        for (message, turn) in history.messages.iter_mut().zip(self.turns) {
            let reason = match turn {
                _ if message.hidden => continue,
                Some(turn) if live.binary_search_by(|it| turn.cmp(it)).is_err() => ABANDONED,
                None if has_main => "sub-agent's message",
                _ => continue,
            };
            report.skip(reason);
            message.hidden = true;
        }
        history
    }

    fn add_message(&mut self, row: &Json, class: &Class, report: &mut Report) -> Result<()> {
        let is_queued = matches!(class, Class::Prompt(prompt) if prompt.is_mid_turn);
        let (speaker, holder, content) = match is_queued {
            true => (Role::User, row.get("attachment"), row.get("attachment").get("prompt")),
            false => (role(row.get("type")), row, row.get("message").get("content")),
        };
        if !matches!(speaker, Role::User | Role::Assistant) {
            report.skip_type(&row.get("type").keyword());
            return Ok(());
        }
        let stated = row.get("message").get("role");
        if !stated.is_null() && role(stated) != speaker {
            return Err(conflict("role", report));
        }
        let message = |parts: &[&str]| Message {
            thread_id: row.get("sessionId").name(),
            message_id: row.get("uuid").name(),
            role: speaker,
            text: parts.join("\n"),
            timestamp: row.get("timestamp").time(),
            ..Message::default()
        };
        let mut parts = spoken_parts(content, report);
        let has_other_origin =
            !matches!(holder.get("origin").get("kind").keyword().as_str(), "" | "human");
        match class {
            _ if parts.is_empty() => {}
            Class::Reply(_) => {}
            Class::Prompt(prompt) if prompt.sender == Sender::Program => {}
            Class::Prompt(prompt) if prompt.sender != Sender::Host && has_other_origin => {
                return self.transcript.hide(message(&prompt.parts), FROM_AGENT, report);
            }
            Class::Prompt(prompt) if prompt.sender == Sender::Person => {
                let whole = message(&parts);
                parts = parts.into_iter().filter_map(|part| persons_words(part, report)).collect();
                if parts.is_empty() {
                    return self.transcript.keep_hidden(whole, report);
                }
            }
            _ => {
                report.skip(INJECTED);
                return Ok(());
            }
        }
        self.transcript.push_parts(message(&parts), content, report)
    }
}

/// What a person wrote of one part of a prompt. The rest is counted.
fn persons_words<'a>(part: &'a str, report: &mut Report) -> Option<&'a str> {
    let is_hosts = |typed: &str| {
        typed.starts_with("Stop hook feedback:")
            || HOST_TAGS.iter().any(|tag| is_tagged(typed, tag))
    };
    let typed = typed(part).filter(|typed| !is_hosts(typed)).map(without_reminders);
    if typed != Some(part) {
        report.skip(INJECTED);
    }
    typed.filter(|typed| {
        let is_an_agents = not_typed(typed) == Some(FROM_AGENT);
        if is_an_agents {
            report.skip(FROM_AGENT);
        }
        !is_an_agents
    })
}

/// Claude Code appends them to a prompt, each on lines of its own.
fn without_reminders(mut typed: &str) -> &str {
    while typed.trim_end().ends_with("</system-reminder>")
        && let Some((before, _)) = typed.rsplit_once("\n<system-reminder>")
    {
        typed = before.trim_end();
    }
    typed
}
