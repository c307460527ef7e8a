//! Live text into a pipe or a file, where nothing can be taken back. Texts go to stdout with a blank
//! line between them, and tools to stderr.

use std::io::{self, IsTerminal};

use relay_sdk::{LiveText, v1::LiveKind};

use crate::{Outcome, Output, harmless, output::write_stdout};

#[derive(Default)]
pub struct Piped {
    /// What has been printed of each part.
    parts: Vec<String>,
    /// The part that was printed last, if it is a text.
    last: Option<usize>,
    /// A text has changed after it was printed, as a page's does while its marks are incomplete.
    /// From then on a line waits until it is whole.
    by_lines: bool,
}

impl Piped {
    pub fn print(&mut self, text: &LiveText, out: &Output) -> Outcome {
        let parts = text.parts();
        self.parts.resize(parts.len().max(self.parts.len()), String::new());
        for (index, part) in parts.iter().enumerate() {
            if part.kind != LiveKind::Tool {
                write(&self.more(index, &part.text, index + 1 < parts.len()))?;
            } else if self.parts[index] != part.text {
                out.note(format_args!("→ {}", part.text));
                self.parts[index].clone_from(&part.text);
            }
        }
        Ok(())
    }

    /// Makes the output end with the bound reply.
    pub fn finish(mut self, reply: &str, out: &Output) -> Outcome {
        let (rest, differs) = self.rest(reply);
        if differs {
            // After the blank line, or on a shared screen it would join the last live words.
            let (gap, whole) = rest.split_at(rest.len().saturating_sub(reply.len()));
            write(gap)?;
            out.note("the reply differs from the live text, and follows whole");
            return write(whole);
        }
        write(&rest)
    }

    /// What to print now that the part at `index` has this text.
    fn more(&mut self, index: usize, text: &str, is_whole: bool) -> String {
        let printed = &self.parts[index];
        // After a restart, a carrier may have less than has been printed.
        if printed.starts_with(text) {
            return String::new();
        }
        let has_grown = text.starts_with(printed);
        self.by_lines |= !has_grown;
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
        let end = if self.by_lines && !is_whole { line_start(text.len()) } else { text.len() };
        let alike = text.bytes().zip(printed.bytes()).take_while(|(a, b)| a == b).count();
        let start = if has_grown { alike } else { line_start(text.floor_char_boundary(alike)) };
        if end <= start {
            return String::new();
        }
        let gap = match self.last.replace(index) {
            Some(last) if last != index => "\n\n",
            _ if has_grown || printed.ends_with('\n') => "",
            _ => "\n",
        };
        self.parts[index] = text[..end].to_owned();
        format!("{gap}{}", &text[start..end])
    }

    /// What is still to print of `reply`, and whether that is all of it again.
    fn rest(&mut self, reply: &str) -> (String, bool) {
        let Some(last) = self.last.filter(|_| !reply.is_empty()) else {
            return (reply.into(), false);
        };
        self.parts.truncate(last + 1);
        self.parts.retain(|part| !part.is_empty());
        // The reply may be made of the last few texts.
        let rest = |first: usize| reply.strip_prefix(&self.parts[first..].join("\n\n"));
        match (0..self.parts.len()).find_map(rest) {
            Some(rest) => (rest.into(), false),
            None => (format!("\n\n{reply}"), true),
        }
    }
}

/// Stdout can be a terminal here, as when the command runs in the background.
fn write(text: &str) -> Outcome {
    write_stdout(&if io::stdout().is_terminal() { harmless(text) } else { text.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(steps: &[(usize, &str)], reply: &str) -> String {
        let mut piped = Piped { parts: vec![String::new(); 3], ..Piped::default() };
        let text: String =
            steps.iter().map(|(index, text)| piped.more(*index, text, false)).collect();
        text + &piped.rest(reply).0
    }

    #[test]
    fn the_output_grows_and_ends_with_the_bound_reply() {
        for (steps, reply, expected) in [
            (&[][..], "Done.", "Done."),
            (&[(0, "Do"), (0, ""), (0, "Don")], "Done.", "Done."),
            (&[(0, "Looking."), (2, "Do")], "Done.", "Looking.\n\nDone."),
            (&[(0, "One."), (1, "Tw")], "One.\n\nTwo.", "One.\n\nTwo."),
            (&[(0, "Yes")], "No.", "Yes\n\nNo."),
            (&[(0, "Partly")], "", "Partly"),
            (
                &[(0, "a\n**é**"), (0, "a\n**éé**"), (0, "a\n**éé**\nb")],
                "a\n**éé**\nbc",
                "a\n**é**\n**éé**\nbc",
            ),
        ] {
            assert_eq!(printed(steps, reply), expected);
        }
    }
}
