//! One observation: a thread's status and last turns, read until they agree with its events.

use std::time::Duration;

use relay_proto::carrier::{Observation, Obstacle, observe_request::Window};
use tokio::time::sleep;

use super::{
    audit::audit,
    history,
    hold::Hold,
    rollout::Rollout,
    server::Kind,
    snapshot::{Events, Gap, Snapshot, View},
    wire::Status,
};

/// The pauses between reads that have not settled.
const PAUSES: [Duration; 4] = [ms(2), ms(10), ms(50), ms(200)];

/// A turn looks crashed for an instant as it starts and as it ends, so it must do so this long.
const TIME_TO_CONFIRM_A_CRASH: Duration = ms(200);

/// A daemon that has just started may yet go on with a turn that its restart cut off.
const TIME_FOR_A_DAEMON_TO_CONTINUE: Duration = Duration::from_secs(5);

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// `early` is from [`take_and_read`], and spares the first read if it still holds.
pub async fn observe(view: View<'_>, early: Option<Snapshot>) -> Result<Observation, Obstacle> {
    let (snapshot, gap) = settle(view, early).await?;
    let mut observation = snapshot.describe(view, gap);
    let rollout = Rollout::open(&view.server.connection, &snapshot.thread);
    audit(rollout, &mut observation.turns).await;
    Ok(observation)
}

/// Reads until the history agrees with the events and the status, or it is clear why it does not.
pub async fn settle(
    view: View<'_>,
    early: Option<Snapshot>,
) -> Result<(Snapshot, Option<Gap>), Obstacle> {
    let View { server, id, events, .. } = view;
    let read = || Snapshot::read(view);
    let Events::All(watch) = events else { return Ok((read().await?, None)) };
    let mut snapshot = match early {
        Some(early) if watch.is_unchanged_since(&early.heard) => early,
        _ => read().await?,
    };
    for pause in PAUSES {
        if !snapshot.trails_events() {
            break;
        }
        sleep(pause).await;
        snapshot = read().await?;
    }
    if !snapshot.has_gap() {
        return Ok((snapshot, None));
    }

    let heard = snapshot.heard;
    let patience = match server.kind {
        Kind::Daemon => TIME_FOR_A_DAEMON_TO_CONTINUE.saturating_sub(server.connection.age()),
        Kind::Configured | Kind::Private => Duration::ZERO,
    };
    watch.wait(&watch.cursor(&heard), patience.max(TIME_TO_CONFIRM_A_CRASH)).await;
    let saved = watch.is_unchanged_since(&heard) && history::save(&server.connection, id).await?;
    let snapshot = read().await?;
    let lasts = snapshot.has_gap() && watch.is_unchanged_since(&heard);
    let gap = if saved && snapshot.looks_crashed() { Gap::Crash } else { Gap::Unsaved };
    Ok((snapshot, lasts.then_some(gap)))
}

/// Takes the hold, as [`Hold::take`] does. Subscribing is the slowest call of an exchange, so the
/// end of an idle thread is read meanwhile. A turn in between would show as a change of status,
/// which Codex tells every connection.
pub async fn take_and_read(
    hold: &Hold,
    id: &str,
    window: &Window,
) -> (Result<bool, Obstacle>, Option<Snapshot>) {
    let connection = &hold.server.connection;
    let heard = hold.watch.heard();
    if hold.is_new()
        && matches!(window, Window::LastTurns(_))
        && let Ok(thread) = history::thread(connection, id).await
    {
        let known = Some((heard.unloads, thread.clone()));
        if thread.status != Status::Idle || thread.ephemeral {
            return (hold.take_knowing(known).await, None);
        }
        let (taken, tail) =
            tokio::join!(biased; hold.take_knowing(known), history::tail(connection, id, window));
        let early = tail.ok().map(|tail| Snapshot::new(heard, thread, tail));
        return (taken, early.filter(|early| !early.last_is_open()));
    }
    (hold.take().await, None)
}
