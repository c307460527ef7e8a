//! A whole carrier, to start from: `cargo run --bin notes-carrier -- FOLDER`
//!
//! The target `notes:<name>` is a file in that folder. Each line is one request, as a JSON string,
//! and the model answers at once by echoing it. See `docs/carriers.md`.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result};
use relay_carrier::{Action, Carrier, Host, Placement};
use relay_proto::carrier::{observe_request::Window, *};
use relay_service::{Listener, Settings, shutdown_on_signal, telemetry};

struct Notes(PathBuf);

#[async_trait::async_trait]
impl Host for Notes {
    fn routes(&self) -> Vec<Route> {
        let target_kind = "notes".into();
        vec![Route { target_kind, can_observe: true, can_send: true, ..Route::default() }]
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        let turns = match self.read(&request.target) {
            Ok((_, turns)) => turns,
            Err(obstacle) => return obstacle.into(),
        };
        let (turns, boundary_seen) = select(turns, request.window);
        Observation {
            identity: request.target,
            mode: Mode::Chat.into(),
            mode_evidence: "every note is a chat".into(),
            activity: Activity::Idle.into(),
            boundary_seen,
            turns,
            ..Observation::default()
        }
    }

    async fn submit(&self, action: Action) -> Fate {
        let (path, turns) = match self.read(&action.target) {
            Ok(found) => found,
            Err(obstacle) => return Fate::not_accepted(obstacle, "nothing was written"),
        };
        let end = turns.last().and_then(|turn| turn.messages.last()).map(|last| last.id.clone());
        if action.placement != Placement::After(end) {
            let moved = Obstacle::new(ObstacleCode::BoundaryMoved, "the file has other lines");
            return Fate::not_accepted(moved, "nothing was written");
        }
        let line = format!("{}\n", serde_json::Value::from(action.text));
        let file = File::options().append(true).open(path);
        match file.and_then(|mut file| file.write_all(line.as_bytes())) {
            Ok(()) => Fate::acknowledged("the line was written"),
            // Some of it may be there, so this proves nothing.
            Err(error) => Fate::unknown(obstacle(error), "the write failed"),
        }
    }

    async fn release(&self, _target: &str) -> Cleanup {
        Cleanup { released: true, proof: "this carrier takes no lock".into() }
    }
}

impl Notes {
    fn read(&self, target: &str) -> Result<(PathBuf, Vec<Turn>), Obstacle> {
        let name = target.strip_prefix("notes:").filter(|name| !name.contains('/'));
        let path = self.0.join(name.ok_or_else(|| obstacle(io::ErrorKind::NotFound.into()))?);
        let text = fs::read_to_string(&path).map_err(obstacle)?;
        let requests: Result<Vec<String>, _> = text.lines().map(serde_json::from_str).collect();
        let requests = requests.map_err(|_| obstacle(io::ErrorKind::InvalidData.into()))?;
        Ok((path, requests.into_iter().enumerate().map(turn).collect()))
    }
}

fn turn((line, request): (usize, String)) -> Turn {
    let message = |role: Role, text| Message {
        id: format!("{line}-{role:?}"),
        role: role.into(),
        text,
        form: TextForm::Source.into(),
        ..Message::default()
    };
    let reply = message(Role::Assistant, format!("You said: {request}"));
    Turn {
        id: line.to_string(),
        messages: vec![message(Role::User, request), reply],
        end: TurnEnd::Completed.into(),
        witness: Witness::Host.into(),
        tools: ToolUse::None.into(),
        ..Turn::default()
    }
}

/// The turns in `window`, and whether its boundary was found.
fn select(mut turns: Vec<Turn>, window: Option<Window>) -> (Vec<Turn>, bool) {
    match window {
        None => (Vec::new(), false),
        Some(Window::LastTurns(count)) => {
            (turns.split_off(turns.len().saturating_sub(count as usize)), false)
        }
        Some(Window::After(start)) if start.message_id.is_empty() => (turns, true),
        Some(Window::After(boundary)) => {
            let place =
                |turn: &Turn| turn.messages.iter().position(|it| it.id == boundary.message_id);
            let mut turns: Vec<_> =
                turns.into_iter().skip_while(|it| place(it).is_none()).collect();
            let Some(index) = turns.first().and_then(place) else { return (turns, false) };
            turns[0].messages.drain(..=index);
            turns[0].holds_boundary = true;
            (turns, true)
        }
    }
}

fn obstacle(error: io::Error) -> Obstacle {
    match error.kind() {
        io::ErrorKind::NotFound => Obstacle::new(ObstacleCode::TargetNotFound, "no such file"),
        _ => Obstacle::new(ObstacleCode::HostError, error.to_string()),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = env::args_os().nth(1).context("usage: notes-carrier FOLDER")?;
    let settings = Settings::load()?;
    let telemetry = telemetry::init("relay-carrier-notes", &settings)?;
    let listener = Listener::bind(&settings, "notes_listen", ([127, 0, 0, 1], 7450).into()).await?;
    let carrier = Carrier::open("notes", Arc::new(Notes(folder.into())), &settings)?;
    carrier.serve(listener, shutdown_on_signal()?).await?;
    telemetry.flush().await;
    Ok(())
}
