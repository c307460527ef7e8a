//! How a conversation's page looks and misbehaves.

use serde::{Deserialize, Serialize};

/// The default is a healthy page in the shell layout.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Page {
    pub layout: Layout,
    pub composer: Composer,
    pub language: Language,
    /// No button has an icon that the site has been seen to use.
    pub new_icons: bool,
    pub work_mode: bool,
    /// The model picker's label.
    pub model: String,
    pub bubble: Bubble,
    /// Without the bars there is no Copy button to give a reply's source.
    pub action_bar: bool,
    /// Keep only this many turns in the DOM.
    pub mounted_turns: Option<usize>,
    /// The newest turn is not in the DOM.
    pub scrolled_up: bool,
    /// Draw the server's news on animation frames, which a hidden tab may never get.
    pub paints_on_frames: bool,
    /// A message is drawn before the server has taken it.
    pub shows_pending: bool,
    /// The shell leaves a turn its pending key until the reply ends.
    pub confirms_late: bool,
    /// A pending turn is replaced by a new element rather than renamed.
    pub remounts: bool,
    /// Until then a plain `textarea` stands in for the composer.
    pub hydrated: bool,
    /// The shell's editor marks pasted text as literal, which spares it Markdown escaping.
    pub marks_pastes: bool,
    /// Runs of spaces read back as no-break spaces.
    pub hardens_spaces: bool,
    /// Send stays disabled for a longer message.
    pub max_characters: Option<usize>,
    /// How long Send stays disabled once there is text.
    pub enable_delay_ms: u64,
    /// How long sent text stays in the composer.
    pub clear_delay_ms: u64,
    /// A click on Send is logged and does nothing.
    pub ignores_clicks: bool,
    /// The server logs a message and does not keep it, so its pending bubble vanishes.
    pub drops_messages: bool,
    /// What becomes of a file that is no image. An image is always uploaded.
    pub upload: Upload,
    /// A click on a file's Remove button is logged and does nothing.
    pub keeps_files: bool,
    /// The server keeps a message without its last file.
    pub drops_a_file: bool,
    pub steering: Steering,
}

impl Default for Page {
    fn default() -> Self {
        Self::of(Layout::Shell)
    }
}

impl Page {
    /// A healthy page in this layout.
    pub fn of(layout: Layout) -> Self {
        Self {
            layout,
            composer: Composer::Matching,
            language: Language::English,
            new_icons: false,
            work_mode: false,
            model: "Instant".into(),
            bubble: Bubble::Plain,
            action_bar: true,
            mounted_turns: None,
            scrolled_up: false,
            paints_on_frames: false,
            shows_pending: true,
            confirms_late: false,
            remounts: false,
            hydrated: true,
            marks_pastes: true,
            hardens_spaces: false,
            max_characters: None,
            enable_delay_ms: 0,
            clear_delay_ms: 0,
            ignores_clicks: false,
            drops_messages: false,
            upload: Upload::Finishes,
            keeps_files: false,
            drops_a_file: false,
            steering: Steering::NotOffered,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Shell,
    /// As first rolled out, with no attribute for a turn's state.
    ShellWithoutState,
    Classic,
    /// As before March 2026, with no turn ids.
    ClassicArticles,
    /// Like nothing the site has shown.
    Unknown,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Composer {
    /// The layout's own.
    Matching,
    Shell,
    Classic,
    Lexical,
    Absent,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    English,
    Japanese,
    /// One whose words the carrier does not have.
    Finnish,
}

/// How a user's message is drawn. A long one is always folded.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bubble {
    Plain,
    /// The folded part is not in the DOM.
    Truncated,
    Markdown,
}

/// How an upload goes. Unless one is `Processing`, Send works, and takes only the finished files.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Upload {
    Finishes,
    /// It shows progress until the test changes this.
    Running,
    /// It runs, and shows no sign of that.
    Unmarked,
    /// Its tile looks finished, and Send stays disabled.
    Processing,
    /// Its tile shows an error.
    Fails,
    /// Its tile goes away.
    Vanishes,
    /// The page takes no notice of the file.
    Refused,
    /// Its tile is like nothing that the site has shown.
    UnknownTile,
}

/// What becomes of a message sent while a turn runs.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Steering {
    /// The slot goes on showing Stop.
    NotOffered,
    /// It joins the turn, which goes on.
    Accepted,
    /// It waits above the composer and opens the next turn.
    Queued,
    /// It ends the turn and opens the next.
    Interrupting,
    Rejected,
}

/// Something on the page that needs a person.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    LoginWall,
    ExpiredSession,
    Challenge,
    Consent,
    UnknownDialog,
    RateLimit,
    /// Only its words say what it is.
    UnmarkedRateLimit,
    LengthLimit,
    /// Two replies to choose between.
    Choice,
    SteerRejected,
}
