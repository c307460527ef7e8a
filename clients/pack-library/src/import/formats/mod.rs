//! Tells each record's format by its shape, and hands it to that format's reader.

mod branch;
mod chatgpt;
mod citations;
mod claude_ai;
mod claude_code;
mod codex_rollout;
mod codex_thread;
mod documents;
mod gemini;
mod injected;
mod labels;
mod opencode;
mod plain;
mod text;
mod transcript;

use std::io::{BufRead, Cursor, Read};

use super::json::{Json, Lenient};
use super::records::{self, Sink};
use super::{Format, MAX_RECORD_BYTES, Report};
use crate::error::ensure;
use crate::history::local_id;
use crate::input::mend_surrogates;
use crate::pack::markdown;
use crate::{Backup, Code, Draft, History, Message, Pack, Result};
use transcript::Transcript;

/// How much of a file is looked at to tell Markdown, JSON and JSONL apart.
const OPENING_BYTES: u64 = 256 << 10;

pub struct Reader<'a> {
    source_uri: Option<String>,
    take: &'a mut dyn FnMut(History) -> Result<()>,
    report: Report,
    logs: Logs,
}

/// The formats whose records are single messages, gathered until their file or list ends.
#[derive(Default)]
struct Logs {
    rollout: codex_rollout::Rollout,
    claude_code: claude_code::Session,
    gemini: gemini::Session,
    opencode: Transcript,
    plain: Transcript,
}

impl<'a> Reader<'a> {
    pub fn new(source_uri: Option<String>, take: &'a mut dyn FnMut(History) -> Result<()>) -> Self {
        Self { source_uri, take, report: Report::default(), logs: Logs::default() }
    }

    pub fn read(&mut self, input: &mut dyn BufRead) -> Result<()> {
        let mut opening = Vec::new();
        input.take(OPENING_BYTES).read_to_end(&mut opening)?;
        let is_transcript = text::is_transcript(&String::from_utf8_lossy(&opening));
        if is_transcript || opening.trim_ascii_start().starts_with(b"#") {
            input.take(MAX_RECORD_BYTES as u64).read_to_end(&mut opening)?;
            if markdown::has_block(&opening) {
                return self.pack(&markdown::read(&opening)?);
            }
        }
        if is_transcript {
            let (fits, limit) = (opening.len() <= MAX_RECORD_BYTES, MAX_RECORD_BYTES >> 20);
            ensure!(fits, InputTooLarge, "the transcript is over the limit of {limit} MiB");
            let history = text::read(&relay_base::text::exact(&opening)?, &mut self.report)?;
            return self.conversation(Format::Transcript, history);
        }
        records::split(&mut Cursor::new(opening).chain(input), self)?;
        self.end_of_list()
    }

    /// `unread` is how many of an export's files were not opened.
    pub fn finish(self, unread: usize) -> Result<Report> {
        let mut report = self.report;
        if report.messages > 0 || report.restored.is_some() {
            report.line = None;
            (0..unread).for_each(|_| report.skip("file that was not opened"));
            return Ok(report);
        }
        if matches!(&report.skipped[..], [only] if only.reason == records::NOT_JSON) {
            return Err(records::not_json());
        }
        let skipped: Vec<_> = report.skipped.iter().take(5).map(ToString::to_string).collect();
        let unknown = report.conversations == 0 && !skipped.is_empty();
        let code = if unknown { Code::InvalidHistory } else { Code::EmptyHistory };
        Err(code.because(match &skipped[..] {
            [] => "no messages were found: the input is empty".to_owned(),
            _ => format!("no messages were found; skipped {}", skipped.join(", ")),
        }))
    }

    fn value(&mut self, value: &Json) -> Result<()> {
        let report = &mut self.report;
        let thread = [value.get("result").get("thread"), value.get("thread"), value];
        let (format, history) = if value.is_array() {
            value.items().iter().try_for_each(|item| self.value(item))?;
            return self.end_of_list();
        } else if value.get("mapping").is_object() {
            (Format::Chatgpt, chatgpt::read(value, report)?)
        } else if value.get("chat_messages").is_array() {
            (Format::ClaudeAi, claude_ai::read(value, report)?)
        } else if let Some(thread) =
            thread.into_iter().find(|thread| thread.get("turns").is_array())
        {
            (Format::CodexThread, codex_thread::read(thread, &self.source_uri, report)?)
        } else if gemini::is_header(value) {
            if !self.logs.gemini.is_of(value) {
                self.end_of_list()?;
            }
            return self.row(value);
        } else if opencode::is_export(value) {
            (Format::Opencode, opencode::read(value, report)?)
        } else if value.get("messages").is_array() {
            (Format::Messages, plain::read(value, value.get("messages"), report)?)
        } else if value.get("history").items().first().is_some_and(plain::is_message) {
            (Format::Messages, plain::read(value, value.get("history"), report)?)
        } else if value.get("conversations").items().iter().any(is_conversation) {
            return self.value(value.get("conversations"));
        } else if value.get("conversations").is_array() {
            (Format::Sharegpt, plain::read(value, value.get("conversations"), report)?)
        } else {
            return self.row(value);
        };
        self.conversation(format, history)
    }

    fn row(&mut self, row: &Json) -> Result<()> {
        let (logs, report) = (&mut self.logs, &mut self.report);
        if logs.gemini.claims(row) {
            logs.gemini.add(row, report)
        } else if logs.rollout.claims(row) {
            logs.rollout.add(row, &self.source_uri, report)
        } else if claude_code::claims(row) {
            logs.claude_code.add(row, report)
        } else if opencode::is_message(row) {
            opencode::add(&mut logs.opencode, row, report)
        } else if plain::is_message(row) {
            plain::add(&mut logs.plain, row, report)
        } else {
            report.skip_type(&row.get("type").keyword());
            Ok(())
        }
    }

    /// A pack lists as a conversation of its quotes. They are no longer the source's whole
    /// messages, so they name the pack as their source.
    fn pack(&mut self, pack: &Pack) -> Result<()> {
        let source_uri = Some(format!("contextpack:{}", pack.pack_id));
        let messages = (1..).zip(&pack.excerpts).map(|(number, excerpt)| Message {
            local_id: local_id(number),
            message_id: Some(excerpt.id.clone()),
            role: excerpt.role,
            text: excerpt.exact_text.clone(),
            timestamp: excerpt.timestamp.clone(),
            source_uri: source_uri.clone(),
            ..Message::default()
        });
        let (id, messages) = (Some(pack.pack_id.clone()), messages.collect());
        self.report.restored = Some(Draft::from(pack));
        self.deliver(Format::Pack, History { id, source_uri, messages, ..History::default() })
    }

    fn backup(&mut self, backup: Backup) -> Result<()> {
        self.report.warn("this is a draft backup: it holds unselected text and is not for sharing");
        self.report.restored = Some(backup.draft);
        self.deliver(Format::DraftBackup, backup.history.unwrap_or_default())
    }

    fn conversation(&mut self, format: Format, mut history: History) -> Result<()> {
        if self.source_uri.is_some() {
            history.source_uri.clone_from(&self.source_uri);
        }
        for message in history.messages.iter_mut().filter(|message| message.source_uri.is_none()) {
            message.source_uri.clone_from(&history.source_uri);
        }
        self.deliver(format, history)
    }

    fn deliver(&mut self, format: Format, history: History) -> Result<()> {
        self.report.format.get_or_insert(format);
        self.report.conversations += 1;
        self.report.messages += history.dialogue().count();
        (self.take)(history)
    }
}

impl Sink for Reader<'_> {
    fn record(&mut self, bytes: &[u8], line: u64) -> Result<Option<serde_json::Error>> {
        self.report.line = Some(line);
        let bytes = mend_surrogates(bytes);
        let value: Json = match serde_json::from_slice(&bytes) {
            Ok(value) => value,
            Err(error) => return Ok(Some(error)),
        };
        if !value.get("draftFormat").is_null() {
            self.backup(Backup::from_json(&bytes)?)?;
        } else if !value.get("schemaVersion").is_null()
            && !value.any(&["packId", "excerpts"]).is_null()
        {
            self.pack(&Pack::from_json(&bytes)?)?;
        } else {
            self.value(&value)?;
        }
        Ok(None)
    }

    fn unreadable(&mut self, line: u64, reason: &str) {
        self.report.line = Some(line);
        self.report.skip(reason);
    }

    fn end_of_list(&mut self) -> Result<()> {
        self.report.line = None;
        let Logs { rollout, claude_code, gemini, opencode, plain } = std::mem::take(&mut self.logs);
        let logs = [
            (Format::CodexRollout, rollout.finish(&mut self.report)),
            (Format::ClaudeCode, claude_code.finish(&mut self.report)),
            (Format::GeminiCli, gemini.finish(&mut self.report)?),
            (Format::Opencode, opencode.history),
            (Format::Messages, plain.history),
        ];
        (logs.into_iter())
            .filter(|(_, history)| history.id.is_some() || !history.messages.is_empty())
            .try_for_each(|(format, history)| self.conversation(format, history))
    }

    fn is_conversation(&self, bytes: &[u8]) -> bool {
        serde_json::from_slice(&mend_surrogates(bytes)).is_ok_and(|value| is_conversation(&value))
    }
}

fn is_conversation(value: &Json) -> bool {
    !value.any(&["mapping", "chat_messages", "turns", "messages", "conversations"]).is_null()
}
