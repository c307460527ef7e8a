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
        let mut past = Vec::<LedgerEntry>::from_form(form.ledger);
        for (purpose, ids) in [(Purpose::Message, form.sent), (Purpose::Adopted, form.found)] {
            let seen = |id| LedgerEntry { seen: seen(Some(id)), ..entry(purpose.clone()) };
            past.extend(ids.into_iter().filter(|id| !is_steer(id)).map(seen));
        }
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
        text_reader: None,
        unanswered: false,
        seen: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forms::{decode, encode};

    /// The lane `test:remembered` of `tests/fixtures/postgres/0.1.0.zip`, with line breaks added.
    const RELEASED: &str = r#"{"quiet_until":1798731659200,
        "rivals":[{"request":{
        "exact":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9",
        "trimmed":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9",
        "unspaced":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9",
        "unmarked":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9"},
        "boundary":{"after":"message-8"}}],
        "steers":[
        {"key":{"caller":"local","id":"steer:seen"},
        "attempt_id":"b9efca60891442433c48adecd70c08ac","request":{
        "exact":"7208794c984ea1c75d13877c7427336fe98722c41a056eeee4f37360ec367123",
        "trimmed":"7208794c984ea1c75d13877c7427336fe98722c41a056eeee4f37360ec367123",
        "unspaced":"7208794c984ea1c75d13877c7427336fe98722c41a056eeee4f37360ec367123",
        "unmarked":"7208794c984ea1c75d13877c7427336fe98722c41a056eeee4f37360ec367123"},
        "stores_id":true,"boundary":{"after":"message-7"},"message_id":"message-8"},
        {"key":{"caller":"local","id":"steer:lost"},
        "attempt_id":"453bb5358b4f4629053e283f90d2bf09","request":{
        "exact":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9",
        "trimmed":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9",
        "unspaced":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9",
        "unmarked":"76f75e6129fe30135bd44d80ab7cc46fdba81907758dc808f3e2517beef2b1e9"},
        "stores_id":true,"boundary":{"after":"message-8"},"message_id":null}],
        "reply_millis":[14],"sent":["message-1","message-8"],"found":["message-4"]}"#;

    #[test]
    fn the_four_lists_of_format_1_become_the_ledger() {
        let seen = |id: &str| Some(Seen { message_id: id.into(), by_id: false });
        let after = |id: &str| Some(Boundary::After(id.into()));
        let request = |text| Fingerprint { displayed: None, ..Fingerprint::of(text) };
        let blank = || LedgerEntry {
            order: 0,
            key: Key { caller: String::new(), id: String::new() },
            attempt_id: String::new(),
            purpose: Purpose::Message,
            request: Fingerprint::of(""),
            boundary: None,
            stores_id: false,
            host_trims: true,
            by_text: ByText::Next,
            text_reader: None,
            unanswered: false,
            seen: None,
        };
        let steer = |text, attempt_id: &str, boundary| LedgerEntry {
            order: 1,
            key: Key { caller: "local".into(), id: format!("steer:{text}") },
            attempt_id: attempt_id.into(),
            purpose: Purpose::Steer(String::new()),
            request: request(text),
            boundary: after(boundary),
            stores_id: true,
            ..blank()
        };
        let past = vec![
            LedgerEntry { seen: seen("message-1"), ..blank() },
            LedgerEntry { purpose: Purpose::Adopted, seen: seen("message-4"), ..blank() },
            // It is in `sent` too, and gets no second entry for that.
            LedgerEntry {
                seen: seen("message-8"),
                ..steer("seen", "b9efca60891442433c48adecd70c08ac", "message-7")
            },
            // The steer that was given up is also a rival, and that does get its own.
            steer("lost", "453bb5358b4f4629053e283f90d2bf09", "message-8"),
            LedgerEntry {
                order: 1,
                request: request("lost"),
                boundary: after("message-8"),
                ..blank()
            },
        ];
        let quiet_until = Time(1_798_731_659_200);
        let expected = Memory { quiet_until, past, reply_millis: vec![14], gap: None };

        let memory: Memory = decode(RELEASED.as_bytes()).unwrap();
        assert_eq!(memory, expected);
        assert_eq!(decode::<Memory>(&encode(&memory).unwrap()).unwrap(), expected);
    }
}
