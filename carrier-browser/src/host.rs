//! The carrier contract, served from a tab for each conversation.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak, atomic::Ordering},
};

use relay_carrier::{Action, Host, Live, Record, Spelling};
use relay_proto::{
    carrier::{Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Route, observe_request},
    time,
};
use relay_service::{Error, Settings, lock};
use tokio::sync::watch;

use crate::{
    chatgpt::transcript::Window, config::Config, follow::Follower, session::Session, submit,
    transport::Browsers,
};

/// Dearer than any native route, which sees the host's own record rather than a page.
const COST: u32 = 100;
/// The highest limit known of any plan. The page itself refuses what exceeds a lower one.
const MAX_CHARACTERS: u64 = 1_635_000;

/// Reaches ChatGPT conversations that are open in the user's browser.
pub struct BrowserHost {
    origin: String,
    browsers: Arc<Browsers>,
    sessions: Mutex<Sessions>,
    /// By conversation, the attempt that was last sealed, until the release.
    sealed: watch::Sender<HashMap<String, String>>,
}

/// By conversation. A session that is not held ends with its last reader.
#[derive(Default)]
struct Sessions {
    live: HashMap<String, Weak<Session>>,
    held: HashMap<String, Arc<Session>>,
}

impl BrowserHost {
    /// Connects to nothing yet. Call it within a tokio runtime.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let config = Arc::new(Config::new(settings)?);
        let (origin, browsers) = (config.origin.clone(), Arc::new(Browsers::new(config)));
        Ok(Self { origin, browsers, sessions: Mutex::default(), sealed: watch::Sender::default() })
    }

    fn session(&self, target: &str, hold: bool) -> Arc<Session> {
        let conversation = conversation(target);
        let sessions = &mut *lock(&self.sessions);
        sessions.live.retain(|_, session| session.strong_count() > 0);
        let live = sessions.live.entry(conversation.clone()).or_default();
        let session = live
            .upgrade()
            .unwrap_or_else(|| Arc::new(Session::new(self.browsers.clone(), conversation.clone())));
        *live = Arc::downgrade(&session);
        if hold {
            session.held.store(true, Ordering::Relaxed);
            sessions.held.insert(conversation, session.clone());
        }
        session
    }
}

fn conversation(target: &str) -> String {
    target.strip_prefix("chatgpt:").unwrap_or(target).to_ascii_lowercase()
}

#[async_trait::async_trait]
impl Host for BrowserHost {
    fn routes(&self) -> Vec<Route> {
        vec![Route {
            target_kind: relay_chatgpt::KIND.into(),
            can_observe: true,
            can_send: true,
            can_steer: true,
            cost: COST,
            gets_events: true,
            trims_edges: true,
            max_characters: MAX_CHARACTERS,
            forbidden_characters: "\r\0".into(),
            how_to_open: "go to its tab in the browser, and reload the tab if it looks stale"
                .into(),
            attachment_types: vec!["*/*".into()],
            options: vec![submit::upload_wait_option()],
            ..Route::default()
        }]
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        relay_chatgpt::resolve(spelling, &self.origin)
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        let window = match request.window {
            Some(observe_request::Window::After(boundary)) => {
                Window::After(Some(boundary.message_id).filter(|id| !id.is_empty()))
            }
            Some(observe_request::Window::LastTurns(count)) => Window::Last(count.max(1)),
            None => Window::Last(1),
        };
        let wait = request.wait.as_ref().and_then(time::duration).filter(|wait| !wait.is_zero());
        let mut cursor =
            Some(request.cursor.as_str()).filter(|cursor| !cursor.is_empty()).zip(wait);
        let mut hold = request.hold;
        loop {
            let session = self.session(&request.target, hold);
            tokio::select! {
                biased;
                // A release must not be undone by a reader who was waiting when it came.
                () = session.ended.cancelled() => (hold, cursor) = (false, None),
                sight = session.observe(&window, cursor) => return sight.observation,
            }
        }
    }

    async fn submit(&self, action: Action) -> Fate {
        self.prepare_and_submit(action, &Record::already_written()).await
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        if let Err(obstacle) = record.check().await {
            return Fate::not_accepted(obstacle, submit::UNTOUCHED);
        }
        let (conversation, mut sealed) = (conversation(&action.target), self.sealed.subscribe());
        let is_sealed = async {
            sealed
                .wait_for(|sealed| sealed.get(&conversation) == Some(&action.attempt_id))
                .await
                .ok();
        };
        submit::submit(&self.session(&action.target, true), &action, record, is_sealed).await
    }

    async fn follow(&self, request: FollowRequest, live: Arc<Live>) {
        // The page can be read at any time, so nothing is lost by waiting for the message's id.
        if request.message_id.is_empty() {
            return;
        }
        let conversation = conversation(&request.target);
        let held = || lock(&self.sessions).held.get(&conversation).cloned();
        Follower::new(request.message_id, live).run(held).await;
    }

    fn withdraw(&self, target: &str, attempt_id: &str) {
        self.sealed
            .send_modify(|sealed| drop(sealed.insert(conversation(target), attempt_id.into())));
    }

    /// The page script outlives the carrier, and has watched the text since it went in.
    async fn prove_unsent(&self, target: &str, attempt_id: &str) -> Option<String> {
        let session = self.session(target, false);
        let (page, _) = session.observe(&Window::Last(1), None).await.page?;
        let withdrawal = page.withdraw_unsent(attempt_id).await.ok()??;
        let proof = "the page saw that Send was never clicked, and what we put in was removed";
        (withdrawal.removed && !withdrawal.submitted).then(|| proof.into())
    }

    async fn release(&self, target: &str) -> Cleanup {
        let conversation = conversation(target);
        self.sealed.send_if_modified(|sealed| sealed.remove(&conversation).is_some());
        let held = {
            let mut sessions = lock(&self.sessions);
            let held = sessions.held.remove(&conversation);
            held.inspect(|_| drop(sessions.live.remove(&conversation)))
        };
        match held {
            Some(session) => session.release().await,
            None => Cleanup { released: true, proof: "no tab is held".into() },
        }
    }
}
