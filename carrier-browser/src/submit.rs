//! One attempt: look, insert, check and click once, and take back whatever was not sent.

use std::time::Duration;

use relay_carrier::{Action, Placement};
use relay_proto::carrier::{Activity, Fate, Observation, Obstacle, ObstacleCode, Role, TurnEnd};
use tokio::time::{Instant, sleep};

use crate::{
    chatgpt::page::{Error, Page, Stamped, Verdict},
    chatgpt::transcript::Window,
    session::Session,
};

/// How long the page has to bring up its composer, to enable Send, and to react to the click.
const REACTION: Duration = Duration::from_secs(10);
/// Where steering is offered, Send takes Stop's place as soon as there is text.
const STEER_OFFER: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);

const UNTOUCHED: &str = "nothing was inserted, and Send was not clicked";

pub(crate) async fn submit(session: &Session, action: &Action) -> Fate {
    let sight = session.observe(&Window::Last(1), None).await;
    let page = match (objection(&sight.observation, &action.placement), sight.page) {
        (None, Some((page, _))) => page,
        (obstacle, _) => return Fate::not_accepted(obstacle.unwrap_or_default(), UNTOUCHED),
    };
    let Action { attempt_id, text, placement, .. } = action;
    let steers = matches!(placement, Placement::Steer { .. });

    let patience = |verdict: &Verdict| (*verdict == Verdict::NoComposer).then_some(REACTION);
    match persist(&page, || page.insert(attempt_id, text), patience).await {
        Ok(Verdict::Inserted) => {}
        Ok(verdict) => return Fate::not_accepted(obstacle(verdict, steers), UNTOUCHED),
        Err(error) => return take_back(&page, attempt_id, (&error).into()).await,
    }

    if let Placement::After(boundary) = placement {
        session.expect_turn_after(boundary.clone()).await;
    }
    // Only an answer that says nothing was done leads to another call.
    let patience = |verdict: &Verdict| match verdict {
        Verdict::NoSend if steers => Some(STEER_OFFER),
        Verdict::NoSend | Verdict::Disabled | Verdict::NoComposer => Some(REACTION),
        _ => None,
    };
    match persist(&page, || page.click_send(attempt_id, placement), patience).await {
        Ok(Verdict::Clicked) => confirm(&page).await,
        Ok(verdict @ Verdict::Submitted) => submitted_by_hand(obstacle(verdict, steers)),
        Ok(verdict) => take_back(&page, attempt_id, obstacle(verdict, steers)).await,
        Err(error) => {
            page.withdraw().await.ok();
            Fate::unknown((&error).into(), "the call that clicks Send got no answer")
        }
    }
}

/// What rules the attempt out before the composer is touched.
fn objection(observation: &Observation, placement: &Placement) -> Option<Obstacle> {
    let refuse = |verdict| Some(obstacle(verdict, false));
    if let Some(obstacle) = &observation.obstacle {
        return Some(obstacle.clone());
    }
    let Some(turn) = observation.turns.last() else { return refuse(Verdict::Moved) };
    match placement {
        Placement::Steer { turn_id } => {
            let runs = observation.activity() == Activity::Generating;
            let fits = runs && turn.id == *turn_id && turn.end() == TurnEnd::Unspecified;
            if fits { None } else { refuse(Verdict::Ended) }
        }
        Placement::After(_) if observation.activity() != Activity::Idle => refuse(Verdict::Busy),
        Placement::After(_)
            if turn.messages.iter().any(|m| m.provisional && m.role() == Role::User) =>
        {
            let detail = "the page gives its messages no ids, so none could be recognised";
            Some(Obstacle::new(ObstacleCode::UnknownLayout, detail))
        }
        Placement::After(boundary) => {
            let fits = turn.messages.last().map(|message| &message.id) == boundary.as_ref();
            if fits { None } else { refuse(Verdict::Moved) }
        }
    }
}

/// Asks again each time the page changes, for as long as `patience` grants its answer.
async fn persist<T, Call: Future<Output = Result<Stamped<T>, Error>>>(
    page: &Page,
    call: impl Fn() -> Call,
    patience: impl Fn(&T) -> Option<Duration>,
) -> Result<T, Error> {
    let began = Instant::now();
    loop {
        let Stamped { revision, value } = call().await?;
        match patience(&value).and_then(|patience| patience.checked_sub(began.elapsed())) {
            Some(left) => page.changed(revision, left).await,
            None => return Ok(value),
        }
        sleep(PAUSE).await;
    }
}

async fn confirm(page: &Page) -> Fate {
    const UNCONFIRMED: &str = "Send was clicked once, and the page was not seen to take the text";
    match persist(page, || page.was_taken(), |taken| (!taken).then_some(REACTION)).await {
        Ok(true) => Fate::acknowledged("Send was clicked once, and the page took the text"),
        Ok(false) => {
            // Left there, the text would be one key away from a second send.
            page.withdraw().await.ok();
            let detail = "the page did not react to Send; see whether the message is in the tab";
            Fate::unknown(Obstacle::new(ObstacleCode::HostError, detail), UNCONFIRMED)
        }
        Err(error) => Fate::unknown((&error).into(), UNCONFIRMED),
    }
}

/// Ends an attempt whose text may be in the composer, and whose click never happened. A person may
/// have sent the text, which only a page that has watched it all along can rule out.
async fn take_back(page: &Page, attempt: &str, obstacle: Obstacle) -> Fate {
    match page.withdraw().await {
        Ok(withdrawal) if withdrawal.attempt.as_deref() != Some(attempt) => {
            Fate::unknown(obstacle, "we did not click, but the page has lost track of our text")
        }
        Ok(withdrawal) if withdrawal.submitted => submitted_by_hand(obstacle),
        Ok(withdrawal) if withdrawal.removed => {
            Fate::not_accepted(obstacle, "Send was not clicked, and our text was removed")
        }
        // The tab may live on with our text in it, one key away from being sent.
        Err(_) => Fate::unknown(obstacle, "we did not click, but could not take our text back"),
        Ok(_) => {
            let detail = format!("{}; the text may still be in the composer", obstacle.detail);
            let obstacle = Obstacle::new(ObstacleCode::CleanupFailed, detail);
            Fate::not_accepted(obstacle, "Send was not clicked")
        }
    }
}

fn submitted_by_hand(obstacle: Obstacle) -> Fate {
    Fate::unknown(obstacle, "we did not click, but someone may have submitted our text")
}

fn obstacle(verdict: Verdict, steers: bool) -> Obstacle {
    use ObstacleCode::*;
    let (code, detail) = match verdict {
        Verdict::Notice(notice) => return notice.into(),
        Verdict::Elsewhere => (IdentityChanged, "the tab left the conversation before the send"),
        Verdict::NoComposer => (Incapable, "the page has no known composer; run `relay doctor`"),
        Verdict::Draft => (DraftPresent, "the composer holds a draft; send or clear it"),
        Verdict::Moved | Verdict::Ended if steers => (NotGenerating, "the turn ended first"),
        Verdict::Ended => (NotGenerating, "that turn is not running"),
        Verdict::Moved => (BoundaryMoved, "the conversation no longer ends where it did"),
        Verdict::Busy => (Busy, "the last turn is not provably over"),
        Verdict::Altered => (UnsupportedText, "the composer would not hold the text as written"),
        Verdict::NoSend | Verdict::Disabled if steers => {
            (SteerRefused, "the page offers no enabled Send during this turn")
        }
        Verdict::NoSend => (Incapable, "no Send button appeared; run `relay doctor`"),
        Verdict::Disabled => (
            UnsupportedText,
            "Send stayed disabled; the text may be too long, or the tab may say why",
        ),
        Verdict::Forgotten => (HostError, "the page was replaced while the text was in it"),
        Verdict::Vanished => (HostError, "the page dropped the text before the click"),
        Verdict::Submitted | Verdict::Inserted | Verdict::Clicked => {
            (HostError, "the composer was used while the text was in it")
        }
    };
    Obstacle::new(code, detail)
}
