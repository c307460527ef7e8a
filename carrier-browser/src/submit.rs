//! One attempt: look, upload, insert, check and click once, and take back whatever was not sent.

use std::time::Duration;

use relay_carrier::{Action, Placement, Record};
use relay_proto::carrier::{
    Activity, Fate, Observation, Obstacle, ObstacleCode, Role, RouteOption, TurnEnd,
};
use tokio::time::{Instant, sleep};

use crate::{
    chatgpt::page::{Error, PIECE_BYTES, Page, Stamped, Verdict},
    chatgpt::transcript::Window,
    session::Session,
};

/// How long the page has to bring up its composer, to enable Send, and to react to the click.
const REACTION: Duration = Duration::from_secs(10);
/// Where steering is offered, Send takes Stop's place as soon as there is text.
const STEER_OFFER: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);
/// The page is asked this often even if it stands still, since its script goes by the time too.
const RECHECK: Duration = Duration::from_secs(1);

/// The binding's option for how long uploads may take.
const UPLOAD_WAIT: &str = "upload_wait";
/// The longest is the default. It leaves a Submit's two minutes room for the click or the removal.
const UPLOAD_SECONDS: [u64; 3] = [3, 20, 80];

pub(crate) const UNTOUCHED: &str = "nothing was inserted, and Send was not clicked";

pub(crate) fn upload_wait_option() -> RouteOption {
    let values = UPLOAD_SECONDS.map(|seconds| format!("{seconds}s")).into();
    RouteOption { key: UPLOAD_WAIT.into(), values }
}

fn upload_wait(action: &Action) -> Duration {
    let [.., longest] = UPLOAD_SECONDS;
    let chosen = action.options.get(UPLOAD_WAIT).and_then(|it| it.strip_suffix('s')?.parse().ok());
    Duration::from_secs(chosen.map_or(longest, |seconds: u64| seconds.min(longest)))
}

/// Once `is_sealed` returns, uploads are no longer waited for.
pub(crate) async fn submit(
    session: &Session,
    action: &Action,
    record: &Record,
    is_sealed: impl Future<Output = ()>,
) -> Fate {
    let sight = session.observe(&Window::Last(1), None).await;
    let page = match (objection(&sight.observation, &action.placement), sight.page) {
        (None, Some((page, _))) => page,
        (obstacle, _) => return Fate::not_accepted(obstacle.unwrap_or_default(), UNTOUCHED),
    };
    let Action { attempt_id, placement, attachments, .. } = action;
    let steers = matches!(placement, Placement::Steer { .. });

    let uploads_end = Instant::now() + upload_wait(action);
    let inserted = if attachments.is_empty() {
        begin(&page, action, record, || page.insert(attempt_id, &action.text)).await
    } else {
        insert_with_files(&page, action, record, uploads_end, is_sealed).await
    };
    if let Err(fate) = inserted {
        return fate;
    }

    if let Placement::After(boundary) = placement {
        session.expect_turn_after(boundary.clone()).await;
    }
    // Only an answer that says nothing was done leads to another call.
    let upload_time = uploads_end.saturating_duration_since(Instant::now()).max(REACTION);
    let patience = |verdict: &Verdict| match verdict {
        Verdict::NoSend if steers => Some(STEER_OFFER),
        // The site may go on working on a file that it shows as uploaded.
        Verdict::Disabled | Verdict::Uploading if !attachments.is_empty() => Some(upload_time),
        Verdict::NoSend | Verdict::Disabled | Verdict::NoComposer => Some(REACTION),
        _ => None,
    };
    match persist(&page, || page.click_send(attempt_id, placement), patience).await {
        Ok(Verdict::Clicked) => confirm(&page).await,
        Ok(verdict @ Verdict::Submitted) => submitted_by_hand(obstacle(verdict, steers)),
        Ok(Verdict::Disabled) if !attachments.is_empty() => {
            let detail = "Send stayed disabled; a file may not be ready, or the text too long";
            take_back(&page, attempt_id, Obstacle::new(ObstacleCode::UploadFailed, detail)).await
        }
        Ok(verdict) => take_back(&page, attempt_id, obstacle(verdict, steers)).await,
        Err(error) => {
            page.withdraw().await.ok();
            Fate::unknown((&error).into(), "the call that clicks Send got no answer")
        }
    }
}

/// Makes the `call` that first touches the composer. A person can send whatever is in there, so the
/// attempt is recorded now, and not only before the click.
async fn begin<Call: Future<Output = Result<Stamped<Verdict>, Error>>>(
    page: &Page,
    action: &Action,
    record: &Record,
    call: impl Fn() -> Call,
) -> Result<(), Fate> {
    record.write().await.map_err(|obstacle| Fate::not_accepted(obstacle, UNTOUCHED))?;
    let steers = matches!(action.placement, Placement::Steer { .. });
    let patience = |verdict: &Verdict| {
        matches!(verdict, Verdict::NoComposer | Verdict::NoFileInput).then_some(REACTION)
    };
    match persist(page, call, patience).await {
        Ok(Verdict::Inserted) => Ok(()),
        Ok(verdict) => Err(Fate::not_accepted(obstacle(verdict, steers), UNTOUCHED)),
        Err(error) => Err(take_back(page, &action.attempt_id, (&error).into()).await),
    }
}

/// Puts the files in, waits until all show as uploaded, and adds the text.
async fn insert_with_files(
    page: &Page,
    action: &Action,
    record: &Record,
    deadline: Instant,
    is_sealed: impl Future<Output = ()>,
) -> Result<(), Fate> {
    let Action { attempt_id, attachments, text, .. } = action;
    for file @ (_, attachment) in attachments.iter().enumerate() {
        for piece in attachment.content.chunks(PIECE_BYTES) {
            if Instant::now() > deadline {
                return Err(Fate::not_accepted(obstacle(Verdict::Uploading, false), UNTOUCHED));
            }
            let staged = page.stage(attempt_id, file, piece).await;
            staged.map_err(|error| Fate::not_accepted((&error).into(), UNTOUCHED))?;
        }
    }
    begin(page, action, record, || page.attach_files(attempt_id, attachments)).await?;

    let upload_time = deadline.saturating_duration_since(Instant::now());
    let patience = |verdict: &Verdict| match verdict {
        Verdict::Uploading | Verdict::NoComposer => Some(upload_time),
        Verdict::UploadUnlisted => Some(upload_time.min(REACTION)),
        _ => None,
    };
    // These calls only look, so the wait can be dropped at any point.
    let mut verdict = tokio::select! {
        verdict = persist(page, || page.upload_progress(attempt_id), patience) => verdict,
        () = is_sealed => {
            let detail = "the attempt was given up while its files were uploading";
            return Err(take_back(page, attempt_id, Obstacle::new(ObstacleCode::Sealed, detail)).await);
        }
    };
    if let Ok(Verdict::Uploaded) = verdict {
        verdict = page.complete_upload(attempt_id, text).await.map(|answer| answer.value);
    }
    let obstacle = match verdict {
        Ok(Verdict::Inserted) => return Ok(()),
        Ok(verdict) => obstacle(verdict, false),
        Err(error) => (&error).into(),
    };
    Err(take_back(page, attempt_id, obstacle).await)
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
            Some(left) => page.changed(revision, left.min(RECHECK)).await,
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
            Fate::not_accepted(obstacle, "Send was not clicked, and what we put in was removed")
        }
        // The tab may live on with our text in it, one key away from being sent.
        Err(_) => Fate::unknown(obstacle, "we did not click, but could not take our text back"),
        Ok(_) => {
            let detail =
                format!("{}; our text or files may still be in the composer", obstacle.detail);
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
        Verdict::NoFileInput => {
            (UnsupportedAttachment, "the composer has no known input for files (`upload.input`)")
        }
        Verdict::Uploading => (UploadFailed, "an upload did not show as finished in time"),
        Verdict::UploadUnlisted => (UploadFailed, "the page showed no known tile for a file"),
        Verdict::UploadFailed => {
            (UploadFailed, "the page marked an upload as failed, or its tile went away")
        }
        Verdict::Forgotten => (HostError, "the page was replaced while the text was in it"),
        Verdict::Vanished => (HostError, "the page dropped the text before the click"),
        Verdict::Submitted | Verdict::Inserted | Verdict::Uploaded | Verdict::Clicked => {
            (HostError, "the composer was used while the text was in it")
        }
    };
    Obstacle::new(code, detail)
}
