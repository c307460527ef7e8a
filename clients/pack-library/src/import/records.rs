//! Cuts a stream into JSON records without holding more than one.
//!
//! A record is an element of a top-level list, an element of a top-level `conversations` list, or
//! else a top-level value. A broken line of JSONL costs that line; a broken document fails.

use std::io::BufRead;

use serde::de::IgnoredAny;

use super::{MAX_DEPTH, MAX_RECORD_BYTES};
use crate::error::ensure;
use crate::{Code, Error, Result};

/// So many lines without a record are not JSON at all.
const MAX_LEADING_JUNK: u64 = 1000;

pub const NOT_JSON: &str = "line that is not JSON";

pub fn not_json() -> Error {
    let detail = "the text is not JSON, and no line says who speaks, as `## User` or `User:` would";
    Code::InvalidHistory.because(detail)
}

pub trait Sink {
    /// Returns what is wrong with the record if it is not JSON.
    fn record(&mut self, bytes: &[u8], line: u64) -> Result<Option<serde_json::Error>>;
    fn unreadable(&mut self, line: u64, reason: &str);
    fn end_of_list(&mut self) -> Result<()>;
    /// Tells a wrapper's `conversations` from ShareGPT's, which are turns.
    fn is_conversation(&self, bytes: &[u8]) -> bool;
}

pub fn split(input: &mut dyn BufRead, sink: &mut dyn Sink) -> Result<()> {
    let one_per_line = goes_on_in_lines(input.fill_buf()?);
    Splitter { input, sink, record: Vec::new(), line: 1, one_per_line }.run()
}

/// A broken first line looks like the start of a document. But no document has two lines running
/// that are each an object, with no comma between them.
fn goes_on_in_lines(opening: &[u8]) -> bool {
    let lines = opening.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let is_object =
        |line: &&[u8]| line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    lines.skip(1).take(2).filter(is_object).count() == 2
}

struct Splitter<'a> {
    input: &'a mut dyn BufRead,
    sink: &'a mut dyn Sink,
    record: Vec<u8>,
    line: u64,
    /// A value has ended on the line where it began, so this is JSONL.
    one_per_line: bool,
}

#[derive(PartialEq)]
enum Stop {
    Closed,
    /// The line or the file ended too soon.
    Cut,
    /// Just inside a top-level `conversations` list.
    Conversations,
}

impl Splitter<'_> {
    fn run(mut self) -> Result<()> {
        let mut junk = Some(0);
        while let Some(first) = self.next_value()? {
            let line = self.line;
            self.record.clear();
            let whole = match first {
                b'[' if !self.one_per_line => {
                    self.input.consume(1);
                    self.list().map(|()| true)?
                }
                b'[' | b'{' => self.value(line)?,
                _ => {
                    self.sink.unreadable(line, NOT_JSON);
                    false
                }
            };
            if !whole {
                self.input.skip_until(b'\n')?;
                self.line += 1;
            }
            self.one_per_line |= whole && self.line == line;
            junk = junk.filter(|_| !whole).map(|lines| lines + 1);
            if junk >= Some(MAX_LEADING_JUNK) {
                return Err(not_json());
            }
        }
        Ok(())
    }

    /// Reads a top-level value, and says whether it was whole.
    fn value(&mut self, line: u64) -> Result<bool> {
        let mut stop = self.scan(0, !self.one_per_line)?;
        if stop == Stop::Conversations {
            let head = self.record.len();
            if self.next_value()? == Some(b'{') {
                let first_line = self.line;
                stop = self.scan(0, false)?;
                if stop == Stop::Closed && self.sink.is_conversation(&self.record[head..]) {
                    self.record.drain(..head);
                    self.element(first_line)?;
                    self.list()?;
                    let closed = self.scan(1, false)? == Stop::Closed;
                    return closed.then_some(true).ok_or_else(|| self.cut_short());
                }
            }
            if stop != Stop::Cut {
                stop = self.scan(2, false)?;
            }
        }
        let one_line = self.line == line;
        if stop == Stop::Cut {
            one_line.then_some(()).ok_or_else(|| self.cut_short())?;
            self.sink.unreadable(line, "half-written line");
            return Ok(false);
        }
        match self.sink.record(&self.record, line)? {
            None => return Ok(true),
            Some(error) if !one_line => return Err(self.malformed(line, &error)),
            Some(_) if self.is_utf8() => self.sink.unreadable(line, "line that is not valid JSON"),
            Some(_) => self.sink.unreadable(line, "line that is not UTF-8"),
        }
        Ok(false)
    }

    /// Reads a list's elements, after its opening bracket.
    fn list(&mut self) -> Result<()> {
        loop {
            let first = self.next_value()?.ok_or_else(|| self.cut_short())?;
            let line = self.line;
            self.record.clear();
            if first == b']' {
                self.input.consume(1);
                return self.sink.end_of_list();
            }
            if self.scan(0, false)? == Stop::Cut {
                return Err(self.cut_short());
            }
            self.element(line)?;
        }
    }

    fn element(&mut self, line: u64) -> Result<()> {
        let error = self.sink.record(&self.record, line)?;
        error.map_or(Ok(()), |error| Err(self.malformed(line, &error)))
    }

    /// Passes what may stand between values, byte-order marks of joined files included.
    fn next_value(&mut self) -> Result<Option<u8>> {
        loop {
            let buffer = self.input.fill_buf()?;
            let is_gap = |byte: &&u8| byte.is_ascii_whitespace() || b",\xEF\xBB\xBF".contains(byte);
            let gap = buffer.iter().take_while(is_gap).count();
            let next = buffer.get(gap).copied();
            self.line += memchr::memchr_iter(b'\n', &buffer[..gap]).count() as u64;
            self.input.consume(gap);
            if next.is_some() || gap == 0 {
                return Ok(next);
            }
        }
    }

    /// Adds to the record until `depth` open brackets, or else the next value, are closed.
    fn scan(&mut self, mut depth: usize, find_conversations: bool) -> Result<Stop> {
        let (mut in_string, mut escaped) = (false, false);
        loop {
            let buffer = self.input.fill_buf()?;
            let mut stop = buffer.is_empty().then_some(Stop::Cut);
            let (mut at, mut copied) = (0, 0);
            while stop.is_none() && at < buffer.len() {
                let byte = buffer[at];
                at += 1;
                match byte {
                    b'\n' if in_string || self.one_per_line => {
                        at -= 1;
                        stop = Some(Stop::Cut);
                    }
                    _ if escaped => escaped = false,
                    b'"' => in_string = !in_string,
                    b'\\' if in_string => escaped = true,
                    _ if in_string => {
                        let rest = &buffer[at..];
                        at += memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
                    }
                    b'\n' => self.line += 1,
                    b'{' | b'[' => {
                        depth += 1;
                        within_depth(depth, self.line)?;
                        if find_conversations && depth == 2 && byte == b'[' {
                            self.record.extend_from_slice(&buffer[copied..at]);
                            copied = at;
                            stop = opens_conversations(&self.record).then_some(Stop::Conversations);
                        }
                    }
                    // The end of a list's element that has no brackets of its own.
                    b',' | b']' if depth == 0 => {
                        at -= 1;
                        stop = Some(Stop::Closed);
                    }
                    b'}' | b']' => {
                        depth = depth.saturating_sub(1);
                        stop = (depth == 0).then_some(Stop::Closed);
                    }
                    _ => {}
                }
            }
            self.record.extend_from_slice(&buffer[copied..at]);
            self.input.consume(at);
            ensure!(
                self.record.len() <= MAX_RECORD_BYTES,
                InputTooLarge,
                "the record at line {} is over the limit of {} MiB for one conversation",
                self.line,
                MAX_RECORD_BYTES >> 20
            );
            if let Some(stop) = stop {
                return Ok(stop);
            }
        }
    }

    fn is_utf8(&self) -> bool {
        str::from_utf8(&self.record).is_ok()
    }

    fn cut_short(&self) -> Error {
        let line = self.line;
        Code::InvalidHistory.because(format!("the JSON breaks off at line {line}, unfinished"))
    }

    fn malformed(&self, first_line: u64, error: &serde_json::Error) -> Error {
        let line = first_line + (error.line() as u64).saturating_sub(1);
        let error = error.to_string();
        let cause = error.split(" at line ").next().filter(|_| self.is_utf8());
        let cause = cause.unwrap_or("the text is not UTF-8; save it as UTF-8");
        Code::InvalidHistory.because(format!("line {line} is not valid JSON: {cause}"))
    }
}

fn within_depth(depth: usize, line: u64) -> Result<()> {
    let fits = depth <= MAX_DEPTH;
    ensure!(fits, InputTooLarge, "line {line} nests deeper than the limit of {MAX_DEPTH} levels");
    Ok(())
}

fn opens_conversations(record: &[u8]) -> bool {
    let key = record.strip_suffix(b"[").and_then(|rest| rest.trim_ascii_end().strip_suffix(b":"));
    key.is_some_and(|key| key.trim_ascii_end().ends_with(b"\"conversations\""))
}
