//! Why a call to OpenCode failed. No variant holds a response's body, which may quote a
//! conversation or a model provider's answer.

use std::path::PathBuf;

/// Earlier builds order messages by id, and then answer a caller's id twice or for ever.
pub(crate) const OLDEST_VERSION: &str = "1.18.33";

/// Each variant reads as one complete line, with its remedy if it has one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot start OpenCode ({cause}); install it with `npm install -g opencode-ai`, or set \
         RELAY_OPENCODE_URL to a running `opencode serve`"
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
    #[error(
        "OpenCode {found:.40} has another API than OpenCode 1; install that with `npm install -g \
         opencode-ai`, and name it in RELAY_OPENCODE_PROGRAM"
    )]
    TooNew { found: String },
}
