//! What a person is shown and asked.

use std::io::Write;

use relay_tests::terminal;
use tokio::io::AsyncWriteExt;

use super::{
    tripwire::{Point, Tripwire},
    *,
};

impl Rig {
    async fn spawn_piped(&self, flags: &[&str], input: &str) -> Result<Running> {
        let mut command = self.command("advisor", flags);
        let mut running = Running::start(&self.stack, command.stdin(Stdio::piped()))?;
        running.child.stdin.take().context("no pipe")?.write_all(input.as_bytes()).await?;
        Ok(running)
    }
}

#[tokio::test]
async fn an_instruction_is_shown_first_and_with_confirm_runs_only_after_a_yes() -> Result<()> {
    let rig = Rig::start("Clear\u{1b}[2J it.\nNow.").await?;
    let run = stopped(rig.spawn(&["--confirm"])?.end().await?, 1, "not_confirmed")?;
    assert!(run.stderr.contains("instruction\n  | Clear␛[2J it.\n  | Now.\n"), "{run:?}");
    assert!(rig.instructions().await?.is_empty());

    let running = rig.spawn_piped(&["--confirm"], "y\nYES\r\n\ny\n").await?;
    stopped(running.end().await?, 1, "declined")?;
    assert_eq!(rig.instructions().await?, ["Clear\u{1b}[2J it.\nNow.", "Step 0."]);

    let gate = rig.hold_worker("Done.");
    let running = rig.spawn(&[])?;
    gate.reached().await?;
    assert!(running.log().contains("round 3: instruction\n  | Step 1."), "{}", running.log());
    gate.open();
    Ok(())
}

#[tokio::test]
async fn an_instruction_that_a_crash_left_unsent_can_still_be_declined() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    let tripwire = Tripwire::start(&rig.stack)?;
    let consumed = tripwire.arm(Point::Before("StartExchange"));
    let mut first = tripwire.route(&mut rig.command("advisor", &[])).spawn()?;
    consumed.reached().await?;
    first.kill().await?;

    stopped(rig.spawn_piped(&["--confirm"], "n\n").await?.end().await?, 1, "declined")?;
    rig.spawn(&[])?.says("already_consumed").await?;
    assert!(rig.instructions().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn at_a_terminal_the_first_instruction_can_be_stopped_before_it_is_consumed() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    let (screen, output) = terminal::open()?;
    let child = rig.command("advisor", &[]).stderr(output).spawn()?;
    let shown = tokio::task::spawn_blocking(|| {
        let mut screen = std::io::BufReader::new(screen);
        let lines = std::io::BufRead::lines(&mut screen).map_while(Result::ok);
        (lines.take_while(|line| !line.contains("Ctrl-C")).last(), screen)
    });
    let (last_line, _screen) = tokio::time::timeout(relay_tests::PATIENCE, shown).await??;
    assert_eq!(last_line.as_deref(), Some("  | Work."));
    interrupt(&child)?;
    assert_eq!(stopped(Run::wait(child).await?, 3, "stopped_waiting")?.json()?["round"], 0);
    Ok(())
}

#[tokio::test]
async fn a_permission_prompt_is_shown_and_piped_input_does_not_answer_it() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    rig.opencode.model().next(Reply::new().bash("touch guarded"));
    let mut running = rig.spawn_piped(&["--max-rounds", "1"], "y\ny\n").await?;
    running.says("To answer it, run `relay attach loop-ses_").await?;
    assert!(running.log().contains("the permission `bash`\n  | touch guarded\n"));

    rig.opencode.answer("reject").await?;
    running.end().await?.ok()?;
    assert!(!rig.opencode.project.file("guarded").exists());
    assert!(rig.advisor.sent()[0].contains("a person refused"), "{:?}", rig.advisor.sent());
    Ok(())
}

#[tokio::test]
async fn at_a_terminal_each_prompt_takes_an_answer_typed_after_it() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    let files = ["guarded-1", "guarded-2"];
    for file in files {
        rig.opencode.model().next(Reply::new().bash(&format!("touch {file}")));
    }
    let (mut keyboard, input) = terminal::open()?;
    keyboard.write_all(b"n\n")?;
    let mut command = rig.command("advisor", &["--max-rounds", "1"]);
    let mut running = Running::start(&rig.stack, command.stdin(input))?;
    for (asked, typed) in [(1, "y\ny\n"), (2, "n\n")] {
        running.until(|log| log.matches("Allow it this once?").count() == asked).await?;
        keyboard.write_all(typed.as_bytes())?;
    }
    running.end().await?.ok()?;
    assert_eq!(files.map(|file| rig.opencode.project.file(file).exists()), [true, false]);
    Ok(())
}
