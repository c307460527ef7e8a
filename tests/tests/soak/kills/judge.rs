//! Holds what the callers were told against the host's own record, and against the store.

use std::{collections::BTreeMap, fmt, ops::Range, path::Path, time::SystemTime};

use anyhow::Result;
use relay_sdk::{
    Client,
    v1::{Delivery, Exchange, ExchangeKind, ExchangeState},
};

use super::callers::{found, insist};

/// Begins each text that a caller gives to Relay.
pub const REQUEST: &str = "Request";
/// Begins each wake-up.
const WAKE_UP: &str = "This is Relay";
/// Ends each answer of the model's, and no piece of one.
pub const THE_END: &str = "That is all.";

/// One request, and how its caller was told that it ended.
pub struct Told {
    pub lane: usize,
    pub text: String,
    pub at: SystemTime,
    pub ending: Exchange,
}

/// One conversation, as its host has recorded it.
#[derive(Default)]
pub struct Conversation {
    pub entries: Vec<Entry>,
    /// Further copies of messages, which the host took and does not list.
    pub unlisted: Vec<String>,
}

#[derive(Debug)]
pub enum Entry {
    /// Anyone's input.
    Said {
        text: String,
        files: usize,
    },
    Answered(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The host has a request twice, or in another conversation.
    Duplicate,
    FalseNotSent,
    /// Relay says that the host has a request, and it lacks the text or a file.
    FalseDelivery,
    WrongReply,
    PartialReply,
    /// A result is gone or has changed, or its receipt does not verify.
    Loss,
}

pub struct Fault {
    pub kind: Kind,
    evidence: String,
}

pub fn against_host(told: &[Told], record: &[Conversation]) -> Vec<Fault> {
    // No two requests begin with the same line. A wake-up that was composed twice could differ later.
    let mut copies = BTreeMap::<_, Vec<_>>::new();
    for (lane, conversation) in record.iter().enumerate() {
        let listed = conversation.entries.iter().filter_map(Entry::said);
        for text in listed.chain(conversation.unlisted.iter().map(String::as_str)) {
            if text.starts_with(REQUEST) || text.starts_with(WAKE_UP) {
                copies.entry(first_line(text)).or_default().push(lane);
            }
        }
    }
    let repeated = copies.iter().filter(|(_, lanes)| lanes.len() > 1).map(|(text, lanes)| Fault {
        kind: Kind::Duplicate,
        evidence: format!("{text:?} is in the conversations {lanes:?}"),
    });
    let faults = told.iter().filter_map(|one| {
        let lanes = copies.get(first_line(&one.text)).map_or(&[][..], Vec::as_slice);
        let entries = &record[one.lane].entries;
        let place = entries.iter().position(|it| it.said() == Some(one.text.trim()));
        let from_request = &entries[place.unwrap_or(entries.len())..];
        let kind = fault_of(one, lanes, from_request, told)?;
        let shown = &from_request[..from_request.len().min(8)];
        Some(Fault { kind, evidence: format!("the host has {shown:?} for {:?}", one.ending) })
    });
    repeated.chain(faults).collect()
}

/// `lanes` have a copy of the request, and `from_request` is the record from that copy on.
fn fault_of(one: &Told, lanes: &[usize], from_request: &[Entry], all: &[Told]) -> Option<Kind> {
    let ending = &one.ending;
    if lanes.iter().any(|lane| *lane != one.lane) {
        return Some(Kind::Duplicate);
    }
    if ending.delivery() == Delivery::NotSent && !lanes.is_empty() {
        return Some(Kind::FalseNotSent);
    }
    let is_completed = ending.state() == ExchangeState::Completed;
    let is_whole = matches!(from_request, [Entry::Said { files, .. }, ..] if *files == ending.attachments.len());
    if (is_completed || ending.delivery() == Delivery::Delivered) && !is_whole {
        return Some(Kind::FalseDelivery);
    }
    let (reply, after) =
        (ending.remote_assistant_text.as_ref(), from_request.get(1..).unwrap_or_default());
    if !is_completed || ending.kind() == ExchangeKind::Steer {
        // What a failed exchange keeps must at least have been answered after its request.
        let answers = joined(after.iter().filter_map(Entry::answered));
        return reply.filter(|reply| !answers.contains(*reply)).map(|_| Kind::WrongReply);
    }

    // The reply is all that was answered between the last steer, or else the request, and the next
    // input. Only the steers that the receipt lists may come between.
    let steers = ending.transport_evidence.iter().flat_map(|it| &it.steers);
    let mut rest = after;
    for steer in steers {
        let steer = all.iter().find(|it| it.ending.exchange_id == steer.exchange_id);
        let next = rest.iter().position(|it| it.said().is_some());
        match next.zip(steer) {
            Some((at, steer)) if rest[at].said() == Some(&steer.text) => rest = &rest[at + 1..],
            _ => return Some(Kind::WrongReply),
        }
    }
    let answer = joined(rest.iter().map_while(Entry::answered));
    match reply {
        Some(reply) if *reply == answer && reply.ends_with(THE_END) => None,
        Some(reply) if answer.contains(reply) => Some(Kind::PartialReply),
        _ => Some(Kind::WrongReply),
    }
}

/// A result may be lost only if it came about in a time that a restore has `forgotten`.
pub async fn against_store(
    told: &[Told],
    client: &Client,
    forgotten: &[Range<SystemTime>],
) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for Told { at, ending, .. } in told {
        let ended_at = SystemTime::try_from(ending.finish_time.unwrap_or_default())?;
        if forgotten.iter().any(|time| *at >= time.start && ended_at <= time.end) {
            continue;
        }
        let now = found(insist(async || client.exchange(&ending.exchange_id).await).await)?;
        if !is_kept(ending, now.as_ref()) {
            faults.push(Fault { kind: Kind::Loss, evidence: format!("{ending:?} is now {now:?}") });
        }
    }
    Ok(faults)
}

fn is_kept(ending: &Exchange, now: Option<&Exchange>) -> bool {
    // A wake-up is settled after the end.
    let result = |it: &Exchange| Exchange { wake_up: None, revision: 0, ..it.clone() };
    let receipt = relay_receipt::verify(Path::new(ending.receipt_path()));
    now.map(result) == Some(result(ending))
        && receipt.is_ok_and(|receipt| receipt.receipt_sha256 == ending.receipt_sha256())
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn joined<'a>(answers: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(answers.filter(|text| !text.is_empty())).join("\n\n")
}

impl Entry {
    pub fn said(&self) -> Option<&str> {
        if let Self::Said { text, .. } = self { Some(text.trim()) } else { None }
    }

    fn answered(&self) -> Option<&str> {
        if let Self::Answered(text) = self { Some(text) } else { None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.evidence)
    }
}
