//! The end of the reply so far, above a line that says how the exchange stands.

use std::time::Duration;

use jiff::SignedDuration;
use relay_sdk::{LivePart, LiveText, v1::LiveKind};
use textwrap::{WordSplitter, core::display_width};

use crate::{
    harmless,
    markdown::{self, DIM},
    terminal,
};

/// The least time between two drawings, and the most.
const FRAME: Duration = Duration::from_millis(25);
const TICK: Duration = Duration::from_millis(250);
const SPINNER: [char; 4] = ['◐', '◓', '◑', '◒'];

#[derive(Default)]
pub struct Screen {
    /// When it was last drawn, as time since the wait began.
    drawn: Duration,
}

impl Screen {
    /// Returns how soon to call again.
    pub fn refresh(
        &mut self,
        text: &LiveText,
        raw: bool,
        status: &str,
        waited: Duration,
    ) -> Duration {
        if let Some(early) = (self.drawn + FRAME).checked_sub(waited) {
            return early;
        }
        let (width, height) = terminal::size();
        // One row is the cursor's. Erasing from the very top would put the screen into tmux's history.
        let room = height.saturating_sub(2).max(1);
        let spinner = SPINNER[(waited.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let elapsed = SignedDuration::from_secs(waited.as_secs() as i64);
        let footer = harmless(&format!("{spinner} {elapsed:#}  {status}")).into_owned();
        let footer = footer.lines().flat_map(|line| rows(line, width)).take(room);

        // From the foot upwards, as far as the screen reaches.
        let mut lines: Vec<_> = footer.collect();
        lines.reverse();
        let mut below = None;
        for part in text.parts().iter().rev().filter(|part| !part.text.is_empty()) {
            if lines.len() >= room {
                break;
            }
            let is_next_tool = below.replace(part.kind) == Some(LiveKind::Tool);
            if !is_next_tool {
                lines.push(String::new());
            }
            lines.extend(part_rows(part, raw, width).into_iter().rev());
        }
        lines.truncate(room);
        lines.reverse();

        if terminal::is_ours() {
            terminal::draw(&lines);
        }
        self.drawn = waited;
        TICK
    }
}

fn part_rows(part: &LivePart, raw: bool, width: usize) -> Vec<String> {
    let plain =
        |text: &str| Vec::from_iter(harmless(text).lines().flat_map(|line| rows(line, width)));
    let dimmed = |rows: Vec<String>| rows.iter().map(|row| format!("{DIM}{row}{DIM:#}")).collect();
    match part.kind {
        LiveKind::Text if raw => plain(&part.text),
        LiveKind::Text => {
            markdown::render(&part.text, width).iter().flat_map(|line| rows(line, width)).collect()
        }
        LiveKind::Tool => dimmed(plain(&format!("→ {}", part.text))),
        LiveKind::Commentary | LiveKind::Unspecified => dimmed(plain(&part.text)),
    }
}

fn rows(line: &str, width: usize) -> Vec<String> {
    let line = line.replace('\t', "    ");
    if display_width(&line) <= width {
        return vec![line];
    }
    let options = textwrap::Options::new(width).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(&line, options).into_iter().map(String::from).collect()
}
