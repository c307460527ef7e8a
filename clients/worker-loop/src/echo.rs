//! Whether a text only repeats a handover.

use relay_kit::sha256;
use serde::{Deserialize, Serialize};

/// How many letters may stand before an echo, as in "You said:".
const LABEL_LETTERS: usize = 12;

/// Enough of a handover to know its echo by. It holds none of the text, so it outlasts a prune.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    letters: usize,
    /// Of the letters in lower case, or of the trimmed text if it has none.
    sha256: String,
}

impl Fingerprint {
    pub fn of(handover: &str) -> Self {
        let letters = letters(handover);
        let sha256 = sha256(if letters.is_empty() { handover.trim() } else { &letters });
        Self { letters: letters.chars().count(), sha256 }
    }

    /// Whether `reply` is the handover and no more, however it was quoted, fenced or displayed.
    pub fn is_echoed_by(&self, reply: &str) -> bool {
        if self.letters == 0 {
            return sha256(reply.trim()) == self.sha256;
        }
        let said = letters(reply);
        // "Not done" is no echo of "Done".
        let longest_label = LABEL_LETTERS.min(self.letters / 2);
        said.chars().count().checked_sub(self.letters).is_some_and(|label| {
            label <= longest_label
                && sha256(said.chars().skip(label).collect::<String>()) == self.sha256
        })
    }
}

fn letters(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_adds_something_is_no_echo() {
        let handover = "I wrote `a.txt`.\nAll 3 tests pass.";
        for (reply, handover, is_echo) in [
            ("You said: I wrote a.txt. All 3 tests pass.", handover, true),
            ("```text\nI wrote `a.txt`.\nAll 3 tests pass.\n```", handover, true),
            ("> I wrote a.txt. All 3 tests pass.\n\nPush.", handover, false),
            ("Not done.", "Done.", false),
            ("完了", "完了。", true),
            ("👍", "👍\n", true),
            ("?", "👍", false),
            ("Go.", "", false),
        ] {
            assert_eq!(Fingerprint::of(handover).is_echoed_by(reply), is_echo, "{reply}");
        }
    }
}
