//! The test host as a carrier sees it.

use std::{future::pending, sync::Arc, time::SystemTime};

use relay_carrier::{Action, Host, Live, Placement, Record};
use relay_proto::carrier::{
    Activity, Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Obstacle, ObstacleCode,
    Role, Route, ShownAttachment, TurnEnd,
};

use super::{Conversation, State, Switches, TestHost};

#[async_trait::async_trait]
impl Host for TestHost {
    fn routes(&self) -> Vec<Route> {
        vec![self.0.state().switches.route.clone()]
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        {
            let mut state = self.0.state();
            state.reads.push(SystemTime::now());
            state.options_read.push((request.binding, request.options.clone()));
            state.options_read.dedup();
            if let Ok((conversation, _)) = state.open(&request.target) {
                conversation.held |= request.hold;
            }
        }
        if let Some(wait) = request.wait.as_ref().and_then(relay_proto::time::duration) {
            let changed = self.0.until(|state| {
                let conversation = state.conversations.get(&request.target);
                conversation.is_none_or(|found| found.revision.to_string() != request.cursor)
            });
            let _ = tokio::time::timeout(wait, changed).await;
        }
        self.0.state().read(&request).unwrap_or_else(Observation::from)
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        let prepare = async {
            if self.0.state().switches.stall_before_record {
                record.check().await?;
                self.0.state().preparations += 1;
                self.0.until(|state| !state.switches.stall_before_record).await;
            }
            record.write().await
        };
        match prepare.await {
            Ok(()) => self.submit(action).await,
            Err(obstacle) => Fate::not_accepted(obstacle, "the test host was not called"),
        }
    }

    async fn submit(&self, action: Action) -> Fate {
        self.0.state().submits += 1;
        self.0.until(|state| !state.switches.stall_before_send).await;
        let target = action.target.clone();
        let answer = match self.0.change(|state| state.take(action)) {
            Ok(answer) => answer,
            Err(obstacle) => return Fate::not_accepted(obstacle, "the test host took nothing"),
        };
        let delay = self.0.state().switches.reply_delay;
        match answer {
            Some(answer) if delay.is_zero() => self.finish(&target, &answer),
            Some(answer) => {
                let shared = self.0.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    shared.end(&target, Some(&answer), TurnEnd::Completed);
                });
            }
            None => {}
        }
        self.0.until(|state| !state.switches.stall_after_send).await;
        if self.0.state().switches.lose_acknowledgement {
            let obstacle = Obstacle::new(ObstacleCode::Unavailable, "the connection broke");
            return Fate::unknown(obstacle, "the test host did not answer");
        }
        Fate::acknowledged("the test host took it")
    }

    async fn follow(&self, request: FollowRequest, live: Arc<Live>) {
        self.0.change(|state| state.live.insert(request.target, live));
        pending().await
    }

    async fn release(&self, target: &str) -> Cleanup {
        if let Some(conversation) = self.0.state().conversations.get_mut(target) {
            conversation.held = false;
        }
        Cleanup { released: true, proof: "the test host holds nothing".into() }
    }
}

impl State {
    fn open(&mut self, target: &str) -> Result<(&mut Conversation, &mut Switches), Obstacle> {
        if let Some(obstacle) = &self.switches.obstacle {
            return Err(obstacle.clone());
        }
        let missing = || Obstacle::new(ObstacleCode::TargetNotFound, "no such test conversation");
        Ok((self.conversations.get_mut(target).ok_or_else(missing)?, &mut self.switches))
    }

    fn read(&mut self, request: &ObserveRequest) -> Result<Observation, Obstacle> {
        let (conversation, switches) = self.open(&request.target)?;
        let (turns, boundary_seen) = conversation.read(request.window.as_ref());
        let activity = conversation.running().map_or(Activity::Idle, |_| Activity::Generating);
        let cursor = switches.route.gets_events.then(|| conversation.revision.to_string());
        let pinned = request.binding.then(|| switches.pinned_options.clone());
        Ok(Observation {
            identity: request.target.clone(),
            mode: switches.mode.into(),
            mode_evidence: "a test conversation".into(),
            activity: activity.into(),
            boundary_seen,
            turns,
            cut_off: switches.cut_off,
            obstacle: None,
            cursor: cursor.unwrap_or_default(),
            title: switches.title.clone(),
            folder: switches.folder.clone(),
            pinned_options: pinned.unwrap_or_default(),
            ..Observation::default()
        })
    }

    /// Takes a send if it may land where it asks to, and returns the model's answer.
    fn take(&mut self, action: Action) -> Result<Option<String>, Obstacle> {
        let (conversation, switches) = self.open(&action.target)?;
        conversation.held = true;
        let running = conversation.running().map(|turn| turn.id.clone());
        let misplaced = match &action.placement {
            Placement::After(_) if running.is_some() => Some(ObstacleCode::Busy),
            Placement::After(boundary) if boundary.as_deref() != conversation.last_message_id() => {
                Some(ObstacleCode::BoundaryMoved)
            }
            Placement::Steer { turn_id } if running.as_ref() != Some(turn_id) => {
                Some(ObstacleCode::NotGenerating)
            }
            _ => None,
        };
        let misplaced = misplaced.map(|code| Obstacle::new(code, "the conversation has moved on"));
        if let Some(obstacle) = switches.refuse_sends.clone().or(misplaced) {
            return Err(obstacle);
        }
        let mut answer = None;
        if !switches.lose_message {
            let client_id = if switches.route.stores_attempt_id { &*action.attempt_id } else { "" };
            conversation.add(Role::User, &action.text, client_id);
            if let Some(sent) = conversation.running().and_then(|turn| turn.messages.last_mut()) {
                sent.frame.clone_from(&switches.frame);
                let shown = action.attachments.iter().map(|file| ShownAttachment {
                    media_type: file.media_type.clone(),
                    sha256: file.sha256.clone(),
                });
                sent.attachments = shown.collect();
                sent.attachments.pop_if(|_| switches.lose_attachment);
            }
            answer = running.is_none().then(|| (switches.model)(&action.text)).flatten();
        }
        self.sends.push(action);
        Ok(answer)
    }
}
