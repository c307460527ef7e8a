//! One read of a session.

use relay_opencode::{
    Error,
    v2::{Row, Session, Waiting, names::RowKind},
};
use relay_proto::carrier::{
    Activity, Mode, Observation, ToolUse, Turn, TurnEnd, Witness, observe_request::Window,
};

use super::{
    Target, dialogue, items, turns,
    verdict::{self, Standing},
};
use crate::opencode::{
    ending::{CUT_STREAM, Ending},
    naming::KIND,
    observe::{archived, cut, pending},
    stalls::STALL,
    tested::warning,
};

/// A turn without tools, and the row before it.
const SHORT_TURN: usize = 4;
const LARGEST_PAGE: usize = 200;

const PARKED: &str = "OpenCode holds a prompt that it has not run, as after an interrupt. Relay's \
                      message would start it, so send or remove it there.";
const REVIVABLE: &str = "OpenCode records no end for a turn in which a person said no. Unless the \
                         session gets another message, its service takes the turn up again when it \
                         next starts.";
const FOLLOWED: &str = "Someone else wrote to the session while the reply was being written. The \
                        model saw that only afterwards.";

pub struct Reading {
    pub session: Session,
    /// Without a cursor.
    pub observation: Observation,
    pub inbox: Vec<Waiting>,
    /// The id of the newest row, shown or not; empty if there is none.
    pub newest: String,
}

impl AsRef<Observation> for Reading {
    fn as_ref(&self) -> &Observation {
        &self.observation
    }
}

impl Target<'_> {
    #[tracing::instrument(name = "opencode.read", skip_all)]
    pub(super) async fn read(&self, window: &Window) -> Result<Reading, Error> {
        // A prompt moves from the inbox to the history, so in this order it is never missed.
        let (session, inbox) = tokio::join!(self.api.session(self.id), self.api.inbox(self.id));
        let session = session?;
        // The session may have been copied from version 1 in the meantime.
        let mut inbox = match inbox {
            Err(Error::NotFound) => self.api.inbox(self.id).await?,
            inbox => inbox?,
        };
        let (history, whole) = self.history(&session, window).await?;
        inbox.retain(|waiting| history.iter().all(|row| row.id != waiting.id));

        let stored = whole_turns(&history, whole);
        let last = stored.last().copied().unwrap_or_default();
        let is_open = turns::has_work(last) && turns::idle(last).is_none();
        let is_running = (is_open || !inbox.is_empty()) && self.api.is_running(self.id).await?;
        let standing = self.standing(&session, last, is_open && !is_running);
        let may_ask = is_running && last.iter().any(Row::runs_tool);
        let asks = if may_ask { self.api.asks(&session).await? } else { Vec::new() };
        let is_parked = |it: &Waiting| it.kind == RowKind::User && self.mark_of(it).is_none();
        let (activity, pending_prompt) = match () {
            () if !asks.is_empty() => (Activity::Paused, pending(&asks)),
            () if is_running => (Activity::Generating, String::new()),
            () if is_open && standing == Standing::Last => (Activity::Unspecified, String::new()),
            () if inbox.iter().any(is_parked) => (Activity::Paused, PARKED.to_owned()),
            () => (Activity::Idle, String::new()),
        };

        let mut turns = describe_all(&stored, standing);
        let boundary_seen = cut(&mut turns, window);
        turns.extend(inbox.iter().filter_map(|waiting| self.queued_turn(waiting)));
        let observation = Observation {
            identity: format!("{KIND}:{}", session.id),
            mode: Mode::Agent.into(),
            mode_evidence: format!("an OpenCode 2 session, served by {}", self.api.url()),
            activity: activity.into(),
            boundary_seen,
            turns,
            obstacle: session.is_archived().then(archived),
            pending_prompt,
            title: session.title.clone(),
            folder: session.location.directory.clone(),
            host_warning: warning(self.api.version()),
            host_address: self.api.url().to_string(),
            ..Observation::default()
        };
        let newest = history.last().map(|row| row.id.clone()).unwrap_or_default();
        Ok(Reading { session, observation, inbox, newest })
    }

    /// How the `last` turn stands. `is_left` says that it has no end, and does not run here.
    fn standing(&self, session: &Session, last: &[Row], is_left: bool) -> Standing {
        let newest = last.last().filter(|_| is_left).map(|row| row.id.as_str());
        let stalled = self.sender.stalls.note(self.id, newest);
        let step = turns::last_step(last);
        let is_ours = last.iter().filter_map(Row::mark).any(|it| it.sender == self.sender.name);
        // Anyone else's open step may be running in another process, which shares the history.
        let in_step = step.is_some_and(|it| it.time.completed.is_none() || it.retry.is_some());
        match () {
            () if !is_left => Standing::Last,
            () if session.revert.is_some() || (!session.has_run() && !is_ours) => Standing::Past,
            () if step.is_some_and(Row::was_declined) => Standing::Abandoned,
            () if stalled >= STALL && (is_ours || !in_step) => Standing::Abandoned,
            () => Standing::Last,
        }
    }

    /// Our message that waits in the inbox. It can yet be withdrawn, so it is provisional.
    fn queued_turn(&self, waiting: &Waiting) -> Option<Turn> {
        self.mark_of(waiting)?.place.as_ref()?;
        let mut message = dialogue::user_message(&waiting.id, &waiting.payload.text);
        message.provisional = true;
        Some(Turn { id: waiting.id.clone(), messages: vec![message], ..Turn::default() })
    }

    /// Reads backwards until `window` is covered, and says whether that took the whole history.
    async fn history(&self, session: &Session, window: &Window) -> Result<(Vec<Row>, bool), Error> {
        let (mut history, mut older) = (Vec::new(), None);
        let mut revert = session.revert.as_ref();
        let first_page = if *window == Window::LastTurns(1) { SHORT_TURN } else { 2 * SHORT_TURN };
        loop {
            let limit = (history.len() * 2).clamp(first_page, LARGEST_PAGE);
            let page = self.api.rows(self.id, limit, older.as_deref()).await?;
            history.splice(..0, page.rows);
            older = page.older;
            if let Some(undone) = revert
                && let Some(at) = history.iter().position(|row| row.id == undone.message_id)
            {
                history.truncate(at + usize::from(undone.part_id.is_some()));
                revert = None;
            }
            if older.is_none() || (revert.is_none() && covers(&history, window)) {
                return Ok((history, older.is_none()));
            }
        }
    }
}

fn covers(history: &[Row], window: &Window) -> bool {
    let turns = whole_turns(history, false).into_iter();
    let mut shown = turns.map(|turn| dialogue::of(turn).messages).filter(|it| !it.is_empty());
    match window {
        Window::After(boundary) => shown.flatten().any(|message| message.id == boundary.message_id),
        Window::LastTurns(count) => shown.nth(count.saturating_sub(1) as usize).is_some(),
    }
}

pub(super) fn whole_turns(history: &[Row], whole: bool) -> Vec<&[Row]> {
    if whole {
        return turns::split(history);
    }
    let start = history.iter().position(|row| row.is_step() || row.kind == RowKind::Idle);
    turns::split(&history[start.unwrap_or(history.len())..]).into_iter().skip(1).collect()
}

pub(super) fn describe_all(stored: &[&[Row]], last: Standing) -> Vec<Turn> {
    let described = stored.iter().enumerate().map(|(at, turn)| {
        let next = stored.get(at + 1).and_then(|next| next.first());
        describe(turn, if next.is_some() { Standing::Past } else { last }, next)
    });
    described.collect()
}

fn describe(turn: &[Row], standing: Standing, next: Option<&Row>) -> Turn {
    let Ending { end, failure, is_passing } = verdict::of(turn, standing).unwrap_or_default();
    let dialogue = dialogue::of(turn);
    let ran_tools = turn.iter().any(|row| row.tools().next().is_some());
    let witness = if end == TurnEnd::Unspecified { Witness::Unspecified } else { Witness::Host };
    let mut notes = items::notes(turn);
    let is_followed = next.is_some_and(|row| row.kind == RowKind::User && row.mark().is_none());
    match (turns::idle(turn), end) {
        (None, TurnEnd::Interrupted) if standing == Standing::Abandoned => {
            notes.push(REVIVABLE.into())
        }
        (None, TurnEnd::Completed) if is_followed => notes.push(FOLLOWED.into()),
        _ => {}
    }
    Turn {
        id: turn.first().map(|row| row.id.clone()).unwrap_or_default(),
        messages: dialogue.messages,
        holds_boundary: false,
        end: end.into(),
        witness: witness.into(),
        tools: if ran_tools { ToolUse::Some } else { ToolUse::None }.into(),
        failure,
        failure_is_passing: is_passing,
        other_items: items::of(turn),
        missing_proof: dialogue.has_cut_answer.then(|| CUT_STREAM.to_owned()).into_iter().collect(),
        notes,
    }
}
