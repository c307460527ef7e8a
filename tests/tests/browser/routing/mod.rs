//! Two carriers on one conversation.

mod direct;

use std::{fs, sync::Arc};

use anyhow::{Context, Result};
use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_sdk::v1::ExchangeState;
use relay_tests::{
    Service,
    browser::{Asked, Rig, Setup},
    replica::{Chat, Page, Step},
};
use serde_json::Value;

use self::direct::{Direct, Distortion};

const FAITHFUL: Distortion = |_| {};

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    let (mut rig, direct) = (Rig::new(setup).await?.impatient(), Direct::new());
    rig.stack.add_carrier("direct", direct.clone()).await?;
    rig.stack.serve_separately().await?;
    let mut both = Both { rig, direct };
    in_turn![
        both.one_reads_and_the_other_sends("direct", "browser"),
        both.one_reads_and_the_other_sends("browser", "direct"),
        both.the_cheapest_is_chosen_unless_via_says_otherwise(),
        both.an_outage_falls_through_unless_via_says_otherwise(),
        both.a_denial_never_reaches_the_browser(),
        both.a_cut_off_read_is_completed(),
        both.disagreement_binds_nothing(),
        both.the_browser_finishes_for_a_dead_carrier(),
        both.the_other_finishes_for_a_dead_browser_carrier(),
    ]
    .await
}

struct Both {
    rig: Rig,
    direct: Arc<Direct>,
}

impl Both {
    async fn bound(&self, distortion: Distortion, grants: &[&str]) -> Result<Chat> {
        let (chat, _) = self.rig.open(Page::default()).await?;
        self.direct.serve(&chat, distortion);
        self.rig.stack.json(&[&["bind", &chat.id(), &chat.target()], grants].concat()).await?;
        Ok(chat)
    }

    fn obstruct(&self, code: Option<ObstacleCode>) {
        let obstacle = code.map(|code| Obstacle::new(code, "the test says so"));
        self.direct.host.set(|switches| switches.obstacle = obstacle);
    }

    async fn one_reads_and_the_other_sends(&self, reader: &str, sender: &str) -> Result<()> {
        let grants = ["--allow-read", reader, &format!("--allow-send={sender}")];
        let chat = self.bound(FAITHFUL, &grants).await?;
        let asked = self.rig.ask(&chat, "Hello").await?;
        assert_eq!(asked.reply().await?, "Reply 2.");
        assert_eq!(carriers(&asked).await?, [reader, sender, reader, reader]);
        assert_eq!(chat.turns().len(), 2);
        chat.has_received(if sender == "browser" { &["Hello"] } else { &[] }).await
    }

    async fn the_cheapest_is_chosen_unless_via_says_otherwise(&self) -> Result<()> {
        let chat = self.bound(FAITHFUL, &["--allow-send"]).await?;
        assert_eq!(carriers(&self.rig.ask(&chat, "First").await?).await?, ["direct"; 4]);

        chat.sync().await?;
        let reads = self.direct.host.reads().len();
        let asked = self.rig.begin(&["ask", &chat.id(), "Second", "--via", "browser"]).await?;
        assert_eq!(carriers(&asked).await?, ["browser"; 4]);
        let read = self.rig.stack.json(&["read", &chat.id(), "--via", "browser"]).await?;
        assert_eq!(read["carrier"], "browser");
        assert_eq!(self.direct.host.reads().len(), reads);
        chat.has_received(&["Second"]).await
    }

    async fn an_outage_falls_through_unless_via_says_otherwise(&self) -> Result<()> {
        let chat = self.bound(FAITHFUL, &["--allow-send"]).await?;
        self.obstruct(Some(ObstacleCode::Unavailable));
        let pinned = ["ask", &chat.id(), "First", "--via", "direct", "--send-by", "1s"];
        self.rig.begin(&pinned).await?.is_refused("send_by_passed").await?;
        assert_eq!(carriers(&self.rig.ask(&chat, "Second").await?).await?, ["browser"; 4]);
        chat.has_received(&["Second"]).await
    }

    async fn a_denial_never_reaches_the_browser(&self) -> Result<()> {
        let chat = self.bound(FAITHFUL, &["--allow-send"]).await?;
        let denial = Obstacle::new(ObstacleCode::Denied, "not for you");
        self.direct.host.set(|switches| switches.refuse_sends = Some(denial));
        self.rig.ask(&chat, "Denied when sending").await?.is_refused("denied").await?;

        self.obstruct(Some(ObstacleCode::Denied));
        self.rig.ask(&chat, "Denied when reading").await?.is_refused("denied").await?;
        let read = self.rig.stack.relay(&["read", &chat.id(), "--json"]).await?.exits(1)?;
        assert_eq!(read.json()?["reason"], "denied");
        chat.has_received(&[]).await
    }

    async fn a_cut_off_read_is_completed(&self) -> Result<()> {
        let cut: Distortion = |answer| {
            answer.text.truncate(3);
            answer.cut_off = true;
        };
        let chat = self.bound(cut, &["--allow-send"]).await?;
        let asked = self.rig.ask(&chat, "Hello").await?;
        assert_eq!(asked.reply().await?, "Reply 2.");
        assert_eq!(carriers(&asked).await?, ["direct", "direct", "direct", "browser"]);
        chat.has_received(&[]).await
    }

    async fn disagreement_binds_nothing(&self) -> Result<()> {
        let other: Distortion = |answer| (answer.id, answer.cut_off) = ("another".into(), true);
        let chat = self.bound(other, &["--allow-send"]).await?;
        let asked = self.rig.ask(&chat, "Hello").await?;
        assert_eq!(asked.is_uncertain("observations_disagree").await?.remote_assistant_text, None);
        self.rig.stack.relay(&["cancel", &asked.id]).await?;
        assert_eq!(asked.reaches(ExchangeState::Cancelled).await?.remote_assistant_text, None);
        assert_eq!(chat.turns().len(), 2);
        chat.has_received(&[]).await
    }

    async fn the_browser_finishes_for_a_dead_carrier(&mut self) -> Result<()> {
        let chat = self.bound(FAITHFUL, &["--allow-send"]).await?;
        let asked = self.rig.running(&chat, "Hello").await?;
        self.rig.stack.carrier("direct")?.stop().await?;
        chat.play(Step::reply("Finished.")).await;
        assert_eq!(asked.reply().await?, "Finished.");
        assert_eq!(carriers(&asked).await?, ["direct", "direct", "direct", "browser"]);
        self.rig.stack.carrier("direct")?.start().await?;
        chat.has_received(&[]).await
    }

    async fn the_other_finishes_for_a_dead_browser_carrier(&mut self) -> Result<()> {
        let chat = self.bound(FAITHFUL, &["--allow-send"]).await?;
        self.obstruct(Some(ObstacleCode::Unavailable));
        let asked = self.rig.running(&chat, "Hello").await?;
        self.rig.stack.kill(Service::Browser)?;
        self.obstruct(None);
        chat.play(Step::reply("Finished.")).await;
        assert_eq!(asked.reply().await?, "Finished.");
        assert_eq!(carriers(&asked).await?, ["browser", "browser", "browser", "direct"]);
        let missing = asked.reaches(ExchangeState::Completed).await?.missing_proof;
        assert!(missing.iter().any(|proof| proof.contains("browser")), "{missing:?}");
        chat.has_received(&["Hello"]).await
    }
}

/// By the receipt: who read the boundary, who sent, who saw the request and who read the reply.
async fn carriers(asked: &Asked) -> Result<[String; 4]> {
    let path = asked.reaches(ExchangeState::Completed).await?.receipt_path.context("no receipt")?;
    let receipt: Value = serde_json::from_slice(&fs::read(path)?)?;
    let last = |list: &str, outcome: &str| {
        let mut entries = receipt["transport_evidence"][list].as_array().into_iter().flatten();
        let carrier = entries.rfind(|it| it["outcome"] == outcome).map(|it| &it["carrier"]);
        let carrier = carrier.and_then(Value::as_str).map(String::from);
        carrier.with_context(|| format!("no {outcome} in {receipt:#}"))
    };
    Ok([
        last("observations", "boundary")?,
        last("attempts", "acknowledged")?,
        last("observations", "request_seen")?,
        last("observations", "reply_bound")?,
    ])
}
