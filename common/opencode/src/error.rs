//! Why a call to OpenCode failed. No variant holds a response's body, which may quote a
//! conversation or a model provider's answer.

use std::{io, path::PathBuf};

use crate::Major;

/// Earlier builds order messages by id, and then answer a caller's id twice or for ever.
pub(crate) const OLDEST_VERSION: &str = "1.18.33";

/// Each variant reads as one complete line, with its remedy if it has one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot start OpenCode ({cause}); install it with `npm install -g @opencode/cli` (version \
         1: `npm install -g opencode-ai`), or set RELAY_OPENCODE_URL to a running `opencode serve`"
    )]
    Start { cause: String },
    #[error("OpenCode did not begin to serve; see {}", log.display())]
    NotServing { log: PathBuf },
    /// No connection was made, so nothing was sent.
    #[error(
        "cannot connect to OpenCode at {url} ({cause}); start `opencode serve`, or correct \
         RELAY_OPENCODE_URL"
    )]
    Unreachable { url: String, cause: String },
    /// The request may have arrived.
    #[error("OpenCode did not finish answering: {cause}")]
    Broken { cause: String },
    #[error(
        "OpenCode refused the password; set RELAY_OPENCODE_PASSWORD to the server's \
         OPENCODE_SERVER_PASSWORD"
    )]
    Unauthorized,
    #[error("OpenCode has no such session; `opencode session list` shows their ids")]
    NotFound,
    #[error("OpenCode answered with HTTP status {0}; see its log")]
    Status(u16),
    #[error("the answer is not one of OpenCode's; check RELAY_OPENCODE_URL and OpenCode's version")]
    Unrecognised,
    #[error("a page of OpenCode's history is larger than the limit of {mebibytes} MiB")]
    TooLarge { mebibytes: usize },
    #[error(
        "OpenCode {found} can answer one prompt twice; upgrade it to {OLDEST_VERSION} or later"
    )]
    TooOld { found: String },
    #[error("OpenCode {found:.40} has an API that Relay does not know; it works with 1 and 2")]
    TooNew { found: String },
    #[error(
        "the binding is to the session as OpenCode {bound} has it, and OpenCode {found:.40} keeps \
         another history under the same id; unbind it and bind it again to go on there, or name \
         version {bound} in RELAY_OPENCODE_PROGRAM or RELAY_OPENCODE_URL"
    )]
    OtherMajor { bound: Major, found: String },
    #[error(
        "the session is OpenCode 2's, whose service is not running, and Relay's own server would \
         be OpenCode {found:.40}; open OpenCode 2, or name it in RELAY_OPENCODE_PROGRAM"
    )]
    NoService { found: String },
    #[error("cannot join OpenCode's service ({cause}); `opencode service status` tells of it")]
    Service { cause: String },
    #[error(
        "OpenCode has not loaded the plugin that keeps its service from running a turn of Relay's \
         private server a second time; run `opencode service start`, or keep \
         OPENCODE_CONFIG_CONTENT to plain JSON, allow plugins and run `relay restart`"
    )]
    Unguarded,
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Start { cause: cause.to_string() }
    }
}
