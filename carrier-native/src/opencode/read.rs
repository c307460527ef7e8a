//! One read of a session.

use relay_opencode::{
    Api, Error,
    wire::{Message, Session},
};
use relay_proto::carrier::{
    Activity, Mode, Observation, ObserveRequest, Obstacle, ObstacleCode, ToolUse, Turn, TurnEnd,
    Witness, observe_request::Window,
};

use super::{
    OpenCodeHost, dialogue,
    ending::{CUT_STREAM, Ending},
    interfaces, items,
    naming::KIND,
    observe::{self, archived, cut, pending},
    stalls::STALL,
    tested, turns, verdict,
};

const FIRST_BATCH: usize = 12;
const LARGEST_BATCH: usize = 200;

pub struct Reading {
    pub session: Session,
    /// Without a cursor.
    pub observation: Observation,
    /// The id of the newest stored message, shown or not.
    pub newest: Option<String>,
}

impl AsRef<Observation> for Reading {
    fn as_ref(&self) -> &Observation {
        &self.observation
    }
}

impl OpenCodeHost {
    pub(super) async fn watch(
        &self,
        api: &Api,
        request: &ObserveRequest,
    ) -> Result<Observation, Error> {
        let (id, window) = (crate::conversation_id(&request.target), &observe::window(request));
        let read = || observe::settled(|| self.read(api, id, window));
        if let Some(wait) = observe::wait(request) {
            let mut events = api.events(&api.session(id).await?, observe::lasting(wait)).await?;
            return observe::until_changed(&request.cursor, wait, &mut events, read).await;
        }
        let Reading { session, observation, .. } = read().await?;
        let interface = if request.hold { None } else { interfaces::beside(api, &session).await };
        Ok(observe::with_interface(observe::with_cursor(observation), interface.as_ref()))
    }

    #[tracing::instrument(name = "opencode.read", skip_all)]
    pub(super) async fn read(
        &self,
        api: &Api,
        id: &str,
        window: &Window,
    ) -> Result<Reading, Error> {
        let session = api.session(id).await?;
        // Only a history read between two idle answers is that of an idle session.
        let was_running = api.running_beside(&session).await?.contains(&session.id);
        let (history, whole) = history(api, &session, window, was_running).await?;
        let is_running = api.running_beside(&session).await?.contains(&session.id);
        let running = was_running || is_running;

        let stored = whole_turns(&history, whole, running);
        let mut turns: Vec<Turn> = stored.iter().map(|turn| over(turn)).collect();
        let last = stored.last().copied().unwrap_or_default();
        let newest = last.last().map(|message| message.info.id.clone());
        let unfinished = !running && !last.is_empty() && verdict::recorded(last).is_none();
        let stalled = self.stalls.note(id, newest.as_deref().filter(|_| unfinished));
        let in_step =
            last.iter().rfind(|m| m.is_step()).is_some_and(|m| m.info.time.completed.is_none());
        let is_dead =
            session.revert.is_some() || (stalled >= STALL && (self.started(last) || !in_step));
        let asks = if is_running { api.asks(&session).await? } else { Vec::new() };
        let activity = match () {
            () if !asks.is_empty() => Activity::Paused,
            () if is_running => Activity::Generating,
            () if was_running || (unfinished && !is_dead) => Activity::Unspecified,
            () => Activity::Idle,
        };
        if let Some(turn) = turns.last_mut().filter(|_| activity != Activity::Idle) {
            (turn.end, turn.witness, turn.failure, turn.failure_is_passing) = Default::default();
        }

        let boundary_seen = cut(&mut turns, window);
        let observation = Observation {
            identity: format!("{KIND}:{}", session.id),
            mode: Mode::Agent.into(),
            mode_evidence: format!("an OpenCode session, served by {}", api.url()),
            activity: activity.into(),
            boundary_seen,
            turns,
            obstacle: hindrance(api, &session, history.is_empty()).await?,
            pending_prompt: pending(&asks),
            title: session.title.clone(),
            folder: session.directory.clone(),
            host_warning: tested::warning(api.version()),
            host_address: api.url().to_string(),
            ..Observation::default()
        };
        Ok(Reading { session, observation, newest })
    }

    /// Whether we gave `turn` to this very server. An open step of any other turn may be running
    /// in another OpenCode process, such as a terminal's, which shares the history.
    fn started(&self, turn: &[Message]) -> bool {
        turn.iter().filter_map(Message::mark).any(|mark| mark.server == self.server_mark)
    }
}

/// Describes a turn as if it were no longer running. It has ended only if OpenCode recorded that:
/// time that passes proves nothing, and an end can lead to a resend.
pub(super) fn over(turn: &[Message]) -> Turn {
    let Ending { end, failure, is_passing } = verdict::recorded(turn).unwrap_or_default();
    let ran_tools = turn.iter().any(Message::has_tool);
    let messages = dialogue::of(turn);
    let unproven = dialogue::has_cut_answer(turn, &messages).then(|| CUT_STREAM.to_owned());
    let witness = if end == TurnEnd::Unspecified { Witness::Unspecified } else { Witness::Host };
    Turn {
        id: turn.first().map(|message| message.info.id.clone()).unwrap_or_default(),
        messages,
        holds_boundary: false,
        end: end.into(),
        witness: witness.into(),
        tools: if ran_tools { ToolUse::Some } else { ToolUse::None }.into(),
        failure,
        failure_is_passing: is_passing,
        other_items: items::of(turn),
        missing_proof: unproven.into_iter().collect(),
        notes: Vec::new(),
    }
}

/// Reads backwards until `window` is covered, and says whether that took the whole history.
async fn history(
    api: &Api,
    session: &Session,
    window: &Window,
    running: bool,
) -> Result<(Vec<Message>, bool), Error> {
    let (mut history, mut older) = (Vec::new(), None);
    let mut revert = session.revert.as_ref();
    loop {
        let limit = history.len().clamp(FIRST_BATCH, LARGEST_BATCH);
        let batch = api.messages(&session.id, limit, older.as_deref()).await?;
        history.splice(..0, batch.messages);
        older = batch.older;
        if let Some(undone) = revert
            && let Some(at) = history.iter().position(|m| m.info.id == undone.message_id)
        {
            history.truncate(at + usize::from(undone.part_id.is_some()));
            revert = None;
        }
        let turns = whole_turns(&history, false, running);
        let covered = match window {
            Window::After(boundary) => {
                turns.iter().copied().flatten().any(|message| message.has_id(&boundary.message_id))
            }
            Window::LastTurns(count) => {
                let shown = turns.iter().filter(|turn| !dialogue::of(turn).is_empty());
                shown.count() >= (*count).max(1) as usize
            }
        };
        if older.is_none() || (covered && revert.is_none()) {
            return Ok((history, older.is_none()));
        }
    }
}

pub(super) fn whole_turns(history: &[Message], whole: bool, running: bool) -> Vec<&[Message]> {
    if whole {
        return turns::split(history, running);
    }
    // Without the request for a summary, the prompt that follows it would seem to begin a turn.
    let start = history.iter().take_while(|message| message.info.summary).count();
    turns::split(&history[start..], running).into_iter().skip(1).collect()
}

/// What forbids sending to a session that can be read.
async fn hindrance(api: &Api, session: &Session, empty: bool) -> Result<Option<Obstacle>, Error> {
    if session.is_archived() {
        return Ok(Some(archived()));
    }
    let detail = "the session is driven through OpenCode's `/api` routes, which Relay cannot read";
    let hidden = empty && api.has_hidden_history(&session.id).await?;
    Ok(hidden.then(|| Obstacle::new(ObstacleCode::Incapable, detail)))
}
