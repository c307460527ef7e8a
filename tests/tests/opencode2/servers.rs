//! Relay's private server and the person's service, on the same data. A start takes seconds, so one
//! session goes through every change between them.

use std::{fs, path::Path};

use anyhow::Result;
use relay_tests::{
    Service,
    gate::Gate,
    model::Reply,
    opencode::Project,
    opencode2::{Home, Kind, OpenCode2, Server},
    says,
    screen::Screen,
    wait_until,
};
use serde_json::json;

use crate::rig::{Rig, answers, doctor};

#[tokio::test]
async fn a_turn_runs_once_whichever_server_comes_or_goes() -> Result<()> {
    let server = Server::start(&Home::new()?, Kind::Service).await?;
    let mut rig = Rig::on(OpenCode2::on(server).await?).await?;
    rig.joins_the_service().await?;
    rig.serves_privately_once_the_service_is_dead().await?;
    rig.waits_for_a_turn_on_another_server().await?;
    rig.gives_way_to_a_service_that_starts().await?;
    rig.waits_for_a_turn_that_died_with_the_service().await?;

    assert_eq!(
        rig.prompts().await?,
        ["joined", "private", "Theirs.", "waits", "overtaken", "crashed"]
    );
    let rows = rig.opencode.rows(&rig.session).await?;
    let count = |field: &str, value: &str| rows.iter().filter(|row| row[field] == value).count();
    assert_eq!([count("finish", "stop"), count("type", "idle")], [6, 6], "{rows:#?}");
    Ok(())
}

impl Rig {
    async fn joins_the_service(&mut self) -> Result<()> {
        let registration = fs::read(self.opencode.server.home.registration())?;
        assert_eq!(doctor(&self.stack).await?, "ok: OpenCode 2.2.5 runs as your shared service");
        let gate = self.begin_held("joined", |it| it.answer("Joined.")).await?;
        self.stack.kill(Service::All)?;
        assert_eq!(self.stack.json(&["down", "--force"]).await?["host_servers"], json!([]));
        gate.open();
        self.stack.up().await?;
        assert_eq!(self.reply("joined").await?, "Joined.");
        assert_eq!(fs::read(self.opencode.server.home.registration())?, registration);
        Ok(())
    }

    /// The service's registration stays behind, and no new one is written.
    async fn serves_privately_once_the_service_is_dead(&self) -> Result<()> {
        let registration = fs::read(self.opencode.server.home.registration())?;
        self.opencode.server.kill();
        says(&doctor(&self.stack).await?, "ok: OpenCode 2.2.5 is started from");
        self.model().on("private", Reply::new().opencode_shell("touch guarded"));
        self.model().on("private", answers("It ran privately."));
        self.begin("private").await?;
        self.stack.reaches("private", "reason", "paused").await?;
        says(&self.stack.relay(&["down"]).await?.exits(1)?.stderr, &self.session);

        let screen = Screen::start(self.stack.command(&["attach", "worker"]))?;
        screen.shows("Allow once").await?;
        screen.press("\r")?;
        assert_eq!(self.reply("private").await?, "It ran privately.");
        screen.shows("It ran privately.").await?;
        assert_eq!(fs::read(self.opencode.server.home.registration())?, registration);
        Ok(())
    }

    /// The private server calls the session inactive while another one runs it.
    async fn waits_for_a_turn_on_another_server(&self) -> Result<()> {
        let server = Server::start(&self.opencode.server.home, Kind::Plain).await?;
        let (other, gate) = (OpenCode2 { server, project: Project::new().await? }, Gate::new());
        self.script([Reply::new().stream("Yours.").wait(&gate)]);
        other.say(&self.session, "Theirs.").await?;
        gate.reached().await?;
        self.begin("waits").await?;
        self.stack.reaches("waits", "reason", "activity_unknown").await?;
        gate.open();
        assert_eq!(self.reply("waits").await?, "You said: waits");
        Ok(())
    }

    /// Left alone, both servers would go on with the turn, and each would write an answer.
    async fn gives_way_to_a_service_that_starts(&self) -> Result<()> {
        let taken_up = Gate::new();
        self.script([Reply::new().opencode_shell("flock running sleep 100")]);
        self.script([Reply::new().wait(&taken_up).answer("Done once.")]);
        self.begin("overtaken").await?;
        let command = self.opencode.project.file("running");
        wait_until("the command to run", async || is_locked(&command)).await?;

        self.opencode.server.restart().await?;
        taken_up.reached().await?;
        let private = self.stack.home().join("servers/opencode/alive");
        assert_eq!([is_locked(&private), is_locked(&command)], [false, false]);
        taken_up.open();
        let result = self.ends("overtaken", "interleaved").await?;
        assert_eq!(result["remote_assistant_text"], "Done once.");
        says(&result["notes"], "service started during the turn");
        Ok(())
    }

    /// A turn with no recorded end is not over, so even `--resend once` sends nothing.
    async fn waits_for_a_turn_that_died_with_the_service(&self) -> Result<()> {
        let never = Gate::new();
        self.script([Reply::new().stream("Lost").wait(&never), answers("Taken up.")]);
        let ask = ["ask", "worker", "crashed", "--id=crashed", "--resend=once", "--no-wait"];
        self.stack.json(&ask).await?;
        never.reached().await?;
        self.opencode.server.kill();
        self.stack.reaches("crashed", "reason", "end_unproven").await?;

        self.opencode.server.restart().await?;
        self.opencode.idle(&self.session).await?;
        let result = self.ends("crashed", "interleaved").await?;
        assert_eq!(result["remote_assistant_text"], "Taken up.");
        Ok(())
    }
}

fn is_locked(file: &Path) -> bool {
    fs::File::open(file).is_ok_and(|file| file.try_lock_shared().is_err())
}
