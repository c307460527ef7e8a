//! What the model, the site and the person at the keyboard can be scripted to do.

use serde::{Deserialize, Serialize};

use super::Notice;

/// One thing that happens. Steps that write apply to the newest turn.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Adds to the answer being written, or begins one.
    Write(String),
    /// Replaces the text of the answer being written.
    Rewrite(String),
    /// Begins a new item of the reply.
    Add(Kind, String),
    /// Changes the signs of progress, whatever the truth is.
    Show(Look),
    /// Ends the turn.
    Finish,
    /// Puts an error and Retry under the reply. Without a `Finish` the stream looks alive for good.
    Error(String),
    Notice(Option<Notice>),
    PauseMs(u64),
    /// Whether open tabs stop hearing of changes.
    Stall(bool),
    /// Someone sends this from another device. The next script answers it.
    Ask(String),
    /// The person rewrites the newest question, which makes a new branch. The next script answers.
    Edit(String),
    /// The person asks for another reply, which makes a new branch. The next script gives it.
    Regenerate,
    /// The person goes back to the other branch.
    SwitchBranch,
    /// The person follows a link to this path, within the page.
    Navigate(String),
    /// The person adds this to the composer.
    Type(String),
    /// The person attaches a file of this name through the browser's dialog.
    Attach(String),
    /// The person attaches one from the site's library.
    Pick(String),
}

impl Step {
    pub fn write(text: impl Into<String>) -> Self {
        Self::Write(text.into())
    }

    /// A whole reply, streamed in a few pieces.
    pub fn reply(text: &str) -> Vec<Self> {
        let characters: Vec<char> = text.chars().collect();
        let pieces = characters.chunks(characters.len().div_ceil(3).max(1));
        let stream =
            pieces.flat_map(|piece| [Self::PauseMs(20), Self::Write(piece.iter().collect())]);
        stream.chain([Self::Finish]).collect()
    }
}

/// What an item of a turn is.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    User,
    Answer,
    /// A preamble or progress note. The shell gives it no id.
    Commentary,
    /// A line such as "Searched 12 websites".
    Activity,
    Image,
    /// Text inside a frame that the page cannot read.
    Report,
    /// Text inside a second editor.
    Canvas,
    /// The page's own word on the reply, such as "Stopped thinking", in the page's language.
    Label,
}

/// The signs of progress that a turn shows.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Look {
    /// Stop and the streaming marks.
    Busy,
    /// Stop and the action bar at once.
    EarlyBar,
    /// Neither Stop nor the action bar.
    Silent,
    /// Every sign of a finished turn.
    Finished,
}

/// A point in a send at which steps can be slipped in.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// Text has entered the empty composer. Send stays disabled until the steps are done.
    Inserted,
    /// The server has logged a message and not yet taken it, so its bubble is still pending.
    Received,
}
