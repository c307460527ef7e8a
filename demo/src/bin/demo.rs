//! `cargo xtask demo`: one exchange through a real Codex survives `kill -9` of Relay.
//!
//! It runs the `codex` on the PATH and the `relay` beside itself, with default settings. Given a
//! path, it also writes the run there as an animated SVG.

use std::{env, fs, time::Duration};

use anyhow::{Result, ensure};
use relay_demo::{Model, Recording, ScratchHome, succeed};
use serde_json::Value;
use tokio::{process::Command, time::timeout};

const QUESTION: &str = "Is the patch safe to merge?";

#[tokio::main]
async fn main() -> Result<()> {
    let model = Model::start().await?;
    let mut terminal = Terminal { home: ScratchHome::new(&model)?, shown: Recording::default() };
    // Relay and its Codex server end by themselves once the home is deleted.
    tokio::select! {
        shown = timeout(Duration::from_secs(120), show(&mut terminal, &model)) => shown??,
        interrupted = tokio::signal::ctrl_c() => return Ok(interrupted?),
    }
    if let Some(path) = env::args_os().nth(1) {
        fs::write(path, terminal.shown.svg()?)?;
    }
    Ok(())
}

async fn show(terminal: &mut Terminal, model: &Model) -> Result<()> {
    terminal.print(
        "# Name a thread of the real Codex. Its model is scripted to repeat what it is told.",
    );
    let thread = terminal.home.new_thread().await?;
    terminal.run(&["bind", "reviewer", &thread, "--allow-send"]).await?;

    terminal.tell("Ask, and kill Relay while the model is in the middle of its reply.");
    model.set_stalled(true);
    let ask = ["ask", "reviewer", QUESTION, "--id", "review-42"];
    terminal.run(&[&ask[..], &["--no-wait"]].concat()).await?;
    model.until_asked(QUESTION).await?;
    let pid = terminal.json(&["status"]).await?["pid"].to_string();
    terminal.print(&format!("$ kill -9 {pid}"));
    succeed(terminal.home.command("sh").args(["-c", r#"kill -9 "$0""#, &pid])).await?;
    while terminal.json(&["status"]).await.is_ok() {}
    model.set_stalled(false);

    terminal.tell("Repeat the command under the same id.");
    ensure!(
        terminal.run(&ask).await? == Model::reply_to(QUESTION),
        "that is not the model's reply"
    );

    terminal.tell("Fetch the receipt, and check the request and the reply against it.");
    terminal.run(&["evidence", "review-42", "--out", "proof"]).await?;
    terminal.json(&["down"]).await?;
    terminal.json(&["verify", "proof"]).await?;

    let sends = model.times_asked(QUESTION);
    terminal.tell(&format!(
        "After two asks and a crash, by the model's own log, the number of sends is {sends}."
    ));
    ensure!(sends == 1, "the question was not sent exactly once");
    Ok(())
}

struct Terminal {
    home: ScratchHome,
    shown: Recording,
}

impl Terminal {
    fn print(&mut self, line: &str) {
        let line = line.replace(&*self.home.path().to_string_lossy(), "~");
        println!("{line}");
        self.shown.add(&line);
    }

    fn tell(&mut self, step: &str) {
        self.print("");
        self.print(&format!("# {step}"));
    }

    fn relay(&self) -> Result<Command> {
        Ok(self.home.command(env::current_exe()?.with_file_name("relay")))
    }

    async fn json(&self, args: &[&str]) -> Result<Value> {
        Ok(serde_json::from_slice(&succeed(self.relay()?.args(args).arg("--json")).await?.stdout)?)
    }

    /// Shows a command and its output, and returns its stdout.
    async fn run(&mut self, args: &[&str]) -> Result<String> {
        let quoted =
            |arg: &&str| if arg.contains(' ') { format!("{arg:?}") } else { arg.to_string() };
        self.print(&format!("$ relay {}", args.iter().map(quoted).collect::<Vec<_>>().join(" ")));
        let output = succeed(self.relay()?.args(args)).await?;
        let (stderr, stdout) =
            (String::from_utf8(output.stderr)?, String::from_utf8(output.stdout)?);
        stderr.lines().chain(stdout.lines()).for_each(|line| self.print(line));
        Ok(stdout)
    }
}
