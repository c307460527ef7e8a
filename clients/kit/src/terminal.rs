//! The terminal: whether there is one, and the lines at its foot that are drawn again and again.

use std::{
    env,
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use rustix::{
    process::getpgrp,
    termios::{self, LocalModes, OptionalActions},
};

/// How many lines [`draw`] has left above the cursor.
static DRAWN: AtomicUsize = AtomicUsize::new(0);
/// Whether [`draw`] has turned the echo off.
static SILENCED: AtomicBool = AtomicBool::new(false);

/// Whether results go to a terminal that can show styles.
pub fn shows_styles() -> bool {
    io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Whether this program has the screen to itself. A job in the background has not.
pub fn is_ours() -> bool {
    let is_in_front = || !termios::tcgetpgrp(io::stderr()).is_ok_and(|front| front != getpgrp());
    shows_styles() && io::stderr().is_terminal() && is_in_front()
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let told = termios::tcgetwinsize(io::stdout()).ok().filter(|it| it.ws_col > 0 && it.ws_row > 0);
    told.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

/// Puts `lines` in place of those drawn before. There must be fewer than the screen has rows.
pub fn draw(lines: &[String]) {
    // A shell that had the terminal meanwhile, as after Ctrl-Z, has turned the echo on again. The
    // lines above the cursor are then its own.
    let was_taken = set_echo(lines.is_empty()) == Some(true);
    let before = Some(DRAWN.swap(lines.len(), Relaxed)).filter(|_| !was_taken).unwrap_or(0);

    let up = if before > 0 { format!("\x1b[{before}A") } else { String::new() };
    let lines: String = lines.iter().map(|line| format!("\x1b[2K{line}\n")).collect();
    // Wrapping is off meanwhile, so that a line takes one row however wide it turns out to be.
    write(&format!("\r{up}\x1b[?7l{lines}\x1b[?7h\x1b[J"));
}

/// An echoed Enter would move the cursor away from the drawn lines. Returns how the echo was.
fn set_echo(on: bool) -> Option<bool> {
    let mut modes = termios::tcgetattr(io::stderr()).ok()?;
    let was_on = modes.local_modes.contains(LocalModes::ECHO);
    // Someone who has turned it off keeps it so.
    if was_on != on && (was_on || SILENCED.load(Relaxed)) {
        modes.local_modes.set(LocalModes::ECHO, on);
        termios::tcsetattr(io::stderr(), OptionalActions::Now, &modes).ok()?;
        SILENCED.store(!on, Relaxed);
    }
    Some(was_on)
}

/// To be called before anything else is printed.
pub fn erase() {
    if DRAWN.load(Relaxed) > 0 && is_ours() {
        draw(&[]);
    }
}

/// A desktop notification where the terminal has them, and the bell everywhere.
pub fn notify(message: &str) {
    write(&format!("\x1b]9;{}\x07\x07", message.replace(char::is_control, " ")));
}

fn write(text: &str) {
    // With the terminal gone there is nobody left to show it to.
    let _ = io::stderr().write_all(text.as_bytes());
}
