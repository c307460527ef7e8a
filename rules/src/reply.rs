//! Reading the request's turn: whose messages it holds, and what its answer is.

use serde::{Deserialize, Serialize};

use crate::{
    Boundary, Fingerprint, Item, ItemClass, Key, Message, Role, SteerRecord, TextForm, Turn,
    TurnEnd,
};

/// A steer of ours that may be in the conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SteerClaim {
    pub key: Key,
    pub attempt_id: String,
    pub request: Fingerprint,
    pub stores_id: bool,
    pub boundary: Boundary,
    pub message_id: Option<String>,
}

/// The request's turn, followed through any restart that our own steers caused.
pub(crate) struct Reading<'a> {
    /// The turn in which the reply stands, or will.
    pub turn: &'a Turn,
    pub is_last_turn: bool,
    /// The messages that make up the reply, in order.
    pub parts: Vec<&'a Message>,
    pub interleaved: bool,
    pub steers: Vec<SteerRecord>,
    /// Whatever else these turns hold.
    pub items: Vec<&'a Item>,
}

impl Reading<'_> {
    /// An item that could be answer text or someone's input.
    pub fn unknown_item(&self) -> Option<&Item> {
        self.items.iter().copied().find(|item| item.class == ItemClass::Unknown)
    }
}

/// A reply's whole text, with the ids of the messages that it was joined from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Joined {
    pub message_ids: Vec<String>,
    pub text: String,
    pub form: TextForm,
}

impl Joined {
    pub fn of(parts: &[&Message]) -> Self {
        let texts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
        let rendered = parts.iter().map(|part| part.form).find(|form| *form != TextForm::Source);
        Self {
            message_ids: parts.iter().map(|part| part.id.clone()).collect(),
            text: texts.join("\n\n"),
            form: rendered.unwrap_or(TextForm::Source),
        }
    }
}

/// Tells our steers from strangers' messages. Each claim accounts for one message.
struct Claims<'a> {
    known: &'a [SteerRecord],
    open: Vec<&'a SteerClaim>,
    shows_ids: bool,
    /// The ids of the messages from the request's turn on.
    order: Vec<&'a str>,
    found: Vec<SteerRecord>,
}

impl Claims<'_> {
    fn take(&mut self, message: &Message) -> bool {
        if self.known.iter().any(|steer| steer.message_id == message.id) {
            return true;
        }
        let by_id = |claim: &SteerClaim| claim.stores_id && self.shows_ids;
        let named = self.open.iter().position(|claim| match &claim.message_id {
            Some(id) => *id == message.id,
            None => by_id(claim) && message.client_id.as_ref() == Some(&claim.attempt_id),
        });
        let place = |id: &str| self.order.iter().position(|it| *it == id);
        let fits = |claim: &&SteerClaim| {
            claim.message_id.is_none()
                && !by_id(claim)
                && place(claim.boundary.id()) < place(&message.id)
                && claim.request.fits(message, true)
        };
        // Of two steers with one text, the earlier is the one that was lost.
        let Some(index) = named.or_else(|| self.open.iter().rposition(fits)) else { return false };
        let SteerClaim { key, request, .. } = self.open.remove(index);
        if !message.provisional {
            let message_id = message.id.clone();
            self.found.push(SteerRecord { key: key.clone(), message_id, request: request.exact });
        }
        true
    }
}

/// `first` holds the request at `index`, and `later` are the turns after it.
pub(crate) fn read<'a>(
    (first, index): (&'a Turn, usize),
    mut later: &'a [Turn],
    known: &[SteerRecord],
    claims: &[SteerClaim],
    shows_ids: bool,
) -> Reading<'a> {
    let open = claims.iter().filter(|claim| known.iter().all(|steer| steer.key != claim.key));
    let messages = [first].into_iter().chain(later).flat_map(|turn| &turn.messages);
    let order = messages.map(|message| message.id.as_str()).collect();
    let mut claims = Claims { known, open: open.collect(), shows_ids, order, found: Vec::new() };

    // The boundary was taken in an idle conversation, so a turn that holds it is not ours.
    let mut interleaved =
        first.holds_boundary || first.messages.iter().take(index).any(Message::is_request);
    let (mut turn, mut start, mut items) = (first, index + 1, Vec::new());
    loop {
        let rest = turn.messages.get(start..).unwrap_or_default();
        for message in rest.iter().filter(|message| message.is_request()) {
            interleaved |= !claims.take(message);
        }
        items.extend(&turn.other_items);
        interleaved |= turn.other_items.iter().any(|item| item.class == ItemClass::Input);
        interleaved |= answers_unseen_input(rest);
        let parts = parts(rest);
        let answered = turn.ended() == Some(TurnEnd::Completed) && !parts.is_empty();

        // Some hosts show a steer as the opening of a new turn, which then carries ours on.
        match later.split_first() {
            Some((next, beyond))
                if !turn.is_provably_over()
                    && next.messages.first().is_some_and(|opening| {
                        opening.is_request()
                            && (opening.generation.is_some() || !answered)
                            && claims.take(opening)
                    }) =>
            {
                (turn, start, later) = (next, 1, beyond);
            }
            _ => {
                let (is_last_turn, steers) = (later.is_empty(), claims.found);
                return Reading { turn, is_last_turn, parts, interleaved, steers, items };
            }
        }
    }
}

impl Turn {
    /// Where the parts of its reply stand among its messages. None are given if one may be missing.
    pub fn answer_places(&self) -> Vec<usize> {
        if self.other_items.iter().any(|item| item.class == ItemClass::Unknown) {
            return Vec::new();
        }
        parts(&self.messages)
            .into_iter()
            .filter_map(|it| self.messages.element_offset(it))
            .collect()
    }
}

/// The answer text that follows the last thing said to the model.
fn parts(messages: &[Message]) -> Vec<&Message> {
    let stretches = messages.rsplit(Message::is_request);
    let mut answers = stretches.map(|it| it.iter().filter(|it| it.is_part()).collect::<Vec<_>>());
    let last = answers.next().unwrap_or_default();
    if !last.is_empty() {
        return last;
    }
    // A page goes on writing into the message that stands above a steer. An answer that the host
    // marked as finished cannot have taken in what was said after it.
    let above = answers.find(|parts| !parts.is_empty()).unwrap_or_default();
    if above.iter().any(|part| part.concludes) { Vec::new() } else { above }
}

/// Whether the model answered again after its last word, with no message to prompt it.
fn answers_unseen_input(messages: &[Message]) -> bool {
    messages
        .split(|message| message.role == Role::User)
        .any(|stretch| stretch.iter().skip_while(|it| !it.concludes).skip(1).any(Message::is_part))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Generation, Witness};

    /// Its text is also its id.
    fn user(text: &str) -> Message {
        Message { id: text.into(), text: text.into(), ..Message::default() }
    }

    fn assistant(text: &str) -> Message {
        Message { role: Role::Assistant, ..user(text) }
    }

    fn turn(messages: impl IntoIterator<Item = Message>) -> Turn {
        Turn { messages: messages.into_iter().collect(), ..Turn::default() }
    }

    fn claim() -> SteerClaim {
        SteerClaim {
            key: Key { caller: "ann".into(), id: "x".into() },
            attempt_id: "attempt".into(),
            request: Fingerprint::of("steer"),
            stores_id: false,
            boundary: Boundary::After("request".into()),
            message_id: None,
        }
    }

    #[test]
    fn a_steer_is_told_from_a_stranger_by_the_best_evidence_at_hand() {
        let labelled = SteerClaim { stores_id: true, ..claim() };
        let seen_as = |id: &str| SteerClaim { message_id: Some(id.into()), ..claim() };
        let made_after = |id: &str| SteerClaim { boundary: Boundary::After(id.into()), ..claim() };
        let with_id = |id: &str| Message { client_id: Some(id.into()), ..user("steer") };
        let table = [
            (claim(), true, user("steer"), true),
            (claim(), true, user("other"), false),
            (made_after("older"), true, user("steer"), true),
            (made_after("steer"), true, user("steer"), false),
            (labelled.clone(), false, user("steer"), true),
            (labelled.clone(), true, with_id("attempt"), true),
            (labelled, true, with_id("other"), false),
            (seen_as("steer"), false, user("steer"), true),
            (seen_as("other"), false, user("steer"), false),
        ];
        for (row, (claim, shows_ids, message, ours)) in table.into_iter().enumerate() {
            let turn = turn([user("request"), message]);
            let reading = read((&turn, 0), &[], &[], &[claim], shows_ids);
            assert_eq!((reading.interleaved, reading.steers.len()), (!ours, ours.into()), "{row}");
        }
    }

    #[test]
    fn a_lost_steer_does_not_claim_the_message_of_a_later_one() {
        let turn = turn([user("request"), user("steer")]);
        for message_id in [None, Some("steer".to_owned())] {
            let key = Key { caller: "bob".into(), id: "later".into() };
            let claims = [claim(), SteerClaim { key: key.clone(), message_id, ..claim() }];
            assert_eq!(read((&turn, 0), &[], &[], &claims, false).steers[0].key, key);
        }
    }

    #[test]
    fn a_steer_is_listed_once_it_has_settled_and_accounts_for_one_message() {
        let mut turn = turn([user("request"), Message { provisional: true, ..user("steer") }]);
        let judge = |turn: &Turn, known: &[SteerRecord]| {
            let reading = read((turn, 0), &[], known, &[claim()], false);
            (reading.interleaved, reading.steers)
        };
        assert_eq!(judge(&turn, &[]), (false, vec![]));
        turn.messages[1].provisional = false;
        let (_, known) = judge(&turn, &[]);
        assert_eq!(judge(&turn, &known), (false, vec![]));
        turn.messages.push(Message { id: "twin".into(), ..user("steer") });
        assert_eq!(judge(&turn, &known), (true, vec![]));
    }

    #[test]
    fn the_next_turn_carries_ours_on_only_if_our_steer_cut_ours_short() {
        let restart = Message { generation: Some(Generation::Restarted), ..user("steer") };
        let table = [
            (None, Some("draft"), user("steer"), true),
            (Some(Witness::Page), None, user("steer"), true),
            (Some(Witness::Page), Some("answer"), restart.clone(), true),
            (Some(Witness::Page), Some("answer"), user("steer"), false),
            (Some(Witness::Host), None, restart, false),
            (None, None, user("other"), false),
            (None, None, assistant("steer"), false),
        ];
        for (row, (witness, answer, opening, carries_on)) in table.into_iter().enumerate() {
            let first = turn([user("request")].into_iter().chain(answer.map(assistant)));
            let first = Turn { witness, end: witness.map(|_| TurnEnd::Completed), ..first };
            let later = [turn([opening, assistant("later")])];
            let reading = read((&first, 0), &later, &[], &[claim()], false);
            let expected = if carries_on { Some("later") } else { answer };
            assert_eq!(reading.parts.last().map(|it| it.text.as_str()), expected, "{row}");
            assert_eq!(reading.is_last_turn, carries_on, "{row}");
        }
    }
}
