//! A person works in OpenCode's own terminal interface around relayed turns: first in a plain one,
//! then through `relay attach`. Relay has no setting. A start is slow, so one session has it all.

use std::fs;

use anyhow::{Context, Result};
use relay_tests::{
    Run, Stack,
    gate::Gate,
    model::{Model, Reply},
    opencode::{self, Home, Project},
    screen::Screen,
    wait_until,
};
use serde_json::Value;

const ENTER: &str = "\r";
const TAB: &str = "\t";
const ESCAPE: &str = "\x1b";
const CONTROL_D: &str = "\x04";

const READY: &str = "ctrl+p commands";
const RUNNING: &str = "esc interrupt";
const SHELL_PROMPT: &str = "The following tool was executed by the user";

struct Scene {
    screen: Screen,
    stack: Stack,
    project: Project,
    session: String,
    _home: Home,
}

#[tokio::test]
async fn relayed_turns_are_right_whatever_the_person_does() -> Result<()> {
    let mut scene = Scene::open_plain().await?;
    scene.is_refused_and_reopens().await?;
    scene.types_and_queues().await?;
    scene.runs_commands().await?;
    scene.approves_and_interrupts().await?;
    scene.plans().await?;
    scene.quits().await?;
    scene.answers_what_was_waiting().await?;

    let expected = [
        ("build", "Hello."),
        ("build", "first"),
        ("build", "draft"),
        ("build", "My draft."),
        ("build", "queue"),
        ("build", "My next one."),
        ("build", "command"),
        ("build", SHELL_PROMPT),
        ("build", "wait"),
        ("build", "approve"),
        ("build", "interrupt"),
        ("plan", "Only plan."),
        ("plan", "plan"),
        ("build", "Build it."),
        ("build", "quit"),
        ("build", "unattended"),
    ];
    assert_eq!(scene.prompts().await?, expected.map(|(agent, text)| format!("{agent}: {text}")));
    for text in ["My draft.", "My next one.", "queue", "interrupt"] {
        assert_eq!(scene.project.model.sends(text), 1, "{text}");
    }
    Ok(())
}

impl Scene {
    async fn open_plain() -> Result<Self> {
        let (home, project, mut stack) = (Home::new()?, Project::new().await?, Stack::new()?);
        home.install(&mut stack)?;
        let screen = Screen::start(home.command(project.dir())?)?;
        screen.shows("Build · m").await?;
        screen.type_text("Hello.").await?;
        screen.press(ENTER)?;
        screen.shows("Build · m · ").await?;

        let mut list = home.command(project.dir())?;
        let listed = Run::of(list.args(["session", "list", "--format", "json"])).await?.json()?;
        let session = listed[0]["id"].as_str().context("no session")?.to_owned();
        Ok(Self { screen, stack, project, session, _home: home })
    }

    /// Each stored prompt with its agent, by OpenCode's own history.
    async fn prompts(&self) -> Result<Vec<String>> {
        let record = fs::read(self.stack.home().join("servers/opencode/server.json"))?;
        let record: Value = serde_json::from_slice(&record)?;
        let url = format!("{}/session/{}/message", text(&record["address"]), self.session);
        let request = opencode::http()?.get(url).basic_auth("opencode", record["secret"].as_str());
        let history: Vec<Value> = request.send().await?.json().await?;
        let prompts = history.iter().filter(|message| message["info"]["role"] == "user");
        let line = |it: &Value| {
            format!("{}: {}", text(&it["info"]["agent"]), text(&it["parts"][0]["text"]))
        };
        Ok(prompts.map(line).collect())
    }

    /// Sends the text `id` under that id.
    async fn begin(&self, id: &str) -> Result<()> {
        self.stack.json(&["ask", "worker", id, "--id", id, "--no-wait"]).await.map(drop)
    }

    /// Starts a turn that the person sees running. It says "Working on ID. Done."
    async fn begin_slow(&self, id: &str) -> Result<Gate> {
        let (gate, sign) = (Gate::new(), format!("Working on {id}."));
        self.project.model.next(Reply::new().stream(&sign).wait(&gate).answer(" Done."));
        self.begin(id).await?;
        self.screen.shows(&sign).await?;
        self.screen.shows(RUNNING).await.map(|()| gate)
    }

    async fn ends(&self, id: &str, reason: &str, delivery: &str) -> Result<Value> {
        let result = self.stack.relay(&["--json", "wait", id, "--until-final"]).await?.json()?;
        assert_eq!([&result["reason"], &result["delivery"]], [reason, delivery], "{result:#}");
        Ok(result)
    }

    async fn completes(&self, id: &str, reply: &str) -> Result<()> {
        let result = self.ends(id, "reply_bound", "delivered").await?;
        assert_eq!(result["remote_assistant_text"], reply);
        Ok(())
    }

    async fn enter(&self, line: &str) -> Result<()> {
        self.screen.type_text(line).await?;
        self.screen.press(ENTER)
    }

    async fn run_command(&self, command: &str) -> Result<()> {
        self.screen.press("!")?;
        self.screen.shows("exit shell mode").await?;
        self.enter(command).await?;
        self.screen.until("the command is taken", |it| !it.contains("exit shell mode")).await
    }

    /// Waits until the screen shows `answer`, and that no turn runs.
    async fn settles_on(&self, answer: &str) -> Result<()> {
        let is_settled = |shown: &str| shown.contains(answer) && !shown.contains(RUNNING);
        self.screen.until(&format!("it is idle after {answer:?}"), is_settled).await
    }

    fn attach(&mut self) -> Result<()> {
        self.screen = Screen::start(self.stack.command(&["attach", "worker"]))?;
        Ok(())
    }

    async fn quit(&mut self) -> Result<()> {
        self.screen.press(CONTROL_D)?;
        assert!(self.screen.exit().await?.success());
        Ok(())
    }

    async fn is_refused_and_reopens(&mut self) -> Result<()> {
        let target = format!("opencode:{}", self.session);
        let bound = self.stack.relay(&["bind", "worker", &target, "--allow-send"]).await?.ok()?;
        assert!(bound.stderr.contains("warning: a plain `opencode`"), "{bound:?}");
        self.begin("refused").await?;
        let refused = self.ends("refused", "owned_elsewhere", "not_sent").await?;
        assert!(text(&refused["remedy"]).contains("`relay attach worker`"), "{refused:#}");

        self.quit().await?;
        self.attach()?;
        self.screen.shows(READY).await?;
        self.screen.shows(&Model::echo("Hello.")).await?;
        self.begin("first").await?;
        self.completes("first", &Model::echo("first")).await?;
        self.settles_on(&Model::echo("first")).await
    }

    async fn types_and_queues(&self) -> Result<()> {
        let gate = self.begin_slow("draft").await?;
        self.screen.type_text("My draft.").await?;
        gate.open();
        self.completes("draft", "Working on draft. Done.").await?;
        self.screen.press(ENTER)?;
        self.settles_on(&Model::echo("My draft.")).await?;

        // What OpenCode calls queued is stored at once, and joins the running turn.
        let gate = self.begin_slow("queue").await?;
        self.enter("My next one.").await?;
        self.screen.shows("QUEUED").await?;
        gate.open();
        self.ends("queue", "interleaved", "delivered").await?;
        self.settles_on(&Model::echo("My next one.")).await
    }

    async fn runs_commands(&self) -> Result<()> {
        // OpenCode drops a command that is given during a turn.
        let gate = self.begin_slow("command").await?;
        self.run_command("touch dropped").await?;
        // The screen shows no sign of that. A later call is answered after the interface's.
        assert_eq!(self.stack.json(&["read", "worker"]).await?["activity"], "generating");
        gate.open();
        self.completes("command", "Working on command. Done.").await?;
        self.settles_on("Working on command. Done.").await?;

        self.run_command("touch begun; timeout 200 sh -c 'until [ -e end ]; do sleep .1; done'")
            .await?;
        wait_until("the command runs", async || self.project.file("begun").exists()).await?;
        self.begin("wait").await?;
        self.stack.reaches("wait", "reason", "target_busy").await?;
        fs::write(self.project.file("end"), "")?;
        self.completes("wait", &Model::echo("wait")).await?;
        self.settles_on(&Model::echo("wait")).await
    }

    async fn approves_and_interrupts(&self) -> Result<()> {
        self.project.model.on("approve", Reply::new().bash("touch guarded"));
        self.project.model.on("approve", Reply::new().answer("It ran."));
        self.begin("approve").await?;
        self.stack.reaches("approve", "reason", "paused").await?;
        self.screen.shows("Allow once").await?;
        self.screen.press(ENTER)?;
        self.completes("approve", "It ran.").await?;
        assert!(self.project.file("guarded").exists());
        self.settles_on("It ran.").await?;

        let _never = self.begin_slow("interrupt").await?;
        self.screen.press(ESCAPE)?;
        self.screen.shows("again to interrupt").await?;
        self.screen.press(ESCAPE)?;
        self.ends("interrupt", "interrupted", "delivered").await?;
        self.settles_on("interrupted").await
    }

    /// The session takes the person's mode with their next message, and relayed turns keep it.
    async fn plans(&self) -> Result<()> {
        self.screen.press(TAB)?;
        self.screen.shows("Plan · m scripted").await?;
        self.project.model.next(Reply::new().answer("Planning."));
        self.enter("Only plan.").await?;
        self.settles_on("Planning.").await?;
        self.project.model.next(Reply::new().answer("1. Add an index."));
        self.begin("plan").await?;
        self.completes("plan", "1. Add an index.").await?;
        self.settles_on("Add an index.").await?;

        self.screen.press(TAB)?;
        self.screen.shows("Build · m scripted").await?;
        self.project.model.next(Reply::new().answer("Building."));
        self.enter("Build it.").await?;
        self.settles_on("Building.").await
    }

    async fn quits(&mut self) -> Result<()> {
        let gate = self.begin_slow("quit").await?;
        self.quit().await?;
        gate.open();
        self.completes("quit", "Working on quit. Done.").await
    }

    async fn answers_what_was_waiting(&mut self) -> Result<()> {
        let files = ["guarded-1", "guarded-2"];
        for file in files {
            self.project.model.next(Reply::new().bash(&format!("touch {file}")));
        }
        self.begin("unattended").await?;
        let paused = self.stack.reaches("unattended", "reason", "paused").await?;
        assert!(text(&paused["waiting"]["pending_prompt"]).ends_with("touch guarded-1"));
        assert!(text(&paused["remedy"]).contains("`relay attach worker`"), "{paused:#}");

        self.attach()?;
        for (asked, (file, answer)) in (1..).zip(files.into_iter().zip(["y\r", "n\r"])) {
            self.screen.shows(&format!("| touch {file}")).await?;
            self.screen.until("it asks", |it| it.matches("this once?").count() == asked).await?;
            assert!(!self.project.file(file).exists());
            self.screen.press(answer)?;
        }
        self.ends("unattended", "denied", "delivered").await?;
        assert_eq!(files.map(|file| self.project.file(file).exists()), [true, false]);
        self.screen.shows(READY).await?;
        // No key is left to the program that asked.
        self.screen.type_text("Every key arrives.").await
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
