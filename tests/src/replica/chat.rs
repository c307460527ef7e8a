//! A test's handle on one conversation.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::conversation::Conversation;
use super::{Control, Item, Kind, Log, Moment, Page, Step, Turn};

const PATIENCE: Duration = Duration::from_secs(90);

/// One conversation on the replica. Clones share it.
#[derive(Clone)]
pub struct Chat {
    origin: String,
    pub(super) state: watch::Sender<Conversation>,
}

impl Chat {
    pub(super) fn new(origin: String, page: Page) -> Self {
        Self { origin, state: watch::Sender::new(Conversation::new(page)) }
    }

    pub fn id(&self) -> String {
        self.state.borrow().id.clone()
    }

    /// What `relay bind` calls it.
    pub fn target(&self) -> String {
        format!("chatgpt:{}", self.id())
    }

    pub fn path(&self) -> String {
        format!("/c/{}", self.id())
    }

    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.path())
    }

    /// Adds a finished turn.
    pub fn earlier(&self, question: &str, answer: &str) {
        self.update(|conversation| conversation.turns.push(Turn::finished(question, answer)));
    }

    /// Takes a user's message that came by another way than the page.
    pub fn take(&self, id: &str, text: &str) {
        let message = Item { id: id.into(), kind: Kind::User, text: text.into() };
        self.update(|conversation| conversation.take(message));
    }

    /// Queues the steps that answer a coming turn. If they lack a [`Step::Finish`], the turn runs
    /// until the test [plays](Self::play) one. An unscripted turn N is answered "Reply N.".
    pub fn script(&self, steps: impl Into<Vec<Step>>) {
        self.state
            .send_modify(|conversation| conversation.backstage.scripts.push_back(steps.into()));
    }

    /// Has `steps` played the next time that a send reaches `moment`.
    pub fn at(&self, moment: Moment, steps: impl Into<Vec<Step>>) {
        self.update(|conversation| {
            conversation.watches_insert |= moment == Moment::Inserted;
            conversation.backstage.traps.insert(moment, steps.into());
        });
    }

    /// Plays `steps` now.
    pub async fn play(&self, steps: impl Into<Vec<Step>>) {
        self.perform(steps.into(), None).await;
    }

    /// Changes the page in every tab that shows it.
    pub fn change(&self, change: impl FnOnce(&mut Page)) {
        self.update(|conversation| change(&mut conversation.page));
    }

    /// The conversation as the server has it.
    pub fn turns(&self) -> Vec<Turn> {
        self.state.borrow().turns.clone()
    }

    /// Waits until the server's turns satisfy `condition`.
    pub async fn until(&self, condition: impl Fn(&[Turn]) -> bool) -> Result<()> {
        self.wait("the conversation to change", |conversation| condition(&conversation.turns)).await
    }

    /// Waits until pages have sent `count` messages in all.
    pub async fn until_received(&self, count: usize) -> Result<()> {
        self.wait("a message", |conversation| conversation.backstage.log.received.len() >= count)
            .await
    }

    /// Waits until pages have uploaded `count` files in all.
    pub async fn until_uploaded(&self, count: usize) -> Result<()> {
        self.wait("an upload", |conversation| conversation.backstage.log.uploads.len() >= count)
            .await
    }

    /// Waits until tabs have loaded the conversation `count` times in all, and have drawn it.
    pub async fn until_loaded(&self, count: usize) -> Result<()> {
        self.wait("a tab to load", |conversation| conversation.backstage.log.loads >= count)
            .await?;
        self.sync().await
    }

    /// Waits until every open tab has heard all that the server did, and the server all they did.
    pub async fn sync(&self) -> Result<()> {
        let mut ping = 0;
        self.state.send_modify(|conversation| {
            conversation.backstage.pings += 1;
            ping = conversation.backstage.pings;
            conversation.push(&json!({ "ping": ping }));
        });
        self.wait("the tabs to answer", |conversation| {
            conversation.backstage.viewers.values().all(|viewer| viewer.pong >= ping)
        })
        .await
    }

    /// The log, with everything that open tabs have done so far.
    pub async fn log(&self) -> Result<Log> {
        self.sync().await?;
        Ok(self.state.borrow().backstage.log.clone())
    }

    /// Fails unless pages have sent just these texts, with one click each, and pressed nothing else.
    pub async fn has_received(&self, texts: &[&str]) -> Result<()> {
        let log = self.log().await?;
        ensure!(
            log.received == texts,
            "the server received {:.400}",
            format!("{:?}", log.received)
        );
        ensure!(log.actions() == vec![Control::Send; texts.len()], "clicked: {:?}", log.clicks);
        Ok(())
    }

    async fn wait(&self, what: &str, condition: impl FnMut(&Conversation) -> bool) -> Result<()> {
        let mut changes = self.state.subscribe();
        let met = timeout(PATIENCE, changes.wait_for(condition)).await;
        met.with_context(|| format!("the replica waited in vain for {what}"))??;
        Ok(())
    }

    /// Makes a change, tells the tabs, and starts the reply that the change calls for, if any.
    pub(super) fn update(&self, change: impl FnOnce(&mut Conversation)) {
        self.state.send_modify(|conversation| {
            change(conversation);
            conversation.publish();
            if let Some(steps) = conversation.backstage.due.take() {
                let (chat, run) = (self.clone(), conversation.backstage.run);
                tokio::spawn(async move { chat.perform(steps, Some(run)).await });
            }
        });
    }

    /// Steps with no pause between them are one change, so a test never acts between them.
    async fn perform(&self, steps: Vec<Step>, run: Option<u64>) {
        for stretch in steps.split_inclusive(|step| matches!(step, Step::PauseMs(_))) {
            self.update(|conversation| {
                for step in stretch {
                    if run.is_none_or(|run| run == conversation.backstage.run) {
                        if matches!(step, Step::Stall(_)) {
                            conversation.publish();
                        }
                        conversation.apply(step.clone());
                    }
                }
            });
            if let Some(Step::PauseMs(pause)) = stretch.last() {
                sleep(Duration::from_millis(*pause)).await;
            }
        }
    }
}
