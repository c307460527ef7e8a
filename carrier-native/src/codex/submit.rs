//! The one place where text is sent to Codex.

use relay_carrier::{Action, Placement, Record};
use relay_proto::carrier::{
    Activity, Fate, Obstacle, ObstacleCode as Code, observe_request::Window,
};
use serde_json::{Value, json};

use super::{
    hold::Hold,
    observe::settle,
    snapshot::{Events, View},
};
use crate::{boundary::last_message, images};

pub const NOT_CALLED: &str = "the checks before sending failed, so nothing was sent to Codex";

pub async fn submit(hold: &Hold, thread: &str, action: Action, record: &Record) -> Fate {
    // Encoded first, so that nothing slow comes between the check and the send.
    let image = |image| json!({"type": "image", "url": images::data_url(image)});
    let text = json!({"type": "text", "text": action.text});
    let input: Value = [text].into_iter().chain(action.attachments.iter().map(image)).collect();
    if let Err(obstacle) = check_and_record(hold, thread, &action, record).await {
        return Fate::not_accepted(obstacle, NOT_CALLED);
    }
    // No overrides: Codex would keep them for every later turn.
    let mut params = json!({"threadId": thread, "clientUserMessageId": action.attempt_id});
    params["input"] = input;
    let method = match action.placement {
        Placement::After(_) => {
            hold.watch.expect_turn();
            "turn/start"
        }
        Placement::Steer { turn_id } => {
            params["expectedTurnId"] = turn_id.into();
            hold.watch.expect_steer(&action.attempt_id);
            "turn/steer"
        }
    };
    match hold.server.connection.call::<Value>(method, params).await {
        Ok(answer) => {
            let turn = answer["turn"]["id"].as_str().or(answer["turnId"].as_str());
            Fate::acknowledged(format!("{method} returned turn {}", turn.unwrap_or("(no id)")))
        }
        Err(error) => match error.proves_refusal() {
            Some(obstacle) => {
                // A server that is draining refuses a subscription too, which costs no attempt.
                if obstacle.code() == Code::Unavailable {
                    hold.doubt_subscription().await;
                }
                Fate::not_accepted(obstacle, format!("{method} failed: {error}"))
            }
            None => Fate::unknown(error.into(), format!("{method} was sent, to no known effect")),
        },
    }
}

/// Codex itself checks a steer's turn, and atomically. It has no such check for `turn/start`, which
/// joins whatever turn is running, so the thread is read once more just before.
async fn check_and_record(
    hold: &Hold,
    thread: &str,
    action: &Action,
    record: &Record,
) -> Result<(), Obstacle> {
    let Placement::After(expected) = &action.placement else {
        hold.take().await?;
        return record.write().await;
    };
    let variables = action.env_file.as_deref().map(crate::read_env_file).transpose()?;
    hold.set_environment(variables).await?;
    let subscribed = hold.take().await?;

    let events =
        if subscribed { Events::All(&hold.watch) } else { Events::StatusOnly(&hold.watch) };
    // The rollout is not audited, so that nothing slow comes between this read and the send.
    let view = View { server: &hold.server, id: thread, window: &Window::LastTurns(1), events };
    let (snapshot, gap) = settle(view, None).await?;
    let seen = snapshot.describe(view, gap);
    if let Some(obstacle) = seen.obstacle {
        return Err(obstacle);
    }
    let busy = || Obstacle::new(Code::Busy, "a turn is running in the thread");
    let has_changed = || seen.cursor != hold.watch.cursor(&hold.watch.heard());
    if seen.activity() != Activity::Idle || has_changed() {
        return Err(busy());
    }
    if last_message(&seen.turns) != expected.as_deref() {
        let detail = "the thread no longer ends with the expected message";
        return Err(Obstacle::new(Code::BoundaryMoved, detail));
    }
    record.write().await?;
    // The record waits for the disk, and a turn may have begun meanwhile.
    if has_changed() { Err(busy()) } else { Ok(()) }
}
