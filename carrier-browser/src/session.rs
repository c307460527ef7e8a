//! One conversation's tab, for as long as it is held or being read.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use relay_proto::carrier::{Cleanup, Observation, Obstacle, ObstacleCode, Role};
use relay_service::CancellationToken;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    chatgpt::page::{self, Location, Notice, Page, Snapshot, Stamped},
    chatgpt::transcript::{Transcript, Window},
    transport::{self, Browsers},
};

/// How long an answer is put off while the page loads or a turn settles.
const PATIENCE: Duration = Duration::from_secs(6);
/// The pause between two searches for a tab. With no page there is nothing to push a change.
const SEARCH: Duration = Duration::from_millis(500);
/// The least pause between two reads of a page that keeps changing.
const LEAST_PAUSE: Duration = Duration::from_millis(60);
/// A page that has pushed nothing for this long is read all the same.
const SAFETY_READ: Duration = Duration::from_secs(60);

pub(crate) struct Session {
    browsers: Arc<Browsers>,
    conversation: String,
    pub held: AtomicBool,
    /// Cancelled on release.
    pub ended: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    page: Option<Arc<Page>>,
    transcript: Transcript,
}

/// The result of one read.
pub(crate) struct Sight {
    pub observation: Observation,
    /// The page that gave it, and at which revision.
    pub page: Option<(Arc<Page>, u64)>,
    /// When to look again even if the page stays still, because the observation is not yet firm.
    firms_at: Option<Instant>,
}

impl From<Obstacle> for Sight {
    fn from(obstacle: Obstacle) -> Self {
        Self { observation: obstacle.into(), page: None, firms_at: None }
    }
}

impl Sight {
    /// An obstacle that is likely to pass by itself.
    fn passing(obstacle: Obstacle) -> Self {
        Self { firms_at: Some(Instant::now() + SEARCH), ..obstacle.into() }
    }
}

impl Session {
    pub fn new(browsers: Arc<Browsers>, conversation: String) -> Self {
        let (held, ended, state) = Default::default();
        Self { browsers, conversation, held, ended, state }
    }

    /// Reads `window`. Given a cursor, it first waits up to that long for it to differ.
    pub async fn observe(&self, window: &Window, cursor: Option<(&str, Duration)>) -> Sight {
        let deadline = cursor.and_then(|(_, wait)| Instant::now().checked_add(wait));
        let mut news_since = None;
        loop {
            let began = Instant::now();
            let mut sight = self.look(window).await;
            sight.observation.cursor = cursor_of(&sight.observation);
            let now = Instant::now();
            let is_news = cursor.is_none_or(|(cursor, _)| cursor != sight.observation.cursor);
            news_since = is_news.then(|| news_since.unwrap_or(now));
            let limit = [deadline, news_since.map(|since| since + PATIENCE)];
            let limit = limit.into_iter().flatten().min().unwrap_or(now + SAFETY_READ);
            if now >= limit || (is_news && sight.firms_at.is_none()) {
                return sight;
            }
            let until = sight.firms_at.map_or(limit, |at| at.min(limit)).min(now + SAFETY_READ);
            match &sight.page {
                Some((page, revision)) => page.changed(*revision, until - now).await,
                None => sleep(SEARCH.min(until - now)).await,
            }
            // A large page gets more time to itself.
            sleep_until(until.min(now + LEAST_PAUSE.max(now - began))).await;
        }
    }

    /// The tab that is attached, if one is.
    pub async fn page(&self) -> Option<Arc<Page>> {
        self.state.lock().await.page.clone()
    }

    pub async fn expect_turn_after(&self, boundary: Option<String>) {
        self.state.lock().await.transcript.expect_turn_after(boundary);
    }

    pub async fn release(&self) -> Cleanup {
        self.ended.cancel();
        let Some(page) = self.state.lock().await.page.take() else {
            return Cleanup { released: true, proof: "no tab was attached".into() };
        };
        let problem = match page.withdraw().await {
            Ok(withdrawal) if !withdrawal.removed => {
                Some("our text or files are still in the composer")
            }
            // Detaching says what became of a page that cannot be reached.
            Ok(_) | Err(page::Error::Transport(_)) => None,
            Err(_) => Some("the composer could not be checked for our text"),
        };
        let cleanup = page.release().await;
        problem.map_or(cleanup, |proof| Cleanup { released: false, proof: proof.into() })
    }

    async fn look(&self, window: &Window) -> Sight {
        let state = &mut *self.state.lock().await;
        // The attached tab is kept to, without a search, for as long as it shows the conversation.
        let mut trouble = None;
        if let Some(page) = state.page.clone() {
            match self.read(page, &mut state.transcript, window).await {
                Ok(sight) => return sight,
                Err(obstacle) => trouble = Some(obstacle),
            }
        }
        let found = self.browsers.find(&self.conversation).await;
        let attached = state.page.as_ref().map(|page| &page.key);
        if let Some(trouble) = trouble
            && found.iter().flatten().any(|tab| Some(&tab.key()) == attached)
        {
            return Sight::passing(trouble);
        }
        if let Some(left) = state.page.take() {
            tokio::spawn(async move { left.release().await });
        }
        state.transcript.change_tab();
        let tab = match found.as_deref() {
            Ok([tab]) => tab,
            Ok(tabs) => {
                let detail =
                    format!("{} tabs show this conversation; close all but one", tabs.len());
                return Obstacle::new(ObstacleCode::AmbiguousTab, detail).into();
            }
            Err(obstacle) if self.browsers.is_awaited() => return Sight::passing(obstacle.clone()),
            Err(obstacle) => return obstacle.clone().into(),
        };
        let config = self.browsers.config.clone();
        let page = match Page::attach(tab, config, self.conversation.clone()).await {
            Ok(page) => state.page.insert(Arc::new(page)).clone(),
            Err(error) => return Sight::passing((&error).into()),
        };
        self.read(page, &mut state.transcript, window).await.unwrap_or_else(Sight::passing)
    }

    /// Fails where the tab may no longer be the conversation's.
    async fn read(
        &self,
        page: Arc<Page>,
        transcript: &mut Transcript,
        window: &Window,
    ) -> Result<Sight, Obstacle> {
        let read = async {
            if self.held.load(Ordering::Relaxed) {
                page.hold().await?;
            }
            let last = if let Window::Last(count) = window { *count } else { 1 };
            let Stamped { revision, value } =
                page.snapshot(&transcript.anchors(window), last).await?;
            if value.frozen {
                return Err(transport::Error::Frozen.into());
            }
            if value.exchanges.is_empty() {
                let sight = unreadable(&value, transcript.is_empty());
                return Ok(sight.map(|it| Sight { page: Some((page.clone(), revision)), ..it }));
            }
            transcript.absorb(value, Instant::now());
            while let Some(id) = transcript.next_to_copy(window) {
                transcript.take_copy(&id, page.copy(&id).await?, Instant::now());
            }
            Ok(Ok(Sight {
                observation: transcript.report(format!("chatgpt:{}", self.conversation), window),
                page: Some((page.clone(), revision)),
                firms_at: transcript.settles_at(),
            }))
        };
        read.await.unwrap_or_else(|error: page::Error| match error {
            page::Error::Transport(_) => Err((&error).into()),
            _ => Ok(Obstacle::from(&error).into()),
        })
    }
}

/// Why a page shows none of the conversation.
fn unreadable(snapshot: &Snapshot, never_read: bool) -> Result<Sight, Obstacle> {
    let unavailable = |detail| Obstacle::new(ObstacleCode::Unavailable, detail);
    Ok(match (snapshot.notice, snapshot.location) {
        // A login wall may have taken the tab to another address.
        (Some(wall @ (Notice::Login | Notice::Challenge)), _) => Obstacle::from(wall).into(),
        (_, Location::Elsewhere) => return Err(unavailable("the tab has left the conversation")),
        (_, Location::Between) => Sight::passing(unavailable(
            "the tab has the conversation's address but another's messages; reload it",
        )),
        (Some(notice), _) => Sight::passing(notice.into()),
        _ if snapshot.loading || !never_read => {
            Sight::passing(unavailable("the tab shows no messages yet; reload it if that lasts"))
        }
        _ => Sight::passing(Obstacle::new(
            ObstacleCode::UnknownLayout,
            "the page's turns match neither the shell layout nor the classic one; run `relay doctor`",
        )),
    })
}

/// Changes with everything but the text of a reply that is still being written.
fn cursor_of(observation: &Observation) -> String {
    let Observation { identity, mode, activity, boundary_seen, cut_off, obstacle, .. } =
        observation;
    let mut hasher = DefaultHasher::new();
    (identity, mode, activity, boundary_seen, cut_off, obstacle).hash(&mut hasher);
    observation.pending_prompt.hash(&mut hasher);
    for turn in &observation.turns {
        (&turn.id, turn.end, &turn.other_items, &turn.missing_proof).hash(&mut hasher);
        for message in &turn.messages {
            if message.provisional && message.role() == Role::Assistant {
                message.id.hash(&mut hasher);
            } else {
                message.hash(&mut hasher);
            }
        }
    }
    format!("{:016x}", hasher.finish())
}
