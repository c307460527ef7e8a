//! Whether a conversation ends with a really new instruction.

use relay_kit::sha256;
use relay_sdk::v1::{Activity, Message, ReadConversationResponse, Role, TextForm};
use serde::{Deserialize, Serialize};

use crate::echo::Fingerprint;

/// The same instruction is not run for the third time running.
const MOST_REPEATS: u32 = 2;

/// The mark of the last instruction that was taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consumed {
    pub message_id: String,
    pub sha256: String,
    /// The digest of its words, whatever the space between them.
    wording: String,
    /// How many instructions running have had that wording.
    repeats: u32,
}

impl Consumed {
    pub fn new(instruction: &Message, last: Option<&Self>) -> Self {
        let wording = sha256(instruction.text.split_whitespace().collect::<Vec<_>>().join(" "));
        let repeats = 1 + last.filter(|last| last.wording == wording).map_or(0, |it| it.repeats);
        Self {
            message_id: instruction.id.clone(),
            sha256: sha256(&instruction.text),
            wording,
            repeats,
        }
    }

    pub fn goes_in_circles(&self) -> bool {
        self.repeats > MOST_REPEATS
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Rejection {
    #[strum(to_string = "the conversation does not end with a reply")]
    NoReply,
    #[strum(to_string = "the newest reply is not finished, or not all of it can be read")]
    Unfinished,
    #[strum(to_string = "the newest reply has been taken already")]
    AlreadyConsumed,
    #[strum(to_string = "the conversation does not show the last round, so its reply may be an \
                         older one; return to that branch, or start the loop with --from-newest")]
    Older,
    #[strum(to_string = "the conversation ends with the loop's own handover")]
    OwnPost,
    #[strum(to_string = "the newest reply only repeats the handover")]
    Echo,
}

/// What the loop has done in the conversation so far.
#[derive(Clone, Copy, Default)]
pub struct Past<'a> {
    pub consumed: Option<&'a Consumed>,
    /// The message that a read begins after: the last post, or failing that the last instruction.
    pub after: Option<&'a str>,
    pub handover: Option<&'a Fingerprint>,
}

/// The last message that a person or the model addressed to the other.
pub fn newest(seen: &ReadConversationResponse) -> Option<&Message> {
    seen.messages.iter().rfind(|message| !message.commentary && !message.synthetic)
}

/// The whole answer that `last` ends, under the id of `last`.
fn whole(seen: &ReadConversationResponse, last: &Message) -> Message {
    let parts = seen.messages.iter().filter(|it| it.final_answer && it.turn_id == last.turn_id);
    let parts: Vec<_> = parts.collect();
    let rendered = parts.iter().find(|part| part.form() == TextForm::Rendered);
    Message {
        text: parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n\n"),
        form: rendered.map_or(last.form, |part| part.form),
        provisional: parts.iter().any(|part| part.provisional),
        cut_off: parts.iter().any(|part| part.cut_off),
        ..last.clone()
    }
}

pub fn judge(seen: &ReadConversationResponse, past: Past) -> Result<Message, Rejection> {
    let is_consumed = |id: &str| past.consumed.is_some_and(|it| it.message_id == id);
    if seen.activity() != Activity::Idle || seen.cut_off {
        return Err(Rejection::Unfinished);
    }
    let Some(last) = newest(seen) else {
        return Err(match past.after {
            None => Rejection::NoReply,
            Some(id) if is_consumed(id) => Rejection::AlreadyConsumed,
            Some(_) => Rejection::OwnPost,
        });
    };
    let last = if last.final_answer { whole(seen, last) } else { last.clone() };
    let is_ours = past.handover.is_some_and(|it| it.is_echoed_by(&last.text));
    Err(match last.role() {
        Role::User if is_ours => Rejection::OwnPost,
        Role::User | Role::Unspecified => Rejection::NoReply,
        _ if !last.final_answer || last.provisional || last.cut_off => Rejection::Unfinished,
        _ if last.text.trim().is_empty() => Rejection::NoReply,
        _ if is_consumed(&last.id) => Rejection::AlreadyConsumed,
        _ if is_ours => Rejection::Echo,
        Role::Assistant => return Ok(last),
    })
}

#[cfg(test)]
mod tests {
    use super::{Rejection::*, *};

    fn reply(id: &str, text: &str) -> Message {
        let role = Role::Assistant.into();
        let (id, turn_id) = (id.to_owned(), id.to_owned());
        Message { id, turn_id, role, text: text.into(), final_answer: true, ..Message::default() }
    }

    fn idle(messages: &[Message]) -> ReadConversationResponse {
        let (activity, messages) = (Activity::Idle.into(), messages.to_vec());
        ReadConversationResponse { activity, messages, ..Default::default() }
    }

    #[test]
    fn only_a_new_finished_reply_at_the_end_is_an_instruction() {
        let consumed = Consumed::new(&reply("old", "Go."), None);
        let handover = Some(&Fingerprint::of("Done."));
        let past = Past { consumed: Some(&consumed), after: Some("post"), handover };
        let new = || reply("new", "Go.");
        let user =
            |text| Message { role: Role::User.into(), final_answer: false, ..reply("user", text) };
        for (seen, verdict) in [
            (idle(&[new()]), Ok("new")),
            (idle(&[reply("other", "Wait."), user("No."), new()]), Ok("new")),
            (idle(&[new(), Message { synthetic: true, ..user("Continue.") }]), Ok("new")),
            (idle(&[new(), user("No.")]), Err(NoReply)),
            (idle(&[reply("new", " \n")]), Err(NoReply)),
            (idle(&[]), Err(OwnPost)),
            (idle(&[user("Done.")]), Err(OwnPost)),
            (idle(&[reply("new", "> **done**")]), Err(Echo)),
            (idle(&[reply("old", "Go!")]), Err(AlreadyConsumed)),
            (idle(&[Message { final_answer: false, ..new() }]), Err(Unfinished)),
            (idle(&[Message { provisional: true, ..new() }]), Err(Unfinished)),
            (idle(&[Message { cut_off: true, ..new() }]), Err(Unfinished)),
            (ReadConversationResponse { cut_off: true, ..idle(&[new()]) }, Err(Unfinished)),
            (ReadConversationResponse { activity: 0, ..idle(&[new()]) }, Err(Unfinished)),
        ] {
            assert_eq!(judge(&seen, past).map(|it| it.id), verdict.map(String::from), "{seen:?}");
        }
        assert_eq!(judge(&idle(&[]), Past::default()), Err(NoReply));
        assert_eq!(judge(&idle(&[]), Past { after: Some("old"), ..past }), Err(AlreadyConsumed));
    }

    #[test]
    fn an_instruction_is_every_part_of_its_answer() {
        let part = |id, text| Message { turn_id: "turn".into(), ..reply(id, text) };
        let aside = Message { commentary: true, final_answer: false, ..part("b", "Hm.") };
        let mut seen = idle(&[reply("old", "Old."), part("a", "Plan."), aside, part("c", "Go.")]);
        let instruction = judge(&seen, Past::default()).unwrap();
        assert_eq!((&*instruction.id, &*instruction.text), ("c", "Plan.\n\nGo."));
        seen.messages[1].cut_off = true;
        assert_eq!(judge(&seen, Past::default()), Err(Unfinished));
    }

    #[test]
    fn only_the_third_time_running_is_a_circle() {
        let mut last = None;
        let circles = ["a + b", "a + b", "a - b", "a + b", "a  + b\n", "a + b"].map(|text| {
            let consumed = Consumed::new(&reply("id", text), last.as_ref());
            last.insert(consumed).goes_in_circles()
        });
        assert_eq!(circles, [false, false, false, false, false, true]);
    }
}
