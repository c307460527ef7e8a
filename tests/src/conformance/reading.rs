//! Checks of Describe, Observe and Release.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use relay_proto::{
    carrier::{carrier_service_client::CarrierServiceClient, observe_request::Window, *},
    time::span,
};
use relay_service::Token;
use tonic::Code;

use super::{
    Verdict::{self, Passed, Skipped},
    probe::{Probe, messages, unique_text},
};
use crate::{PATIENCE, wait_for};

pub(super) async fn only_health_is_open(probe: &Probe<'_>) -> Result<Verdict> {
    probe.channel(None)?.check_health(PATIENCE).await.map_err(anyhow::Error::msg)?;
    let attempt = probe.prepare(&unique_text()).await?;
    probe.refused.borrow_mut().push(attempt.text.clone());
    for token in [None, Some(Token::generate()?)] {
        let mut client = CarrierServiceClient::new(probe.channel(token.as_ref())?);
        let release = ReleaseRequest { target: probe.target.clone(), ..Default::default() };
        for (call, refusal) in [
            ("Describe", client.describe(DescribeRequest::default()).await.err()),
            ("Observe", client.observe(probe.request(Window::LastTurns(1))).await.err()),
            ("Submit", client.submit(attempt.clone()).await.err()),
            ("Release", client.release(release).await.err()),
        ] {
            let code = refusal.map_or(Code::Ok, |status| status.code());
            ensure!(code == Code::Unauthenticated, "{call} without the token gave {code:?}");
        }
    }
    Ok(Passed)
}

pub(super) async fn a_read_names_the_target_and_changes_nothing(
    probe: &Probe<'_>,
) -> Result<Verdict> {
    for hold in [false, true] {
        let request = ObserveRequest { hold, ..probe.request(Window::After(probe.start.clone())) };
        let (read, _) = probe.observe(request).await?;
        ensure!(read.identity == probe.target, "the identity is {:?}", read.identity);
        ensure!(read.boundary_seen, "the conversation's own end was not found");
        ensure!(messages(&read).count() == 0, "messages follow the conversation's end");
    }
    Ok(Passed)
}

pub(super) async fn a_target_it_lacks_is_an_obstacle(probe: &Probe<'_>) -> Result<Verdict> {
    let foreign = "no-such-kind:1".to_owned();
    for target in [foreign].into_iter().chain(probe.driver.missing_target()) {
        let request = probe.request(Window::LastTurns(1));
        let (read, _) = probe.observe(ObserveRequest { target: target.clone(), ..request }).await?;
        ensure!(read.obstacle.is_some(), "{target} was read without an obstacle");
        ensure!(read.identity.is_empty() && read.turns.is_empty(), "{target} showed something");

        let attempt = SubmitRequest { target, ..probe.prepare(&unique_text()).await? };
        probe.refused.borrow_mut().push(attempt.text.clone());
        let (fate, _) = probe.submit(&attempt).await?;
        ensure!(fate.outcome() == Outcome::NotAccepted, "{}: {fate:?}", attempt.target);
    }
    Ok(Passed)
}

pub(super) async fn an_unknown_boundary_is_not_seen(probe: &Probe<'_>) -> Result<Verdict> {
    let boundary = Boundary { message_id: uuid::Uuid::new_v4().to_string() };
    let (read, _) = probe.observe(probe.request(Window::After(boundary))).await?;
    ensure!(!read.boundary_seen, "a boundary that never existed was reported as seen");
    Ok(Passed)
}

pub(super) async fn a_cursor_waits_for_a_change(probe: &Probe<'_>) -> Result<Verdict> {
    if !probe.route.gets_events {
        return Ok(Skipped("the route gets no events"));
    }
    let attempt = probe.prepare(&unique_text()).await?;
    let window = Window::After(attempt.expected_boundary.clone().unwrap_or_default());
    let wait_on = async |cursor: &str, wait| {
        let request = probe.request(window.clone());
        let request = ObserveRequest { cursor: cursor.into(), wait: Some(span(wait)), ..request };
        probe.observe(request).await.map(|(read, _)| read.cursor)
    };
    // Longer than the call's own deadline, so a wait that is sat out fails.
    let too_long = PATIENCE * 2;
    let mut cursor = wait_on("unknown", too_long).await.context("an unknown cursor")?;

    // Late events of an earlier turn may still cut a wait short, but not for ever.
    let pause = Duration::from_millis(400);
    wait_for("a wait on an idle conversation to last", async || {
        let began = Instant::now();
        cursor = wait_on(&cursor, pause).await?;
        Ok((began.elapsed() >= pause && !cursor.is_empty()).then_some(()))
    })
    .await?;

    let (woken, sent) = tokio::join!(wait_on(&cursor, too_long), probe.submit(&attempt));
    sent?;
    woken.context("a send did not end the wait")?;
    probe.answered(&attempt).await?;
    Ok(Passed)
}

pub(super) async fn the_last_turns_come_whole(probe: &Probe<'_>) -> Result<Verdict> {
    let ids = |read: &Observation| messages(read).map(|m| m.id.clone()).collect::<Vec<_>>();
    let (all, _) = probe.observe(probe.request(Window::After(probe.start.clone()))).await?;
    let (last, _) = probe.observe(probe.request(Window::LastTurns(2))).await?;
    let turns: Vec<_> = last.turns.iter().filter(|turn| !turn.messages.is_empty()).collect();
    ensure!(turns.len() == 2, "{} turns came, not 2", turns.len());
    ensure!(turns.iter().all(|turn| turn.messages[0].role() == Role::User), "a turn is cut");
    ensure!(ids(&all).ends_with(&ids(&last)), "ids or their order differ between two reads");
    let mut distinct = ids(&all);
    distinct.sort();
    distinct.dedup();
    ensure!(distinct.len() == ids(&all).len(), "two messages share an id");
    Ok(Passed)
}

pub(super) async fn a_release_can_be_repeated(probe: &Probe<'_>) -> Result<Verdict> {
    for _ in 0..2 {
        let request = ReleaseRequest { target: probe.target.clone(), ..Default::default() };
        let answer = probe.release(request).await?;
        ensure!(answer.fate.is_none() && answer.journal.is_some(), "{answer:?}");
        let cleanup = answer.cleanup.context("no cleanup was reported")?;
        ensure!(cleanup.released && !cleanup.proof.is_empty(), "{cleanup:?}");
    }
    Ok(Passed)
}
