//! A person works in a plain `opencode` around relayed turns. Relay has no setting, and is not
//! running at first. A start is slow, so one session has it all.

use anyhow::Result;
use relay_tests::{
    gate::Gate, model::Reply, opencode2::OpenCode2, relay_binary, says, screen::Screen, wait_until,
};
use serde_json::json;

use crate::rig::{Rig, answers};

const ENTER: &str = "\r";
const ESCAPE: &str = "\x1b";
const READY: &str = "ctrl+p commands";

struct Scene {
    screen: Screen,
    rig: Rig,
}

#[tokio::test]
async fn relayed_turns_are_right_whatever_the_person_does() -> Result<()> {
    let scene = Scene::open().await?;
    scene.binds_from_inside().await?;
    scene.runs_a_turn_that_is_waited_for().await?;
    scene.types_during_ours().await?;
    scene.approves_and_interrupts().await?;

    let prompts = [
        "first",
        "My turn.",
        "waits",
        "draft",
        "My draft.",
        "shared",
        "My steer.",
        "approve",
        "stop",
    ];
    assert_eq!(scene.rig.prompts().await?, prompts);
    assert_eq!(prompts.map(|text| scene.rig.model().sends(text)), [1; 9]);
    Ok(())
}

#[tokio::test]
async fn nothing_is_sent_beside_an_interface_that_has_a_server_of_its_own() -> Result<()> {
    let rig = Rig::start().await?;
    let mut command = rig.opencode.server.home.command(rig.opencode.project.dir())?;
    command.arg("--standalone");
    // It is found as soon as it runs, so its slow start is not waited for.
    let standalone = Screen::start(command.into())?;
    let refused = rig.exchange("refused", [], "owned_elsewhere").await?;
    says(&refused["detail"], "--standalone");
    drop(standalone);
    rig.exchange("sent", [], "reply_bound").await?;
    assert_eq!(rig.prompts().await?, ["sent"]);
    Ok(())
}

impl Scene {
    async fn open() -> Result<Self> {
        let opencode = OpenCode2::start().await?;
        let (stack, session) = (opencode.stack()?, opencode.session().await?);
        // It is the newest session in the folder, but not the one on the screen.
        opencode.session().await?;
        let mut command = opencode.server.home.command(opencode.project.dir())?;
        command.args(["--session", &session]).env("RELAY", relay_binary()?);
        command.env("RELAY_HOME", stack.home());
        command.env("RELAY_LISTEN", stack.address(7440).to_string());
        let screen = Screen::start(command.into())?;
        screen.shows(READY).await?;
        screen.shows("Parser review").await?;
        Ok(Self { screen, rig: Rig { stack, opencode, session } })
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

    /// Has the model show a sign that it is working on `prompt`, and wait.
    fn hold(&self, prompt: &str, rest: impl FnOnce(Reply) -> Reply) -> Gate {
        let (gate, sign) = (Gate::new(), format!("Working on {prompt}"));
        self.rig.model().on(prompt, rest(Reply::new().stream(&sign).wait(&gate)));
        gate
    }

    async fn begin_held(&self, id: &str, rest: impl FnOnce(Reply) -> Reply) -> Result<Gate> {
        let gate = self.hold(id, rest);
        self.rig.begin(id).await?;
        self.screen.shows(&format!("Working on {id}")).await.map(|()| gate)
    }

    async fn binds_from_inside(&self) -> Result<()> {
        let Rig { stack, opencode, session } = &self.rig;
        // As when Codex has started this interface.
        self.run_command("CODEX_THREAD_ID=outer $RELAY bind worker --here").await?;
        self.screen.shows("relay bind worker codex:outer").await?;
        self.run_command("cd / && $RELAY bind worker --here --allow-send").await?;
        self.screen.shows(&format!("Bound worker to opencode:{session}")).await?;
        self.screen.shows("title    Parser review").await?;
        let listed = &stack.json(&["bindings"]).await?["bindings"][0];
        let shown = json!([listed["title"], listed["folder"], listed["options"]]);
        assert_eq!(shown, json!(["Parser review", opencode.project.dir(), {"major_version": "2"}]));

        let have_ended = async || opencode.inbox(session).await.unwrap().len() == 2;
        wait_until("both commands to end", have_ended).await?;
        self.rig.model().on("first", Reply::new().opencode_shell("echo $RELAY_LISTEN"));
        self.rig.begin("first").await?;
        assert_eq!(self.rig.reply("first").await?, "You said: first");
        // The turn's commands had the variables of the interface that shows it.
        let printed = self.rig.model().requests().pop().and_then(|it| it.tool_output);
        says(&printed.unwrap_or_default(), &stack.address(7440).to_string());
        self.screen.shows("You said: first").await
    }

    async fn runs_a_turn_that_is_waited_for(&self) -> Result<()> {
        let gate = self.hold("My turn.", |it| it);
        self.enter("My turn.").await?;
        gate.reached().await?;
        self.rig.begin("waits").await?;
        self.rig.stack.reaches("waits", "reason", "target_busy").await?;
        assert!(self.rig.opencode.inbox(&self.rig.session).await?.is_empty());
        gate.open();
        assert_eq!(self.rig.reply("waits").await?, "You said: waits");
        Ok(())
    }

    async fn types_during_ours(&self) -> Result<()> {
        // A message sent during our last step is answered after it, so the reply is still ours.
        let gate = self.begin_held("draft", |it| it.answer(". Done.")).await?;
        self.enter("My draft.").await?;
        self.rig.waiting("user").await?;
        gate.open();
        let followed = self.rig.ends("draft", "reply_bound").await?;
        assert_eq!(followed["remote_assistant_text"], "Working on draft. Done.");
        says(&followed["notes"], "Someone else wrote");

        let gate = self.begin_held("shared", |it| it.opencode_shell("true")).await?;
        self.enter("My steer.").await?;
        self.rig.waiting("user").await?;
        gate.open();
        self.rig.ends("shared", "interleaved").await.map(drop)
    }

    async fn approves_and_interrupts(&self) -> Result<()> {
        self.rig.script([Reply::new().opencode_shell("touch guarded"), answers("It ran.")]);
        self.rig.begin("approve").await?;
        self.rig.stack.reaches("approve", "reason", "paused").await?;
        self.screen.shows("Allow once").await?;
        self.screen.press(ENTER)?;
        assert_eq!(self.rig.reply("approve").await?, "It ran.");

        let _never = self.begin_held("stop", |it| it).await?;
        self.screen.press(ESCAPE)?;
        self.screen.shows("again to interrupt").await?;
        self.screen.press(ESCAPE)?;
        self.rig.ends("stop", "interrupted").await.map(drop)
    }
}
