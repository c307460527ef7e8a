//! The ChatGPT replica in Chromium.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use relay_sdk::v1::Exchange;
use relay_tests::{
    Service,
    browser::{self, Tab},
    replica::{Chat, Item, Kind, Page, Replica, Steering, Step},
};
use tokio::{sync::Mutex, task::JoinSet};

use super::{Carrier, Host, Setup, pace, unlisted};
use crate::kills::{
    actions::{Action, Trouble, Work},
    judge::{Conversation, Entry, THE_END},
    link::Link,
};

pub type DevTools = Browser<false>;
pub type Extension = Browser<true>;

pub struct Browser<const THROUGH_EXTENSION: bool> {
    chats: Vec<Chat>,
    /// With a tab for each chat.
    browser: Mutex<(browser::Browser, Vec<Tab>)>,
    _running: (Replica, JoinSet<()>),
}

impl<const THROUGH_EXTENSION: bool> Host for Browser<THROUGH_EXTENSION> {
    const PATIENCE: Duration = Duration::from_secs(3);
    const CANNOT: &[(Action, &str)] = &[
        (Action::Work(Work::Command), "the site has no shell"),
        (Action::Trouble(Trouble::PauseHost), "the site is part of the soak's own process"),
    ];

    async fn start() -> Result<(Self, Setup)> {
        let rig = browser::Rig::new(match THROUGH_EXTENSION {
            true => browser::Setup::ChromiumExtension,
            false => browser::Setup::Chromium,
        });
        let (rig, mut chats, mut tabs) = (rig.await?, Vec::new(), Vec::new());
        let mut models = JoinSet::new();
        for _ in 0..2 {
            let page = Page { steering: Steering::Accepted, ..Page::default() };
            let (chat, tab) = rig.open(page).await?;
            chat.script([]);
            models.spawn(answer_all(chat.clone()));
            chats.push(chat);
            tabs.push(tab);
        }
        let browser::Rig { mut stack, browser, replica, .. } = rig;
        let mut to_host = None;
        if let Some(url) = browser.cdp_url().filter(|_| !THROUGH_EXTENSION) {
            stack.env("RELAY_BROWSER_CDP_URL", &to_host.insert(Link::to(&url).await?).url);
        }
        let targets = chats.iter().map(Chat::target).collect();
        let setup = Setup { stack, carrier: Carrier::BuiltIn(Service::Browser), targets, to_host };
        Ok((Self { chats, browser: (browser, tabs).into(), _running: (replica, models) }, setup))
    }

    async fn record(&self) -> Result<Vec<Conversation>> {
        let mut record = Vec::new();
        for chat in &self.chats {
            let log = chat.log().await?;
            let files: HashMap<_, _> = log.received.iter().zip(&log.attached).collect();
            let entry = |Item { kind, text, .. }| match kind {
                Kind::User => {
                    Entry::Said { files: files.get(&text).map_or(0, |it| it.len()), text }
                }
                _ => Entry::Answered(text),
            };
            let entries =
                Vec::from_iter(chat.turns().into_iter().flat_map(|it| it.items).map(entry));
            let copies = |text: &String| log.received.iter().filter(|it| *it == text).count();
            let received = log.received.iter().map(|text| (text.clone(), copies(text)));
            record.push(Conversation { unlisted: unlisted(&entries, received), entries });
        }
        Ok(record)
    }

    async fn person(&self, work: Work, lane: usize, text: &str) -> Result<()> {
        let step = if work == Work::Draft { Step::Type } else { Step::Ask };
        self.chats[lane].play([step(text.into())]).await;
        Ok(())
    }

    /// It is the browser that is killed. The site goes on.
    async fn kill(&self) -> Result<()> {
        let (browser, tabs) = &mut *self.browser.lock().await;
        browser.restart().await?;
        for (chat, tab) in self.chats.iter().zip(tabs) {
            *tab = browser.open(&chat.url()).await?;
        }
        Ok(())
    }

    async fn tidy(&self, lane: usize, exchange: &Exchange) -> Result<()> {
        if exchange.reason == "draft_present" {
            self.browser.lock().await.1[lane].navigate(&self.chats[lane].url()).await?;
        }
        Ok(())
    }
}

/// Plays the site's model.
async fn answer_all(chat: Chat) {
    loop {
        // An error only says that nothing was asked for a long time.
        chat.until(|turns| turns.last().is_some_and(|turn| turn.running)).await.ok();
        let Some(turn) = chat.turns().pop().filter(|turn| turn.running) else { continue };
        // Without a script, the replica would answer the next turn by itself.
        chat.script([]);
        chat.play([Step::PauseMs(20), Step::write(format!("Reply to {}.", turn.id))]).await;
        pace::hold_up(&turn.items[0].text).await;
        chat.play([Step::PauseMs(20), Step::write(format!(" {THE_END}")), Step::Finish]).await;
    }
}
