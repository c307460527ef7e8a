//! A person works in Codex's own terminal interface, on its shared daemon, around relayed turns.
//! Relay has no setting. Starting the two is slow, so one thread goes through every case.

use std::env;

use anyhow::Result;
use relay_tests::{
    Stack,
    codex::{Home, Terminal},
    gate::Gate,
    model::{Model, Reply},
    wait_for, wait_until,
};
use serde_json::Value;

use crate::rig::*;

const ENTER: &str = "\r";
const TAB: &str = "\t";
const SHIFT_TAB: &str = "\x1b[Z";
const ESCAPE: &str = "\x1b";
const CONTROL_D: &str = "\x04";

struct Scene {
    stack: Stack,
    terminal: Terminal,
    home: Home,
    thread: String,
}

#[tokio::test]
async fn relayed_turns_are_right_whatever_the_person_does() -> Result<()> {
    let mut scene = Scene::open().await?;
    scene.types_and_queues().await?;
    scene.runs_commands().await?;
    scene.plans().await?;
    scene.approves_and_interrupts().await?;
    scene.restarts_the_daemon().await?;
    scene.quits().await?;

    let expected: [&[&str]; 14] = [
        &["Hello."],
        &["queue"],
        &["My next one."],
        &["steer", "Turn left."],
        &["command", "!echo mid''turn"],
        &[IDLE_COMMAND],
        &["wait"],
        &["plan"],
        &["approve"],
        &["interrupt"],
        &["restart"],
        &[],
        &["quit"],
        &["alone"],
    ];
    assert_eq!(scene.home.inputs(&scene.thread)?, expected);
    assert!(!scene.stack.home().join("servers/codex").exists(), "a private server was started");
    Ok(())
}

const IDLE_COMMAND: &str =
    "!for _ in $(seq 1200); do [ -e end ] && break; touch begun; sleep 0.1; done";

impl Scene {
    async fn open() -> Result<Self> {
        let home = Home::new().await?;
        let terminal = Terminal::open(&home).await?;
        terminal.enter("Hello.", ENTER).await?;
        terminal.screen.shows(&Model::echo("Hello.")).await?;

        let mut stack = Stack::new()?;
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = home.program().parent().map(Into::into).into_iter();
        stack.env("PATH", env::join_paths(folders.chain(env::split_paths(&path)))?);
        stack.env("CODEX_HOME", home.path());
        let thread = bind(&stack, terminal.thread().await?).await?;
        Ok(Self { stack, terminal, home, thread })
    }

    /// Sends the text `id` under that id.
    async fn begin(&self, id: &str) -> Result<()> {
        self.stack.json(&["ask", &self.thread, id, "--id", id, "--no-wait"]).await.map(drop)
    }

    /// Starts a turn that the person sees running, and that says "Done." once the gate is opened.
    async fn begin_slow(&self, id: &str) -> Result<Gate> {
        let (gate, sign) = (Gate::new(), format!("Working on {id}."));
        self.home.model.on(id, Reply::new().commentary(&sign).wait(&gate).answer("Done."));
        self.begin(id).await?;
        self.terminal.screen.shows(&sign).await?;
        self.terminal.screen.shows("esc to interrupt").await.map(|()| gate)
    }

    async fn result(&self, id: &str) -> Result<Value> {
        self.stack.relay(&["--json", "wait", id, "--until-final"]).await?.json()
    }

    async fn completes(&self, id: &str, expected: &str) -> Result<()> {
        let result = self.result(id).await?;
        assert_eq!((standing(&result), reply(&result)), (COMPLETED, expected), "{result:#}");
        Ok(())
    }

    async fn screen_is_idle(&self) -> Result<()> {
        self.terminal
            .screen
            .until("no turn runs", |shown| !shown.contains("esc to interrupt"))
            .await
    }

    async fn types_and_queues(&self) -> Result<()> {
        let gate = self.begin_slow("queue").await?;
        self.terminal.enter("My next one.", TAB).await?;
        self.terminal.screen.shows("Queued").await?;
        gate.open();
        self.completes("queue", "Done.").await?;
        self.terminal.screen.shows(&Model::echo("My next one.")).await?;

        self.begin_slow("steer").await?;
        self.terminal.enter("Turn left.", ENTER).await?;
        assert_eq!(standing(&self.result("steer").await?), INTERLEAVED);
        Ok(())
    }

    async fn runs_commands(&self) -> Result<()> {
        let gate = self.begin_slow("command").await?;
        self.terminal.enter("!echo mid''turn", ENTER).await?;
        let has_run =
            async || self.home.inputs(&self.thread).is_ok_and(|it| it.concat().len() == 7);
        wait_until("the command has run", has_run).await?;
        gate.open();
        assert_eq!(standing(&self.result("command").await?), INTERLEAVED);

        self.screen_is_idle().await?;
        self.terminal.enter(IDLE_COMMAND, ENTER).await?;
        let folder = self.home.workspace();
        wait_until("the command runs", async || folder.join("begun").exists()).await?;
        self.begin("wait").await?;
        self.stack.reaches("wait", "reason", "target_busy").await?;
        std::fs::write(folder.join("end"), "")?;
        self.completes("wait", &Model::echo("wait")).await?;
        self.terminal.screen.shows(&Model::echo("wait")).await
    }

    async fn plans(&self) -> Result<()> {
        let screen = &self.terminal.screen;
        self.screen_is_idle().await?;
        screen.press(SHIFT_TAB)?;
        screen.shows("for Plan mode").await?;
        self.mode_is_recorded("plan").await?;
        let planned = "I propose this.\n<proposed_plan>\nAdd an index.\n</proposed_plan>";
        self.home.model.on("plan", Reply::new().answer(planned));
        self.begin("plan").await?;
        self.completes("plan", "Add an index.\n\n\nI propose this.\n").await?;

        screen.shows("Implement this plan?").await?;
        screen.press(ESCAPE)?;
        screen.until("the offer is gone", |shown| !shown.contains("Implement this plan?")).await?;
        screen.press(SHIFT_TAB)?;
        screen.shows("for Default mode").await
    }

    /// The screen shows a new mode before the daemon has it.
    async fn mode_is_recorded(&self, mode: &str) -> Result<()> {
        let (rollout, record) = (self.home.rollout(&self.thread)?, format!(r#""mode":"{mode}""#));
        let has_it =
            async || std::fs::read_to_string(&rollout).is_ok_and(|it| it.contains(&record));
        wait_until("the daemon has the mode", has_it).await
    }

    async fn approves_and_interrupts(&self) -> Result<()> {
        let screen = &self.terminal.screen;
        self.home.model.on("approve", Reply::new().ask_approval());
        self.home.model.on("approve", Reply::new().answer("It ran."));
        self.begin("approve").await?;
        pending_prompt(&self.stack, "approve", "Allow this command?").await?;
        screen.shows("Yes, proceed").await?;
        screen.press("y")?;
        self.completes("approve", "It ran.").await?;
        screen.shows("It ran.").await?;

        self.begin_slow("interrupt").await?;
        screen.press(ESCAPE)?;
        assert_eq!(
            standing(&self.result("interrupt").await?),
            ["failed", "delivered", "interrupted"]
        );
        Ok(())
    }

    async fn restarts_the_daemon(&self) -> Result<()> {
        let never = Gate::new();
        self.home.model.on("restart", Reply::new().partial_answer("Before.").wait(&never));
        self.begin("restart").await?;
        self.terminal.screen.shows("Before.").await?;
        self.terminal.restart_daemon().await?;
        let notice = wait_for("the daemon tells the model to go on", async || {
            let requests = self.home.model.requests().into_iter();
            let mut prompts = requests.map(|request| request.prompt().to_owned());
            Ok(prompts.find(|prompt| prompt.contains("daemon_recovery")))
        });
        let rest = Model::echo(&notice.await?);
        self.completes("restart", &format!("Before.\n\n{rest}")).await?;
        self.terminal.screen.shows("The server restarted").await
    }

    async fn quits(&mut self) -> Result<()> {
        let gate = self.begin_slow("quit").await?;
        self.terminal.screen.press(CONTROL_D)?;
        self.terminal.screen.exit().await?;
        gate.open();
        self.completes("quit", "Done.").await?;
        self.begin("alone").await?;
        self.completes("alone", &Model::echo("alone")).await
    }
}
