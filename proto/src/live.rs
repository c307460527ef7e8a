//! A reply as it is being written, as carriers, the coordinator and clients each keep it.

use crate::v1::{LiveChange, LiveKind, LiveUpdate};

/// Whatever comes beyond these is left out of the view.
pub const MOST_BYTES: usize = 1 << 20;
pub const MOST_PARTS: usize = 2_000;

#[derive(Clone, Debug, Default)]
pub struct LiveText {
    parts: Vec<LivePart>,
    bytes: usize,
    /// How often a part has been begun or written anew.
    rewrites: u64,
}

#[derive(Clone, Debug)]
pub struct LivePart {
    pub kind: LiveKind,
    pub text: String,
    /// While this stays the same, the text has only grown.
    rewrite: u64,
}

/// How much of a [`LiveText`] one watcher has. It holds no text, so watchers cost little.
#[derive(Default)]
pub struct Told(Option<Vec<(LiveKind, u64, usize)>>);

impl LiveText {
    pub fn parts(&self) -> &[LivePart] {
        &self.parts
    }

    /// Adds to the part at `index`, which may be the next one.
    pub fn append(&mut self, index: usize, kind: LiveKind, text: &str) {
        if index == self.parts.len() && index < MOST_PARTS {
            self.rewrites += 1;
            self.parts.push(LivePart { kind, text: String::new(), rewrite: self.rewrites });
        }
        let Some(part) = self.parts.get_mut(index) else { return };
        let text = &text[..text.floor_char_boundary(MOST_BYTES - self.bytes)];
        part.kind = kind;
        part.text += text;
        self.bytes += text.len();
    }

    /// Gives that part its whole text.
    pub fn set(&mut self, index: usize, kind: LiveKind, text: &str) {
        let Some(part) = self.parts.get_mut(index) else { return self.append(index, kind, text) };
        let added = text.strip_prefix(&part.text).unwrap_or_else(|| {
            self.bytes -= part.text.len();
            self.rewrites += 1;
            (part.text, part.rewrite) = (String::new(), self.rewrites);
            text
        });
        self.append(index, kind, added);
    }

    pub fn apply(&mut self, update: &LiveUpdate) {
        self.parts.truncate(update.part_count as usize);
        self.bytes = self.parts.iter().map(|part| part.text.len()).sum();
        for change in &update.changes {
            let write = if change.replace { Self::set } else { Self::append };
            write(self, change.index as usize, change.kind(), &change.text);
        }
    }

    /// What a watcher lacks, if anything. It then counts as told.
    pub fn update_for(&self, told: &mut Told) -> Option<LiveUpdate> {
        let now: Vec<_> =
            self.parts.iter().map(|it| (it.kind, it.rewrite, it.text.len())).collect();
        if told.0.as_ref() == Some(&now) {
            return None;
        }
        let before = told.0.replace(now).unwrap_or_default();
        let change = |(index, part): (usize, &LivePart)| {
            let known = before.get(index).filter(|(_, rewrite, _)| *rewrite == part.rewrite);
            let text = part.text[known.map_or(0, |(.., length)| *length)..].to_owned();
            let is_new = !text.is_empty() || known.is_none_or(|(kind, ..)| *kind != part.kind);
            let (index, kind) = (index as u32, part.kind.into());
            is_new.then_some(LiveChange { index, kind, replace: known.is_none(), text })
        };
        let changes = self.parts.iter().enumerate().filter_map(change).collect();
        Some(LiveUpdate { part_count: self.parts.len() as u32, changes })
    }
}

#[cfg(test)]
mod tests {
    use super::{LiveKind::*, *};

    fn shown(text: &LiveText) -> Vec<(LiveKind, &str)> {
        text.parts().iter().map(|part| (part.kind, part.text.as_str())).collect()
    }

    #[test]
    fn a_copy_keeps_up_at_any_pace_and_is_sent_only_what_it_lacks() {
        let steps: [fn(&mut LiveText); 6] = [
            |it| it.append(0, Text, "Let me "),
            |it| it.set(0, Text, "Let me look"),
            |it| it.append(0, Commentary, ""),
            |it| it.set(1, Tool, "ls"),
            |it| it.set(0, Commentary, "I'll look, really"),
            |it| it.apply(&LiveUpdate { part_count: 1, changes: Vec::new() }),
        ];
        for pace in 1..=steps.len() {
            let (mut source, mut copy, mut told) = <(LiveText, LiveText, Told)>::default();
            for (number, chunk) in steps.chunks(pace).enumerate() {
                chunk.iter().for_each(|step| step(&mut source));
                let update = source.update_for(&mut told).unwrap();
                copy.apply(&update);
                assert_eq!(shown(&copy), shown(&source));
                assert!((pace, number) != (1, 1) || update.changes[0].text == "look");
                assert_eq!(source.update_for(&mut told), None);
            }
        }
    }

    #[test]
    fn what_is_beyond_the_limits_or_out_of_place_is_left_out() {
        let mut text = LiveText::default();
        text.append(7, Text, "out of place");
        text.append(0, Text, &format!("a{}", "é".repeat(MOST_BYTES)));
        assert_eq!(text.parts()[0].text.len(), MOST_BYTES - 1);
        (0..2 * MOST_PARTS).for_each(|index| text.set(index, Tool, "ls"));
        assert_eq!(shown(&text), [(Tool, "ls"); MOST_PARTS]);
    }
}
