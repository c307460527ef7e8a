//! Checks of Submit and of sealing.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use relay_proto::carrier::{observe_request::Window, *};

use super::{
    Verdict::{self, Passed, Skipped},
    probe::{Probe, attempt, messages, unique_text},
};
use crate::wait_for;

/// Submits an attempt that must be turned down for one of `codes`, and for good.
async fn refused(probe: &Probe<'_>, attempt: SubmitRequest, codes: &[ObstacleCode]) -> Result<()> {
    probe.refused.borrow_mut().push(attempt.text.clone());
    let (fate, _) = probe.submit(&attempt).await?;
    let code = fate.obstacle.as_ref().map(Obstacle::code).unwrap_or_default();
    ensure!(fate.outcome() == Outcome::NotAccepted && codes.contains(&code), "{fate:?}");
    ensure!(!fate.proof.is_empty(), "the refusal comes with no proof");
    ensure!(probe.seal(&attempt).await? == fate, "sealing gave another fate");
    Ok(())
}

pub(super) async fn a_message_arrives_once_however_often_it_is_submitted(
    probe: &Probe<'_>,
) -> Result<Verdict> {
    let attempt = probe.prepare(&unique_text()).await?;
    let seen = attempt.journal_seen.clone().unwrap_or_default();
    for (fate, journal) in try_join_all((0..4).map(|_| probe.submit(&attempt))).await? {
        ensure!(fate.outcome() == Outcome::Acknowledged, "{fate:?}");
        ensure!(journal.id == seen.id && journal.sequence > seen.sequence, "the journal stood");
    }

    let read = probe.answered(&attempt).await?;
    ensure!(read.boundary_seen && !read.cut_off, "the read is not whole");
    let request = messages(&read).next().context("no message")?;
    ensure!(request.role() == Role::User, "the first message is not the user's");
    ensure!(request.text.trim() == attempt.text, "the first message is not the request");
    if probe.route.stores_attempt_id {
        ensure!(request.client_id == attempt.attempt_id, "client_id is {:?}", request.client_id);
    }
    let is_answer = |message: &Message| message.role() == Role::Assistant && !message.commentary;
    ensure!(messages(&read).any(is_answer), "a completed turn has no answer");
    let ended = read.turns.iter().filter(|turn| turn.end() != TurnEnd::Unspecified);
    ensure!(ended.into_iter().all(|turn| turn.witness() != Witness::Unspecified), "no witness");

    // Only the journal can turn this one down: it fits the conversation as it now stands.
    let fresh = probe.prepare(&attempt.text).await?;
    let repeat = SubmitRequest { attempt_id: attempt.attempt_id.clone(), ..fresh };
    for fate in [probe.submit(&repeat).await?.0, probe.seal(&attempt).await?] {
        ensure!(fate.outcome() == Outcome::Acknowledged, "asked again: {fate:?}");
    }
    probe.expect_arrivals(&attempt.text, 1).await.map(|()| Passed)
}

pub(super) async fn a_wrong_digest_is_not_accepted(probe: &Probe<'_>) -> Result<Verdict> {
    let attempt = SubmitRequest { text: unique_text(), ..probe.prepare("other text").await? };
    refused(probe, attempt, &[ObstacleCode::DigestMismatch]).await.map(|()| Passed)
}

pub(super) async fn a_moved_boundary_is_not_accepted(probe: &Probe<'_>) -> Result<Verdict> {
    for boundary in [probe.start.clone(), Boundary::default()] {
        let fitting = probe.prepare(&unique_text()).await?;
        let attempt = SubmitRequest { expected_boundary: Some(boundary), ..fitting };
        refused(probe, attempt, &[ObstacleCode::BoundaryMoved]).await?;
    }
    Ok(Passed)
}

pub(super) async fn text_beyond_the_route_is_not_accepted(probe: &Probe<'_>) -> Result<Verdict> {
    let Route { max_bytes, max_characters, forbidden_characters, .. } = &probe.route;
    let limits = [*max_bytes, *max_characters].into_iter().filter(|max| (1..4 << 20).contains(max));
    let too_long = limits.map(|max| "x".repeat(max as usize + 1));
    let forbidden = forbidden_characters.chars().take(3).map(|c| format!("a{c}b"));
    let mut verdict = Skipped("the route declares no limit");
    for text in too_long.chain(forbidden) {
        refused(probe, probe.prepare(&text).await?, &[ObstacleCode::UnsupportedText]).await?;
        verdict = Passed;
    }
    Ok(verdict)
}

pub(super) async fn a_steer_without_a_running_turn_is_not_accepted(
    probe: &Probe<'_>,
) -> Result<Verdict> {
    let message = probe.prepare(&unique_text()).await?;
    let (read, _) = probe.observe(probe.request(Window::LastTurns(1))).await?;
    let steer = SubmitRequest {
        kind: SubmitKind::Steer.into(),
        expected_turn_id: read.turns.last().context("no turn")?.id.clone(),
        expected_boundary: None,
        ..message
    };
    use ObstacleCode::{Incapable, NotGenerating, SteerRefused};
    refused(probe, steer, &[NotGenerating, SteerRefused, Incapable]).await.map(|()| Passed)
}

pub(super) async fn a_busy_target_is_not_sent_to(probe: &Probe<'_>) -> Result<Verdict> {
    if !probe.driver.occupy(&probe.target).await? {
        return Ok(Skipped("the driver cannot keep the target busy"));
    }
    let outcome = async {
        let attempt = wait_for("the turn to be seen running", async || {
            let (read, seen) = probe.observe(probe.request(Window::LastTurns(1))).await?;
            let last = messages(&read).last().filter(|_| read.activity() == Activity::Generating);
            Ok(last.map(|last| attempt(&probe.target, &unique_text(), &last.id, seen)))
        });
        refused(probe, attempt.await?, &[ObstacleCode::Busy, ObstacleCode::BoundaryMoved]).await
    }
    .await;
    probe.driver.vacate(&probe.target).await?;
    outcome.map(|()| Passed)
}

pub(super) async fn a_sealed_attempt_never_runs(probe: &Probe<'_>) -> Result<Verdict> {
    let attempt = probe.prepare(&unique_text()).await?;
    let fate = probe.seal(&attempt).await?;
    ensure!(fate.outcome() == Outcome::NotAccepted, "{fate:?}");
    refused(probe, attempt, &[ObstacleCode::Sealed]).await.map(|()| Passed)
}

pub(super) async fn another_journal_proves_nothing(probe: &Probe<'_>) -> Result<Verdict> {
    let wiped: fn(&mut JournalPosition) = |seen| seen.id = "another".into();
    let restored: fn(&mut JournalPosition) = |seen| seen.sequence += 1 << 32;
    for (change, submit_first) in
        [(wiped, true), (wiped, false), (restored, true), (restored, false)]
    {
        let mut attempt = probe.prepare(&unique_text()).await?;
        change(attempt.journal_seen.get_or_insert_default());
        probe.refused.borrow_mut().push(attempt.text.clone());
        if submit_first {
            let (fate, _) = probe.submit(&attempt).await?;
            ensure!(fate.outcome() == Outcome::Unknown, "Submit: {fate:?}");
        }
        let fate = probe.seal(&attempt).await?;
        ensure!(fate.outcome() == Outcome::Unknown, "Release: {fate:?}");
    }
    Ok(Passed)
}

pub(super) async fn a_seal_after_a_hang_up_tells_the_truth(probe: &Probe<'_>) -> Result<Verdict> {
    for patience in [1, 20].map(Duration::from_millis) {
        let attempt = probe.prepare(&unique_text()).await?;
        let _ = tokio::time::timeout(patience, probe.submit(&attempt)).await;
        let fate = probe.seal(&attempt).await?;
        match fate.outcome() {
            Outcome::Acknowledged => {
                probe.answered(&attempt).await?;
                probe.expect_arrivals(&attempt.text, 1).await?;
            }
            Outcome::NotAccepted => probe.refused.borrow_mut().push(attempt.text),
            _ => bail!("a hang-up alone left the attempt in doubt: {fate:?}"),
        }
    }
    Ok(Passed)
}

/// One more whole exchange gives anything that was wrongly left waiting the time to show.
pub(super) async fn nothing_refused_arrives_later(probe: &Probe<'_>) -> Result<Verdict> {
    let attempt = probe.prepare(&unique_text()).await?;
    let (fate, _) = probe.submit(&attempt).await?;
    ensure!(fate.outcome() == Outcome::Acknowledged, "{fate:?}");
    probe.answered(&attempt).await?;
    for text in probe.refused.take() {
        probe.expect_arrivals(&text, 0).await?;
    }
    Ok(Passed)
}
