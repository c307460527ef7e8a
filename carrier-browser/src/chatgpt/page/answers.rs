//! What the page script answers.

use relay_proto::carrier::{self, Obstacle, ObstacleCode};
use serde::{Deserialize, Serialize};

/// The page at one moment.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Snapshot {
    pub location: Location,
    pub loading: bool,
    pub notice: Option<Notice>,
    /// What a consent card asks. Empty if there is none.
    pub prompt: String,
    /// Those asked for, of those mounted. Empty if no known layout is rendered.
    pub exchanges: Vec<Exchange>,
    /// There is certainly nothing before the first of them.
    pub shows_start: bool,
    /// There are signs of unmounted turns after the last.
    pub hides_end: bool,
    pub mode: Option<Mode>,
    pub mode_evidence: String,
    pub stop: bool,
    /// The composer holds something, so Send may be standing in Stop's place.
    pub draft: bool,
    pub hidden: bool,
    /// The browser runs none of the page's tasks, so what it shows is stale.
    pub frozen: bool,
    /// Animation frames run, so the page is free to draw what it knows.
    pub painting: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Location {
    #[default]
    Here,
    Elsewhere,
    /// The address names the conversation, but the messages are another's.
    Between,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    Chat = carrier::Mode::Chat as isize,
    Work = carrier::Mode::Work as isize,
}

/// A user's message and all that followed from it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Exchange {
    pub id: String,
    pub messages: Vec<Message>,
    /// It shows the terminal state, or its reply's action bar.
    pub finished: bool,
    pub busy: bool,
    pub failed: bool,
    /// The error that it shows is one that is known to pass.
    pub failure_is_passing: bool,
    /// A person pressed Stop.
    pub stopped: bool,
    /// The page script would have noticed Stop being pressed in this tab.
    pub watched: bool,
    /// It is one answer from a model that answers at once, with no sign of thinking or tools.
    pub ordinary: bool,
    /// Words that are not recognised follow the answer. They may say that it was cut short.
    pub unknown_label: bool,
    /// It shows tool activity.
    pub worked: bool,
    /// Part of the reply is in a frame that cannot be read.
    pub framed: bool,
    /// Unmounted turns may lie just before it.
    pub after_gap: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Message {
    pub id: String,
    pub kind: Kind,
    pub provisional: bool,
    pub text: String,
    /// Where `text` marks a block that could not be read: the text without those marks.
    pub legible: Option<String>,
    /// It stands outside the reply's messages, as an image or a canvas does, and has no Copy button.
    pub embedded: bool,
    /// The text is shown as it stands, and not as rendered Markdown.
    pub plain: bool,
    /// It has a "Show more" control, behind which the rest may or may not be in the DOM.
    pub folded: bool,
    /// How many files a user's message shows.
    pub files: usize,
    pub generation: Option<Generation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    User,
    Answer,
    Commentary,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Generation {
    Continued = carrier::Generation::Continued as isize,
    Restarted = carrier::Generation::Restarted as isize,
}

/// A piece of a reply that is being written.
#[derive(Debug, Deserialize)]
pub(crate) struct LivePart {
    pub id: String,
    pub kind: LiveKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LiveKind {
    Answer,
    Commentary,
    Tool,
}

/// A state that needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notice {
    Login,
    Challenge,
    RateLimit,
    LengthLimit,
    Choice,
    Consent,
    Dialog,
}

impl From<Notice> for Obstacle {
    fn from(notice: Notice) -> Self {
        use ObstacleCode::*;
        let (code, detail) = match notice {
            Notice::Login => (LoginRequired, "ChatGPT asks for a login; sign in in that tab"),
            Notice::Challenge => (Challenge, "the tab shows a bot check; complete it there"),
            Notice::RateLimit => (RateLimited, "ChatGPT shows a rate limit; wait, then close it"),
            Notice::LengthLimit => (LengthLimit, "the conversation is at its maximum length"),
            Notice::Choice => (ChoiceRequired, "ChatGPT offers two replies; choose one in the tab"),
            Notice::Consent => (ConsentRequired, "ChatGPT asks for consent; answer in the tab"),
            Notice::Dialog => (UnknownNotice, "a dialog covers the tab; read it, and close it"),
        };
        Self::new(code, detail)
    }
}

/// How an insertion or a click went. Only the first two did anything.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Inserted,
    Clicked,
    /// Someone else submitted our text first.
    Submitted,
    Notice(Notice),
    Elsewhere,
    NoComposer,
    Draft,
    /// The conversation no longer ends at the boundary.
    Moved,
    Busy,
    /// The turn to steer is over.
    Ended,
    /// The page script knows nothing of the attempt, as after a reload.
    Forgotten,
    /// The page dropped our text.
    Vanished,
    /// The editor changed our text, or would escape it.
    Altered,
    NoSend,
    Disabled,
    NoFileInput,
    /// Every one of our files shows as uploaded.
    Uploaded,
    /// Each has had a tile, and not all show as uploaded.
    Uploading,
    /// One has never had a tile.
    UploadUnlisted,
    /// One shows an error, or its tile has gone.
    UploadFailed,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Withdrawal {
    /// The attempt whose insertion the page remembered. The rest says nothing of any other.
    pub attempt: Option<String>,
    /// A read-back shows none of our text and files.
    pub removed: bool,
    /// Someone, or we, may have submitted it before that.
    pub submitted: bool,
}

/// How well the selectors fit a page. It holds none of the page's text.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Diagnosis {
    pub layout: Option<String>,
    pub composer: Option<String>,
    pub messages: usize,
    pub gives_source: bool,
    pub notice: Option<Notice>,
    pub unmatched: Vec<Unmatched>,
    pub structure: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Unmatched {
    pub part: String,
    /// The entries of the selector file that should have found it.
    pub keys: String,
}
