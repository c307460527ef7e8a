//! Showing a reply while it is written, and the bound reply at the end.

mod piped;
mod screen;

use std::time::{Duration, Instant};

use relay_sdk::{
    LiveText, Progress,
    v1::{Exchange, ExchangeState, LiveUpdate},
};

use self::{piped::Piped, screen::Screen};
use crate::{Outcome, Output, markdown, output::write_stdout, terminal};

/// After a wait this long, a person has turned to something else.
const LONG_WAIT: Duration = Duration::from_secs(10);

pub struct View {
    out: Output,
    raw: bool,
    began: Instant,
    text: LiveText,
    way: Way,
}

enum Way {
    /// Only the bound reply is printed.
    AtTheEnd,
    Screen(Screen),
    Piped(Piped),
}

impl View {
    /// With `streams`, the text so far also goes into a pipe, where it cannot be taken back.
    pub fn new(out: &Output, raw: bool, streams: bool) -> Self {
        let way = match (terminal::is_ours(), streams) {
            _ if out.json => Way::AtTheEnd,
            (true, _) => Way::Screen(Screen::default()),
            (false, true) => Way::Piped(Piped::default()),
            (false, false) => Way::AtTheEnd,
        };
        Self { out: *out, raw, began: Instant::now(), text: LiveText::default(), way }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.way, Way::AtTheEnd)
    }

    /// Whether it shows how the exchange stands, which otherwise goes into notes.
    pub fn has_status(&self) -> bool {
        matches!(self.way, Way::Screen(_))
    }

    pub fn add(&mut self, update: &LiveUpdate) -> Outcome {
        self.text.apply(update);
        match &mut self.way {
            Way::Piped(piped) => piped.print(&self.text, &self.out),
            Way::AtTheEnd | Way::Screen(_) => Ok(()),
        }
    }

    /// Draws the screen if it is time to, and says how soon to call again.
    pub fn refresh(&mut self, status: &str) -> Duration {
        match &mut self.way {
            Way::Screen(screen) => {
                screen.refresh(&self.text, self.raw, status, self.began.elapsed())
            }
            Way::AtTheEnd | Way::Piped(_) => Duration::MAX,
        }
    }

    /// Prints the reply, if there is one, in place of what was shown so far.
    pub fn finish(self, exchange: &Exchange) -> Outcome {
        terminal::erase();
        if self.has_status() && exchange.is_settled() && self.began.elapsed() >= LONG_WAIT {
            let news = match exchange.state() {
                ExchangeState::Completed => "has replied",
                _ => "needs a look",
            };
            terminal::notify(&format!("Relay: {} {news}", exchange.binding));
        }
        let reply = exchange.remote_assistant_text();
        match self.way {
            Way::Piped(piped) => piped.finish(reply, &self.out),
            _ if self.raw || self.out.json || !terminal::shows_styles() => self.out.text(reply),
            _ => {
                let lines = markdown::render(reply, terminal::size().0);
                write_stdout(&lines.into_iter().map(|line| line + "\n").collect::<String>())
            }
        }
    }
}
