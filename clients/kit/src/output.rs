//! Results to stdout, progress to stderr, and `--json` for both success and failure.

use std::{
    borrow::Cow,
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
    path::Path,
    pin::pin,
    process::ExitCode,
    time::Duration,
};

use serde_json::Value;
use tokio::time::timeout;

use crate::{Exit, Failure, Outcome, terminal};

const SLOW: Duration = Duration::from_secs(2);

/// Where a command's words go.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Print one JSON object, also on failure
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
}

impl Output {
    /// Prints a command's result: `json` with `--json`, otherwise the lines that `human` makes.
    pub fn result(&self, json: impl Into<Value>, human: impl FnOnce() -> String) -> Outcome {
        if self.json {
            return write_stdout(&json_line(&json.into()));
        }
        let mut lines = human();
        if !lines.is_empty() && !lines.ends_with('\n') {
            lines.push('\n');
        }
        self.text(&lines)
    }

    /// Prints `text` exactly to a pipe or file, and made harmless to a terminal. With `--json` it
    /// prints nothing.
    pub fn text(&self, text: &str) -> Outcome {
        if self.json || text.is_empty() {
            Ok(())
        } else if io::stdout().is_terminal() {
            let end = if text.ends_with('\n') { "" } else { "\n" };
            write_stdout(&format!("{}{end}", harmless(text)))
        } else {
            write_stdout(text)
        }
    }

    /// Prints a line of progress to stderr.
    pub fn note(&self, line: impl Display) {
        terminal::erase();
        // With stderr gone there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{}", harmless(&line.to_string()));
    }

    /// Runs `work`, and says what it is `waiting_for` if that takes more than a moment.
    pub async fn while_waiting<T>(&self, waiting_for: &str, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(done) = timeout(SLOW, &mut work).await {
            return done;
        }
        self.note(format_args!("waiting for {waiting_for}"));
        work.await
    }

    /// Prints someone else's text to stderr. Each line is marked, so that it cannot pass for ours.
    pub fn quote(&self, heading: &str, text: &str) {
        let lines: String = text.lines().map(|line| format!("\n  | {line}")).collect();
        self.note(format_args!("{heading}{lines}"));
    }

    /// Prints a failure to stderr.
    pub fn report(&self, failure: &Failure) {
        let label = match failure.exit {
            Exit::Failed | Exit::Usage => "error",
            Exit::Pending => "pending",
            Exit::Uncertain => "uncertain",
            Exit::Interleaved => "warning",
            Exit::NotDone => "not done",
        };
        self.note(format_args!("{label}: {} [{}]", failure.detail, failure.reason));
        for line in failure.remedy.lines() {
            self.note(format_args!("  {line}"));
        }
    }

    /// Reports a failure, if it is one, and gives the exit code.
    pub fn finish(&self, outcome: Outcome) -> ExitCode {
        let Err(failure) = outcome else { return ExitCode::SUCCESS };
        self.report(&failure);

        let exit = failure.exit;
        if self.json {
            // The exit code and stderr still tell of the failure if stdout cannot.
            let _ = write_stdout(&json_line(&failure.into_json().into()));
        }
        ExitCode::from(exit as u8)
    }
}

/// Parses the process's arguments. Help and wrong usage are printed here, the latter also as JSON
/// when `--json` is among the arguments, and come back as the exit code.
pub fn parse<P: clap::Parser>() -> Result<P, ExitCode> {
    P::try_parse().map_err(|error| {
        let _ = error.print();
        if !error.use_stderr() {
            return ExitCode::SUCCESS;
        }
        if env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json") {
            let rendered = error.to_string();
            let cause = rendered.split("\n\n").next().unwrap_or_default();
            let words: Vec<_> = cause.trim_start_matches("error:").split_whitespace().collect();
            let failure = Failure::usage(words.join(" "), "Run the command with --help.");
            let _ = write_stdout(&json_line(&failure.into_json().into()));
        }
        ExitCode::from(Exit::Usage as u8)
    })
}

/// Replaces the characters that a terminal would obey with visible ones.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let obeyed = |c: char| is_control(c) && c != '\n' && c != '\t';
    if !text.contains(obeyed) {
        return text.into();
    }
    // Unicode's control pictures stand in the order of the ASCII controls.
    let picture = |c: char| char::from_u32(0x2400 + u32::from(c)).filter(|_| c < ' ');
    let shown = |c| if obeyed(c) { picture(c).unwrap_or(char::REPLACEMENT_CHARACTER) } else { c };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

/// Includes the bidirectional embeddings, overrides and isolates, with which a command can be made
/// to read as another. Right-to-left letters need none of them.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON escapes the ASCII controls but not the others, which some terminals obey too.
fn json_line(json: &Value) -> String {
    let mut line = String::new();
    for c in json.to_string().chars() {
        match is_control(c) {
            true => line += &format!("\\u{:04x}", u32::from(c)),
            false => line.push(c),
        }
    }
    line + "\n"
}

pub(crate) fn write_stdout(text: &str) -> Outcome {
    terminal::erase();
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen enough.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|cause| Failure::unwritable(Path::new("stdout"), &cause)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn control_sequences_become_visible() {
        assert_eq!(harmless("a\x1b]52;c;x\x07b\rc\u{9b}2J\x7f"), "a␛]52;c;x␇b␍c�2J�");
    }

    #[test]
    fn reordering_becomes_visible_and_right_to_left_text_stays() {
        assert_eq!(harmless("\u{202e}a\u{202c} \u{2067}b\u{2069} שלום"), "�a� �b� שלום");
    }

    #[test]
    fn layout_and_other_scripts_are_kept() {
        assert_eq!(harmless("a\r\n\tb 👩‍👧 引用\n"), "a\n\tb 👩‍👧 引用\n");
    }

    #[test]
    fn json_holds_no_raw_control_and_reads_back_the_same() {
        let value = json!({ "text": "\x1b\x7f\u{9b}é" });
        let line = json_line(&value);
        assert_eq!(line, "{\"text\":\"\\u001b\\u007f\\u009bé\"}\n");
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), value);
    }
}
