//! Making an observation of what is known of a session, and waiting for it to change.

use std::time::Duration;

use prost::Message;
use relay_claude::typed;
use relay_proto::carrier::{
    Activity, Mode, Observation, ObserveRequest, Obstacle, ObstacleCode, Role, Turn, TurnEnd,
    observe_request::Window,
};
use sha2::{Digest, Sha256};

use super::{KIND, TESTED, inbox, registry::Process, session::Session, shared::Shared, verdict};
use crate::boundary::drop_through;

/// A read holds no more text than this, so that it fits in one answer.
const MOST_BYTES: usize = 64 << 20;

const HELD: &str = "Claude Code holds the message until a person lets it in. Approve it there, or \
                    set its `crossSessionInbound` to `accept`.";

const VISITED: &str = "Someone opened the session while this turn ran headless. That Claude Code \
                       does not know this answer, and what is said there forks the session. Quit \
                       it and resume.";

const LATE_STEER: &str = "The steer came after the last tool call of the turn that it was meant \
                          for, so it began a turn of its own.";

const REWOUND: &str = "The session was rewound or forked, so the model no longer saw the message \
                       that it was thought to end with.";

/// Answers once the session differs from the request's cursor, or its time to wait has passed.
pub async fn watch(session: &Shared, request: ObserveRequest) -> Result<Observation, Obstacle> {
    let window = request.window.unwrap_or(Window::LastTurns(1));
    let wait: Duration = request.wait.and_then(|wait| wait.try_into().ok()).unwrap_or_default();
    let read = move |session: &Session| {
        let mut seen = session.observation(&window);
        // A digest of what was seen needs no memory, and outlives a restart.
        seen.cursor = hex::encode(&Sha256::digest(seen.encode_to_vec())[..16]);
        seen
    };
    session.until(wait, read, |seen| seen.cursor != request.cursor).await
}

impl Session {
    pub fn observation(&self, window: &Window) -> Observation {
        let launch = &self.transcript.launch;
        let open = self.processes.first();
        let version = open.map_or(&launch.version, |process| &process.version);
        let mut seen = Observation {
            identity: format!("{KIND}:{}", self.id),
            mode: Mode::Agent.into(),
            mode_evidence: "a Claude Code session".into(),
            activity: self.activity().into(),
            title: self.title().unwrap_or_default().to_owned(),
            folder: launch.shown_folder().or(open.map(|it| it.cwd.clone())).unwrap_or_default(),
            host_address: self.config.display().to_string(),
            host_warning: match self.conflict() {
                Some(conflict) => conflict.detail,
                None if version.is_empty() => String::new(),
                None => TESTED.warning(version),
            },
            ..Observation::default()
        };
        self.add_turns(&mut seen, window);
        if seen.activity() == Activity::Paused {
            seen.pending_prompt = self.pending_prompt();
        }
        if let Window::After(_) = window {
            self.explain_unseen(&mut seen);
        }
        seen
    }

    /// For a session with no name, the first line that was said in it.
    fn title(&self) -> Option<&str> {
        let named =
            self.transcript.tree.title().or(self.processes.first().and_then(Process::title));
        let messages = self.transcript.turns.iter().flat_map(|turn| &turn.messages);
        let mut said = messages.filter(|it| it.role() == Role::User && !it.synthetic);
        // A `!command` and its output are stored as prompts too.
        let is_words = |text: &&str| !text.starts_with("<bash-");
        let first = || said.find_map(|it| typed(&it.text).filter(is_words)?.trim().lines().next());
        named.or_else(first).map(|title| &title[..title.floor_char_boundary(1000)])
    }

    fn turn(&self, number: usize, is_newest: bool) -> Turn {
        let log = &self.transcript.turns[number];
        let mut turn = verdict::turn(log, self.over(log, is_newest));
        if let Some(run) = self.run_of(log) {
            if run.was_denied {
                turn.notes.push(format!(
                    "Nobody could be asked for permission, as the session was closed and ran in \
                     the mode `{}`. Open it, or bind with `--option permission_mode=MODE`.",
                    run.mode
                ));
            }
            turn.notes.extend(run.notes.iter().cloned());
        }
        // A process that finds a turn unanswered makes up an answer, which shows a missed visit too.
        let is_answered_twice = log.was_filled && turn.end() == TurnEnd::Completed;
        if is_answered_twice || self.run_of(log).is_some_and(|run| !run.visitors.is_empty()) {
            turn.notes.push(VISITED.into());
        }
        if let Some((posted, opening)) = self.outbox.get().zip(turn.messages.first())
            && posted.is_steer
            && posted.attempt.replace('-', "") == opening.client_id
        {
            turn.notes.push(LATE_STEER.into());
        }
        turn
    }

    fn add_turns(&self, seen: &mut Observation, window: &Window) {
        let (logs, tree) = (&self.transcript.turns, &self.transcript.tree);
        let (boundary, mut wanted) = match window {
            Window::After(boundary) => (boundary.message_id.as_str(), u32::MAX),
            Window::LastTurns(count) => ("", *count),
        };
        let holds = |turn: &usize| logs[*turn].messages.iter().any(|it| it.id == boundary);
        let first = tree.turn_of(boundary).filter(holds);
        if first.is_none() && !boundary.is_empty() {
            return;
        }
        let mut bytes = 0;
        for number in self.branch().take_while(|number| Some(*number) >= first) {
            bytes += logs[number].messages.iter().map(|it| it.text.len()).sum::<usize>();
            seen.cut_off = wanted > 0 && bytes > MOST_BYTES;
            if wanted == 0 || seen.cut_off {
                break;
            }
            wanted -= u32::from(!logs[number].messages.is_empty());
            seen.turns.push(self.turn(number, seen.turns.is_empty()));
        }
        seen.turns.reverse();
        seen.boundary_seen = matches!(window, Window::After(_)) && !seen.cut_off;
        // A rewind leaves no record until the next message, which may be ours. That is found by its
        // id, so all that was written after the boundary will do as what follows it.
        if first.is_some()
            && !drop_through(&mut seen.turns, boundary)
            && let Some(turn) = seen.turns.first_mut()
        {
            turn.notes.push(REWOUND.into());
        }
    }

    fn pending_prompt(&self) -> String {
        let waiting = self.processes.iter().find_map(|process| process.waiting_for.as_deref());
        let mut prompt =
            format!("Claude Code waits for a person: {}", waiting.unwrap_or("a prompt"));
        for call in self.newest().iter().filter(|log| !log.is_closed).flat_map(|log| &log.calls) {
            prompt += &format!("\n{} {}", call.tool, call.input);
        }
        prompt
    }

    /// Says what is known of a message that was written to the inbox and has not arrived.
    fn explain_unseen(&self, seen: &mut Observation) {
        let Some(posted) = self.unseen() else { return };
        // The turn that a steer was meant for is not held up by what became of the steer.
        if seen.activity() == Activity::Generating {
            return;
        }
        seen.obstacle = match (posted.status, self.process_of(&posted)) {
            (status, _) if status.obstacle().is_some() => status.obstacle(),
            (_, Some(process)) if process.session_id != self.id => {
                let detail = format!(
                    "the session was cleared or left while the message waited, so the message may \
                     have run in {KIND}:{:.36}",
                    process.session_id
                );
                Some(Obstacle::new(ObstacleCode::IdentityChanged, detail))
            }
            (inbox::Status::Held, Some(_)) => {
                seen.set_activity(Activity::Paused);
                seen.pending_prompt = HELD.into();
                None
            }
            _ => None,
        };
    }
}
