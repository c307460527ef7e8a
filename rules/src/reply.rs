//! Reading the request's turn: whose messages it holds, and what its answer is.

use crate::{
    Cause, Item, ItemClass, LedgerEntry, Message, Reason, Role, SteerRecord, TextForm, Turn,
    TurnEnd,
};

/// The request's turn, followed through any restart that our own steers caused.
pub(crate) struct Reading<'a> {
    /// The turn in which the reply stands, or will.
    pub turn: &'a Turn,
    pub is_last_turn: bool,
    /// The messages that make up the reply, in order.
    pub parts: Vec<&'a Message>,
    interleaved: bool,
    /// Our steers in these turns that were not known before.
    pub steers: Vec<SteerRecord>,
    /// Likewise, those that a seal may yet show never to have been sent.
    pub unsealed_steers: Vec<SteerRecord>,
    /// Whatever else these turns hold.
    pub items: Vec<&'a Item>,
}

impl Reading<'_> {
    /// Why the turn's answer, if it has one, cannot be called the whole reply to our request alone.
    pub fn flaw(&self) -> Option<Cause> {
        if self.interleaved {
            return Some(Reason::Interleaved.into());
        }
        let kind = &self.items.iter().find(|item| item.class == ItemClass::Unknown)?.kind;
        Some(Reason::UnrecognisedItem.because(format!(
            "the turn holds something that could be answer text or someone's input: {kind}"
        )))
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

/// `first` holds the request at `index`, and `later` are the turns after it. A message is a steer
/// of ours if it is among the `known` ones, or if `steer_of` names its attempt.
pub(crate) fn read<'a>(
    (first, index): (&'a Turn, usize),
    mut later: &'a [Turn],
    known: &[SteerRecord],
    steer_of: impl Fn(&Message) -> Option<&'a LedgerEntry>,
) -> Reading<'a> {
    let (mut steers, mut unsealed_steers) = (Vec::new(), Vec::new());
    let mut is_our_steer = |message: &Message| {
        if known.iter().any(|steer| steer.message_id == message.id) {
            return true;
        }
        let is_new = |entry: &&LedgerEntry| known.iter().all(|steer| steer.key != entry.key);
        let Some(entry) = steer_of(message).filter(is_new) else { return false };
        if !message.provisional {
            let (key, message_id) = (entry.key.clone(), message.id.clone());
            let list = if entry.unanswered { &mut unsealed_steers } else { &mut steers };
            list.push(SteerRecord { key, message_id, request: entry.request.exact });
        }
        true
    };

    // The boundary was taken in an idle conversation, so a turn that holds it is not ours.
    let mut interleaved =
        first.holds_boundary || first.messages.iter().take(index).any(Message::is_request);
    let (mut turn, mut start, mut items) = (first, index + 1, Vec::new());
    loop {
        let rest = turn.messages.get(start..).unwrap_or_default();
        for message in rest.iter().filter(|message| message.is_request()) {
            interleaved |= !is_our_steer(message);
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
                            && is_our_steer(opening)
                    }) =>
            {
                (turn, start, later) = (next, 1, beyond);
            }
            _ => {
                let is_last_turn = later.is_empty();
                return Reading {
                    turn,
                    is_last_turn,
                    parts,
                    interleaved,
                    steers,
                    unsealed_steers,
                    items,
                };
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
    use crate::{Digest, Generation, Key, Witness};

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

    #[test]
    fn the_parts_of_a_reply_are_the_last_answers_that_can_have_heard_everything() {
        let last_word = Message { concludes: true, ..assistant("a") };
        let [cut_off, unsettled] = [(true, false), (false, true)]
            .map(|(cut_off, provisional)| Message { cut_off, provisional, ..assistant("") });
        for (messages, places) in [
            (vec![assistant("a"), user("steer"), assistant("b"), assistant("c")], &[2, 3][..]),
            (vec![assistant(" "), assistant("a"), user("steer"), user("steer")], &[1]),
            (vec![last_word, user("steer")], &[]),
            (vec![cut_off, unsettled], &[0, 1]),
        ] {
            assert_eq!(turn(messages).answer_places(), places);
        }
        for (class, places) in [(ItemClass::Harmless, &[0][..]), (ItemClass::Unknown, &[])] {
            let other_items = vec![Item { kind: "new".into(), class }];
            assert_eq!(Turn { other_items, ..turn([assistant("a")]) }.answer_places(), places);
        }
    }

    #[test]
    fn a_reply_is_the_source_only_if_every_part_is() {
        let (source, form) = (assistant("a"), TextForm::RenderedPlain);
        let rendered = Message { form, ..assistant("b") };
        assert_eq!(Joined::of(&[&source, &source]).form, TextForm::Source);
        assert_eq!(Joined::of(&[&source, &rendered]).form, form);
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
            let key = Key { caller: "ann".into(), id: "x".into() };
            let steer =
                SteerRecord { key, message_id: "steer".into(), request: Digest::of("steer") };
            let reading = read((&first, 0), &later, &[steer], |_| None);
            let expected = if carries_on { Some("later") } else { answer };
            assert_eq!(reading.parts.last().map(|it| it.text.as_str()), expected, "{row}");
            assert_eq!(reading.is_last_turn, carries_on, "{row}");
        }
    }
}
