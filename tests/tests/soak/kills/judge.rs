//! Holds what the callers were told against the host's own log.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::Result;
use relay_sdk::{
    Client,
    v1::{Delivery, ExchangeState},
};

use super::callers::Asked;

/// One message that a host took, and what it answered, if it did.
pub struct Received {
    pub lane: usize,
    pub text: String,
    pub answer: Option<String>,
}

#[derive(Default)]
pub struct Tally {
    pub exchanges: usize,
    pub completed: usize,
    /// Those that stayed uncertain until their callers gave them up.
    uncertain: usize,
    /// By reason.
    failed: BTreeMap<String, usize>,
    duplicates: usize,
    wrong_replies: usize,
    losses: usize,
    pub faults: Vec<String>,
}

pub async fn judge(client: &Client, asked: Vec<Asked>, log: Vec<Received>) -> Result<Tally> {
    let mut by_text = BTreeMap::<_, Vec<_>>::new();
    for received in &log {
        by_text.entry(&received.text).or_default().push(received);
    }
    let mut tally = Tally { exchanges: asked.len(), ..Tally::default() };
    for Asked { lane, text, ending } in asked {
        let copies = by_text.remove(&text).unwrap_or_default();
        match ending.state() {
            ExchangeState::Completed => tally.completed += 1,
            ExchangeState::Cancelled => tally.uncertain += 1,
            _ => *tally.failed.entry(ending.reason.clone()).or_default() += 1,
        }
        let allowed = usize::from(ending.delivery() != Delivery::NotSent);
        let duplicate = copies.len() > allowed || copies.iter().any(|copy| copy.lane != lane);
        let answer = copies.first().and_then(|copy| copy.answer.as_ref());
        let reply = ending.remote_assistant_text.as_ref();
        let wrong = match ending.state() {
            ExchangeState::Completed => reply.is_none() || reply != answer,
            _ => reply.is_some() && reply != answer,
        };
        let receipt = relay_receipt::verify(Path::new(ending.receipt_path()));
        let lost = client.exchange(&ending.exchange_id).await? != ending
            || !receipt.is_ok_and(|receipt| receipt.receipt_sha256 == ending.receipt_sha256());

        tally.duplicates += usize::from(duplicate);
        tally.wrong_replies += usize::from(wrong);
        tally.losses += usize::from(lost);
        if duplicate || wrong || lost {
            let host = format!("the host has {} copies and answered {answer:?}", copies.len());
            tally.faults.push(format!("{host}: {ending:?}"));
        }
    }
    Ok(tally)
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { exchanges, uncertain, failed, duplicates, wrong_replies, losses, .. } = self;
        let share = 100.0 * *uncertain as f64 / *exchanges as f64;
        write!(
            f,
            "{exchanges} exchanges, {duplicates} duplicates, {wrong_replies} wrong replies, \
             {losses} losses, {uncertain} uncertain ({share:.1}%), failed {failed:?}"
        )
    }
}
