//! When to use a message's Copy button, and whether to believe what it gave.

use std::collections::HashMap;

use tokio::time::Instant;

use super::{Transcript, Window};
use crate::chatgpt::page::{Kind, Message};

impl Transcript {
    /// A message whose rendering is not good enough to bind by: a finished reply, or a user's
    /// message that is folded or drawn as Markdown. Merely reading the conversation clicks nothing.
    pub fn next_to_copy(&self, window: &Window) -> Option<String> {
        let Window::After(_) = window else { return None };
        let (turns, skip) = self.select(window)?;
        turns.iter().enumerate().filter(|(_, turn)| turn.mounted).find_map(|(n, turn)| {
            let reply = turn.answer().filter(|_| turn.is_over() && !turn.shown.failed);
            let wanted = |message: &&Message| match message.kind {
                Kind::User => message.folded || !message.plain,
                _ => reply.is_some_and(|reply| reply.id == message.id),
            };
            let messages = turn.shown.messages.iter().skip(if n == 0 { skip } else { 0 });
            let mut untried = messages.filter(|message| !turn.copies.contains_key(&message.id));
            Some(untried.find(|message| !message.provisional && wanted(message))?.id.clone())
        })
    }

    pub fn take_copy(&mut self, id: &str, copy: Option<String>, now: Instant) {
        let Some(turn) = self.turns.iter_mut().find(|turn| turn.holds(id)) else { return };
        let messages = &turn.shown.messages;
        let Some(message) = messages.iter().find(|message| message.id == id) else { return };
        let rendered = message.legible.as_ref().unwrap_or(&message.text);
        let mut copy = copy.filter(|copy| is_source_of(copy, rendered));
        if message.kind == Kind::Answer {
            // The rendering at least marks the place of a block that the copy leaves out.
            copy.take_if(|copy| message.legible.is_some() && share(copy, rendered) >= 1.0);
            let is_ahead = |copy: &str| outruns(copy, rendered);
            let others = messages.iter().filter(|m| m.kind != Kind::User && m.id != id);
            let mut others = others.filter(|other| !other.text.is_empty());
            // A button that copies the whole turn does not give this message.
            copy.take_if(|copy| is_ahead(copy) && others.any(|m| is_source_of(copy, &m.text)));

            let may_be_stale = self.page.hidden && copy.as_deref().is_none_or(is_ahead);
            if may_be_stale && turn.unconfirmed.as_ref() != Some(&copy) {
                turn.unconfirmed = Some(copy);
                turn.reopen(now);
                return turn.settle(true, false, &self.page, now);
            }
        }
        turn.copies.insert(id.to_owned(), copy);
    }
}

/// Guards against another button's text. The rendering adds words of its own, such as a code
/// block's language and a citation's address, so only most of them need be there.
fn is_source_of(copy: &str, rendered: &str) -> bool {
    let start = rendered.trim_end_matches('…').trim();
    !copy.trim().is_empty() && (copy.trim().starts_with(start) || share(rendered, copy) >= 0.6)
}

fn outruns(copy: &str, rendered: &str) -> bool {
    share(copy, rendered) < 0.9
}

/// How many of the words in `part` are also in `whole`, from 0 to 1.
fn share(part: &str, whole: &str) -> f64 {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
    }
    let mut left = HashMap::<_, usize>::new();
    for word in words(whole) {
        *left.entry(word).or_default() += 1;
    }
    let (mut found, mut all) = (0_u32, 0_u32);
    for word in words(part) {
        all += 1;
        if let Some(count @ 1..) = left.get_mut(word) {
            *count -= 1;
            found += 1;
        }
    }
    if all == 0 { f64::from(left.is_empty()) } else { f64::from(found) / f64::from(all) }
}
