//! Showing things to whoever runs the loop, and taking their answers.

use std::{
    io::{self, IsTerminal, Write},
    thread,
    time::{Duration, Instant},
};

use relay_cli::{Failure, Outcome, Output, render::word};
use relay_opencode::Ask;
use relay_sdk::{
    Progress,
    v1::{Exchange, ExchangeState},
};
use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::mpsc;

/// How long the first instruction stands on a terminal before it runs.
const TIME_TO_OBJECT: Duration = Duration::from_secs(5);

pub struct Person {
    pub out: Output,
    /// The last news of an exchange was that it is uncertain.
    pub was_told_of_doubt: bool,
    confirms: bool,
    has_seen_an_instruction: bool,
    last_news: String,
    /// Standard input's lines, each with the time at which it was read.
    lines: Option<mpsc::Receiver<(Instant, String)>>,
}

impl Person {
    pub fn new(out: Output, confirms: bool) -> Self {
        Self {
            out,
            was_told_of_doubt: false,
            confirms,
            has_seen_an_instruction: false,
            last_news: String::new(),
            lines: None,
        }
    }

    /// Shows the instruction, and fails unless it may run.
    pub async fn approve(&mut self, round: u32, instruction: &str, dir: &str) -> Outcome {
        self.show(&format!("round {round}: instruction"), instruction);
        let is_first = !std::mem::replace(&mut self.has_seen_an_instruction, true);
        if self.confirms {
            return match self.agrees(&format!("Run it in {dir}?")).await {
                Some(true) => Ok(()),
                Some(false) => Err(Failure::new(
                    "declined",
                    "the instruction was not run",
                    "Ask the advisor for another, and start the loop again.",
                )),
                None => Err(Failure::new(
                    "not_confirmed",
                    "standard input ended without an answer, so the instruction was not run",
                    "Run the loop in a terminal, or without --confirm.",
                )),
            };
        }
        if is_first && io::stderr().is_terminal() {
            self.out.note(format_args!("It runs in {dir} in {TIME_TO_OBJECT:?}; Ctrl-C stops it."));
            tokio::time::sleep(TIME_TO_OBJECT).await;
        }
        Ok(())
    }

    /// Each line is marked, so that a model's text cannot pass for the loop's own.
    pub fn show(&self, heading: &str, text: &str) {
        let lines: String = text.lines().map(|line| format!("\n  | {line}")).collect();
        self.out.note(format_args!("{heading}{lines}"));
    }

    /// Shows what the worker asks, and returns the person's answer. Only a terminal can give one:
    /// input from a pipe was written before the question was known.
    pub async fn permit(&mut self, ask: &Ask, elsewhere: &str) -> bool {
        let heading = ask.permission.as_ref().map_or_else(
            || "the worker asks a question".to_owned(),
            |permission| format!("the worker asks for the permission `{permission}`"),
        );
        self.show(&heading, &ask.patterns.join("\n"));
        if ask.permission.is_some()
            && io::stdin().is_terminal()
            && let Some(answer) = self.agrees("Allow it this once?").await
        {
            return answer;
        }
        self.out.note(format_args!("Answer it in OpenCode: {elsewhere}"));
        std::future::pending().await
    }

    /// Says what holds an exchange up, if that is news.
    pub fn tell(&mut self, exchange: &Exchange) {
        let Exchange { exchange_id: id, reason, detail, remedy, .. } = exchange;
        self.was_told_of_doubt = exchange.state() == ExchangeState::Uncertain;
        if exchange.is_final() || remedy.is_empty() {
            return self.last_news.clear();
        }
        let news = format!("{id} is {}: {detail} [{reason}]\n  {remedy}", word(exchange.state()));
        if news != self.last_news {
            self.out.note(&news);
            self.last_news = news;
        }
    }

    /// Anything but a yes is a no. What was typed at a terminal before the question is no answer.
    async fn agrees(&mut self, question: &str) -> Option<bool> {
        let is_typed = tcflush(io::stdin(), QueueSelector::IFlush).is_ok();
        let asked = Instant::now();
        let end = if is_typed { " " } else { "\n" };
        write!(io::stderr(), "{} [y/N]{end}", relay_cli::harmless(question)).ok()?;
        let lines = self.lines.get_or_insert_with(read_lines);
        loop {
            let (read, line) = lines.recv().await?;
            if !is_typed || read >= asked {
                return Some(["y", "yes"].contains(&line.trim().to_lowercase().as_str()));
            }
        }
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
