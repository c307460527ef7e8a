//! A full-screen program on a pseudo-terminal, used as a person would: by looking and typing.

use std::{
    io::{Read, Write},
    num::NonZeroU16,
    process::{Child, Command, ExitStatus},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use anyhow::{Context, Result};
use pty_process::blocking::Pty;

use crate::{wait_for, wait_until};

/// Large, so that a test's text neither wraps nor scrolls away.
const ROWS: u16 = 100;
const COLUMNS: u16 = 200;

/// The program is killed when this is dropped.
pub struct Screen {
    child: Child,
    terminal: Arc<Pty>,
    display: Display,
}

#[derive(Clone)]
struct Display(Arc<Mutex<vt100::Parser<Answers>>>);

impl Screen {
    /// Runs `command` with a new terminal as its controlling terminal and standard streams.
    pub fn start(command: tokio::process::Command) -> Result<Self> {
        let mut command: Command = command.into_std();
        command.env("TERM", "xterm-256color");
        let (terminal, programs_end) = pty_process::blocking::open()?;
        terminal.resize(pty_process::Size::new(ROWS, COLUMNS))?;
        let (rows, columns) = (NonZeroU16::try_from(ROWS)?, NonZeroU16::try_from(COLUMNS)?);
        let parser = vt100::Parser::new_with_callbacks(rows, columns, 0, Answers::default());
        let screen = Self {
            child: pty_process::blocking::Command::from(command).spawn(programs_end)?,
            terminal: Arc::new(terminal),
            display: Display(Arc::new(Mutex::new(parser))),
        };
        let (terminal, display) = (screen.terminal.clone(), screen.display.clone());
        thread::spawn(move || display.follow(&terminal));
        Ok(screen)
    }

    /// What the screen shows now, without colours.
    pub fn text(&self) -> String {
        self.display.lock().screen().contents()
    }

    /// Waits until the screen shows `text`.
    pub async fn shows(&self, text: &str) -> Result<()> {
        self.until(&format!("the screen shows {text:?}"), |shown| shown.contains(text)).await
    }

    /// Waits until `holds` is true of the screen's text.
    pub async fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> Result<()> {
        let waited = wait_until(what, async || holds(&self.text())).await;
        waited.with_context(|| format!("the screen shows:\n{}", self.text()))
    }

    /// Presses keys, as a terminal spells them: `\r` is Enter and `\x1b` is Escape.
    pub fn press(&self, keys: &str) -> Result<()> {
        Ok((&*self.terminal).write_all(keys.as_bytes())?)
    }

    /// Types one line, without Enter, and waits until the screen shows it once more than before.
    /// A program may take an Enter that arrives together with the text for a part of a paste.
    pub async fn type_text(&self, text: &str) -> Result<()> {
        let before = self.text().matches(text).count();
        self.press(text)?;
        let what = format!("the screen shows {text:?} as typed");
        self.until(&what, |shown| shown.matches(text).count() > before).await
    }

    /// Waits until the program has ended.
    pub async fn exit(&mut self) -> Result<ExitStatus> {
        let ended = wait_for("the program ends", async || Ok(self.child.try_wait()?)).await;
        ended.with_context(|| format!("the screen shows:\n{}", self.text()))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Display {
    fn lock(&self) -> MutexGuard<'_, vt100::Parser<Answers>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Draws the program's output and answers its queries, until nothing has its end open.
    fn follow(&self, mut terminal: &Pty) {
        let mut bytes = [0; 16 << 10];
        while let Ok(length @ 1..) = terminal.read(&mut bytes) {
            let mut parser = self.lock();
            parser.process(&bytes[..length]);
            let answers = std::mem::take(&mut parser.callbacks_mut().0);
            drop(parser);
            terminal.write_all(answers.as_bytes()).ok();
        }
    }
}

/// What the terminal has yet to say to the program's queries.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        command: char,
    ) {
        match (prefix, parameters, command) {
            (None, [[6]], 'n') => {
                let (row, column) = screen.cursor_position();
                self.0 += &format!("\x1b[{};{}R", row + 1, column + 1);
            }
            // Programs ask for the terminal's kind last, and stop waiting for other answers then.
            (None, _, 'c') => self.0 += "\x1b[?62c",
            _ => {}
        }
    }
}
