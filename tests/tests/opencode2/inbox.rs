//! A prompt that is stored has not run, and an id that OpenCode has forgotten would run again.

use anyhow::Result;
use relay_tests::{Service, gate::Gate, model::Reply, says, wait_until};
use reqwest::Method;
use serde_json::json;

use crate::rig::{Rig, text};

impl Rig {
    /// Sends `id` while the output of a person's command waits. The model answers that first, and
    /// is held there, so ours stays in the inbox. Returns the gate and OpenCode's id for ours.
    async fn queue_behind_command(&self, id: &str) -> Result<(Gate, String)> {
        let gate = Gate::new();
        self.run_command().await?;
        self.script([Reply::new().wait(&gate).answer("Noted.")]);
        self.begin(id).await?;
        gate.reached().await?;
        let ours = self.waiting("user").await?;
        assert_eq!([&ours["delivery"], &ours["payload"]["text"]], ["queue", id]);
        Ok((gate, text(&ours["id"]).to_owned()))
    }

    async fn inbox_empties(&self) -> Result<()> {
        let is_empty = async || self.opencode.inbox(&self.session).await.unwrap().is_empty();
        wait_until("the inbox to be empty", is_empty).await
    }

    /// Makes Relay look again, before and after a crash, and then gives the exchange up.
    async fn stays_uncertain(&mut self, id: &str, reason: &str) -> Result<()> {
        assert_eq!(self.stack.reaches(id, "state", "uncertain").await?["reason"], reason);
        self.stack.restart(Service::All).await?;
        let seen = self.stack.relay(&["inspect", id, "--json"]).await?.json()?;
        assert_eq!(seen["reason"], reason);
        self.stack.relay(&["cancel", id]).await?;
        self.ends(id, "cancelled").await.map(drop)
    }
}

#[tokio::test]
async fn a_parked_prompt_is_woken_once_or_withdrawn_when_given_up() -> Result<()> {
    let mut rig = Rig::start().await?;
    let _never = rig.queue_behind_command("parked").await?;
    rig.stack.kill(Service::All)?;
    rig.opencode.interrupt(&rig.session).await?;
    rig.waiting("user").await?;
    rig.stack.up().await?;
    assert_eq!(rig.reply("parked").await?, "You said: parked");

    let (gate, _) = rig.queue_behind_command("given-up").await?;
    rig.stack.relay(&["cancel", "given-up"]).await?;
    rig.inbox_empties().await?;
    gate.open();

    // With another message waiting, the conversation is not released in between.
    rig.opencode.idle(&rig.session).await?;
    let (gate, _) = rig.queue_behind_command("overtaken").await?;
    rig.begin("last").await?;
    rig.stack.relay(&["cancel", "overtaken"]).await?;
    rig.inbox_empties().await?;
    gate.open();
    assert_eq!(rig.reply("last").await?, "You said: last");
    assert_eq!(rig.prompts().await?, ["parked", "last"]);
    assert_eq!(["parked", "given-up", "overtaken"].map(|it| rig.model().sends(it)), [1, 0, 0]);
    Ok(())
}

#[tokio::test]
async fn a_prompt_that_a_person_withdrew_or_reverted_is_never_posted_again() -> Result<()> {
    let mut rig = Rig::start().await?;
    let (gate, ours) = rig.queue_behind_command("withdrawn").await?;
    let path = format!("/session/{}/inbox/{ours}", rig.session);
    rig.opencode.call(Method::DELETE, &path, None).await?;
    gate.open();
    rig.stays_uncertain("withdrawn", "request_not_seen").await?;

    let _never = rig.begin_held("reverted", |it| it).await?;
    rig.stack.reaches("reverted", "reason", "generating").await?;
    rig.stack.kill(Service::All)?;
    rig.opencode.interrupt(&rig.session).await?;
    let rows = rig.opencode.rows(&rig.session).await?;
    let ours = rows.iter().find(|row| row["text"] == "reverted").unwrap();
    rig.post("revert/stage", json!({"messageID": ours["id"]})).await?;
    rig.stack.up().await?;
    rig.stack.reaches("reverted", "reason", "request_vanished").await?;
    rig.post("revert/commit", json!({})).await?;
    rig.stays_uncertain("reverted", "request_vanished").await?;

    assert!(rig.prompts().await?.is_empty() && rig.opencode.inbox(&rig.session).await?.is_empty());
    assert_eq!(["withdrawn", "reverted"].map(|it| rig.model().sends(it)), [0, 1]);
    Ok(())
}

#[tokio::test]
async fn a_persons_own_parked_prompt_is_not_started_by_ours() -> Result<()> {
    let rig = Rig::start().await?;
    let theirs = rig.post("prompt", json!({"text": "Parked.", "resume": false})).await?;
    rig.begin("ours").await?;
    let paused = rig.stack.reaches("ours", "reason", "paused").await?;
    says(&paused["waiting"]["pending_prompt"], "has not run");

    let path = format!("/session/{}/inbox/{}", rig.session, text(&theirs["id"]));
    rig.opencode.call(Method::DELETE, &path, None).await?;
    assert_eq!(rig.reply("ours").await?, "You said: ours");
    assert_eq!(rig.prompts().await?, ["ours"]);
    Ok(())
}
