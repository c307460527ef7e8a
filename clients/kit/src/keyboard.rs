//! Putting a question to whoever is at standard input.

use std::{
    io::{self, Write},
    thread,
    time::Instant,
};

use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::mpsc;

use crate::harmless;

#[derive(Default)]
pub struct Keyboard {
    /// Standard input's lines, each with the time at which it was read.
    lines: Option<mpsc::Receiver<(Instant, String)>>,
}

impl Keyboard {
    /// The next line, or `None` once the input has ended. What was typed at a terminal before the
    /// question is no answer.
    pub async fn ask(&mut self, question: &str) -> Option<String> {
        let is_typed = tcflush(io::stdin(), QueueSelector::IFlush).is_ok();
        let asked = Instant::now();
        let end = if is_typed { " " } else { "\n" };
        write!(io::stderr(), "{}{end}", harmless(question)).ok()?;
        let lines = self.lines.get_or_insert_with(read_lines);
        loop {
            let (read, line) = lines.recv().await?;
            if !is_typed || read >= asked {
                return Some(line);
            }
        }
    }

    /// Anything but a yes is a no.
    pub async fn agrees(&mut self, question: &str) -> Option<bool> {
        let line = self.ask(&format!("{question} [y/N]")).await?;
        Some(["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
    }
}

/// On a thread of its own, since a read cannot be called off when its question lapses.
fn read_lines() -> mpsc::Receiver<(Instant, String)> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || {
        let mut typed = io::stdin().lines().map_while(Result::ok);
        typed.try_for_each(|line| sender.blocking_send((Instant::now(), line)))
    });
    lines
}
