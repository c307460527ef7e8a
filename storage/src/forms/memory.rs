//! A lane's memory. Format 1 kept four lists in place of the ledger, and they become its entries.
//!
//! The attempts of format 1 have the order 0. Its steers and rivals get the order 1, since they
//! came after the last request that was seen.

use relay_rules::{
    Boundary, ByText, Fingerprint, Gap, Key, LedgerEntry, Memory, Purpose, Seen, Time,
};
use serde::{Deserialize, Serialize};

use super::Stored;

#[derive(Serialize, Deserialize)]
pub struct Form {
    quiet_until: Time,
    #[serde(default)]
    ledger: <Vec<LedgerEntry> as Stored>::Form,
    reply_millis: Vec<u64>,
    gap: <Option<Gap> as Stored>::Form,

    /// Format 1: the ids of the last messages that the lane sent, and of those that it adopted.
    #[serde(default, skip_serializing)]
    sent: Vec<String>,
    #[serde(default, skip_serializing)]
    found: Vec<String>,
    /// Format 1: the attempts that were given up unseen, and the steers of the newest turn.
    #[serde(default, skip_serializing)]
    rivals: Vec<Rival>,
    #[serde(default, skip_serializing)]
    steers: Vec<Steer>,
}

#[derive(Deserialize)]
struct Rival {
    request: <Fingerprint as Stored>::Form,
    boundary: <Boundary as Stored>::Form,
}

#[derive(Deserialize)]
struct Steer {
    key: <Key as Stored>::Form,
    attempt_id: String,
    request: <Fingerprint as Stored>::Form,
    stores_id: bool,
    boundary: <Boundary as Stored>::Form,
    message_id: Option<String>,
}

impl Stored for Memory {
    type Form = Form;

    fn to_form(&self) -> Form {
        let (ledger, gap) = (self.past.to_form(), self.gap.to_form());
        let (quiet_until, reply_millis) = (self.quiet_until, self.reply_millis.clone());
        let (sent, found, rivals, steers) = Default::default();
        Form { quiet_until, ledger, reply_millis, gap, sent, found, rivals, steers }
    }

    fn from_form(form: Form) -> Self {
        let steers = form.steers;
        let is_steer = |id: &String| steers.iter().any(|it| it.message_id.as_ref() == Some(id));
        let seen = |purpose, id| LedgerEntry { seen: seen(Some(id)), ..entry(purpose) };
        let mut past = Vec::<LedgerEntry>::from_form(form.ledger);
        past.extend(
            form.sent.into_iter().filter(|id| !is_steer(id)).map(|id| seen(Purpose::Message, id)),
        );
        past.extend(
            form.found.into_iter().filter(|id| !is_steer(id)).map(|id| seen(Purpose::Adopted, id)),
        );
        past.extend(steers.into_iter().map(Steer::into_entry));
        for Rival { request, boundary } in form.rivals {
            let (request, boundary) = Stored::from_form((request, Some(boundary)));
            past.push(LedgerEntry { order: 1, request, boundary, ..entry(Purpose::Message) });
        }
        let (quiet_until, reply_millis) = (form.quiet_until, form.reply_millis);
        Self { quiet_until, past, reply_millis, gap: Stored::from_form(form.gap) }
    }
}

impl Steer {
    fn into_entry(self) -> LedgerEntry {
        let Self { key, attempt_id, request, stores_id, boundary, message_id } = self;
        let (key, request) = (Key::from_form(key), Fingerprint::from_form(request));
        let (boundary, seen) = (Some(Boundary::from_form(boundary)), seen(message_id));
        let rest = entry(Purpose::Steer(String::new()));
        LedgerEntry { order: 1, key, attempt_id, request, stores_id, boundary, seen, ..rest }
    }
}

fn seen(message_id: Option<String>) -> Option<Seen> {
    message_id.map(|message_id| Seen { message_id, by_id: false })
}

/// An entry with nothing else known of it.
fn entry(purpose: Purpose) -> LedgerEntry {
    LedgerEntry {
        order: 0,
        key: Key { caller: String::new(), id: String::new() },
        attempt_id: String::new(),
        purpose,
        request: Fingerprint::of(""),
        boundary: None,
        stores_id: false,
        host_trims: true,
        by_text: ByText::Next,
        unanswered: false,
        seen: None,
    }
}
