//! Showing things to whoever runs the loop, and taking their answers.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use relay_kit::{Failure, Keyboard, Outcome, Output, Reason, render::word};
use relay_sdk::{
    Progress,
    v1::{Exchange, ExchangeState},
};

/// How long the first instruction stands on a terminal before it runs.
const TIME_TO_OBJECT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Person {
    pub out: Output,
    pub keyboard: Keyboard,
    /// The last news of an exchange was that it is uncertain.
    pub was_told_of_doubt: bool,
    confirms: bool,
    has_seen_an_instruction: bool,
    last_news: String,
}

impl Person {
    pub fn new(out: Output, confirms: bool) -> Self {
        Self { out, confirms, ..Self::default() }
    }

    /// Shows the instruction, and fails unless it may run.
    pub async fn approve(&mut self, round: u32, instruction: &str, dir: &str) -> Outcome {
        self.out.quote(&format!("round {round}: instruction"), instruction);
        let is_first = !std::mem::replace(&mut self.has_seen_an_instruction, true);
        if self.confirms {
            return match self.keyboard.agrees(&format!("Run it in {dir}?")).await {
                Some(true) => Ok(()),
                Some(false) => Err(Failure::new(
                    Reason::Declined,
                    "the instruction was not run",
                    "Ask the advisor for another, and start the loop again.",
                )),
                None => Err(Failure::new(
                    Reason::NotConfirmed,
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

    /// Says what holds an exchange up, if that is news.
    pub fn tell(&mut self, exchange: &Exchange) {
        let Exchange { exchange_id: id, reason, detail, remedy, .. } = exchange;
        self.was_told_of_doubt = exchange.state() == ExchangeState::Uncertain;
        if exchange.is_final() || remedy.is_empty() {
            return self.last_news.clear();
        }
        let mut news =
            format!("{id} is {}: {detail} [{reason}]\n  {remedy}", word(exchange.state()));
        news.extend(exchange.pending_prompt().map(|prompt| format!("\n  It asks: {prompt}")));
        if news != self.last_news {
            self.out.note(&news);
            self.last_news = news;
        }
    }
}
