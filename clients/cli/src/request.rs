//! The text to send, from an argument, a file or standard input.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use relay_base::text::{self, NotText};
use relay_kit::{Failure, Outcome, Output, Reason, Secrets};
use relay_sdk::{
    Client,
    v1::{Binding, Carrier},
};

use crate::redact;

/// The most that is read: what the largest request takes as UTF-16 with CRLF line ends. The
/// coordinator applies the exact limit; this one keeps an endless input from being read for ever.
const READ_LIMIT: u64 = 16 << 20;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(crate) struct Source {
    /// The text, or - to read it from standard input
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    text: Option<OsString>,

    /// Take the text from a file
    ///
    /// It is UTF-8, or UTF-16 with a byte-order mark. The mark is dropped, and CRLF becomes LF for
    /// a target that cannot carry CR. Each change is reported.
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// Take the file's bytes as they are, without decoding
    #[arg(long)]
    exact: bool,
}

/// A text that has been read but not yet fitted to its target.
pub(crate) struct Request {
    text: String,
    decoded_from: Option<PathBuf>,
}

/// A text that fits its target.
pub(crate) struct Fitted {
    pub text: String,
    /// The same file with its line ends treated the other way.
    other_form: Option<String>,
}

impl Source {
    pub(crate) fn read(self, out: &Output) -> Outcome<Request> {
        let (name, bytes) = match (self.file, self.text.unwrap_or_default()) {
            (Some(path), _) if path != Path::new("-") => {
                return Request::from_file(&path, self.exact, out);
            }
            (None, text) if text != "-" => ("the text", text.into_encoded_bytes()),
            _ => ("standard input", bounded(Ok(io::stdin()), Path::new("standard input"))?),
        };
        let text = text::exact(&bytes).map_err(|cause| not_text(name, cause))?;
        Request::new(name, text, None)
    }
}

impl Request {
    fn new(name: &str, text: String, decoded_from: Option<PathBuf>) -> Outcome<Self> {
        if text.is_empty() {
            let detail = format!("{name} is empty");
            return Err(Failure::new(Reason::RequestEmpty, detail, "Give some text."));
        }
        Ok(Self { text, decoded_from })
    }

    pub(crate) fn from_file(path: &Path, exact: bool, out: &Output) -> Outcome<Self> {
        let name = path.display().to_string();
        let bytes = bounded(File::open(path), path)?;
        let decoded = if exact { text::exact(&bytes) } else { text::decode(&bytes) };
        let text = decoded.map_err(|cause| not_text(&name, cause))?;
        if str::from_utf8(&bytes).is_err() {
            out.note(format_args!("{name}: decoded it from UTF-16"));
        } else if text.len() < bytes.len() {
            out.note(format_args!("{name}: dropped its byte-order mark"));
        }
        Self::new(&name, text, (!exact).then(|| path.to_owned()))
    }

    pub(crate) fn redacted(self, secrets: &Secrets, out: &Output) -> Outcome<Self> {
        Ok(Self { text: redact::request(&self.text, secrets, out)?, ..self })
    }

    /// The text to freeze for `binding`.
    pub(crate) async fn fit(
        self,
        client: &Client,
        binding: &str,
        via: &[String],
        out: &Output,
    ) -> Outcome<Fitted> {
        let Some(path) = self.decoded_from.filter(|_| self.text.contains("\r\n")) else {
            return Ok(Fitted { text: self.text, other_form: None });
        };
        let with_lf = self.text.replace("\r\n", "\n");
        let (binding, carriers) = tokio::try_join!(client.binding(binding), client.carriers())?;
        if carries_cr(&binding, via, &carriers) {
            return Ok(Fitted { text: self.text, other_form: Some(with_lf) });
        }
        let why = format!("{} is not known to carry CR", binding.target);
        out.note(format_args!("{}: turned CRLF into LF, since {why}", path.display()));
        Ok(Fitted { text: with_lf, other_form: Some(self.text) })
    }
}

impl Fitted {
    /// Hands the text to `start`. When the same command first ran, other carriers may have been
    /// known, so an id that is taken gets a second try with the other line ends. That try can only
    /// find the first exchange, since a taken id never starts another.
    pub(crate) async fn freeze<T, F>(self, start: impl Fn(Vec<u8>) -> F) -> relay_sdk::Result<T>
    where
        F: Future<Output = relay_sdk::Result<T>>,
    {
        match (start(self.text.into_bytes()).await, self.other_form) {
            (Err(taken), Some(other)) if Reason::of(&taken) == Reason::IdConflict => {
                start(other.into_bytes()).await.map_err(|_| taken)
            }
            (started, _) => started,
        }
    }
}

/// Whether a carrier that may send to the target has answered, and none of them refuses CR.
fn carries_cr(binding: &Binding, via: &[String], carriers: &[Carrier]) -> bool {
    let kind = binding.target.split(':').next().unwrap_or_default();
    let allows = |names: &[String], name| names.is_empty() || names.contains(name);
    let senders = carriers.iter().filter(|it| allows(&binding.send_carriers, &it.name));
    let routes = senders.filter(|it| allows(via, &it.name)).flat_map(|it| &it.routes);
    let mut routes = routes.filter(|route| route.target_kind == kind).peekable();
    routes.peek().is_some() && routes.all(|route| !route.forbidden_characters.contains('\r'))
}

fn bounded(source: io::Result<impl Read>, name: &Path) -> Outcome<Vec<u8>> {
    let read = source.and_then(|source| relay_base::read_at_most(source, READ_LIMIT));
    read.map_err(|cause| Failure::unreadable(name, &cause))?.ok_or_else(|| {
        let detail = format!("{} is over the request limit of 4 MiB", name.display());
        Failure::new(Reason::RequestTooLarge, detail, "Send less, or send it in parts.")
    })
}

fn not_text(name: &str, cause: NotText) -> Failure {
    let remedy = match cause {
        NotText::Nul => "Save it as UTF-8. If the NUL is meant to be sent, add --exact.",
        _ => {
            "Save it as UTF-8. A --file without --exact may also be UTF-16 with a byte-order mark."
        }
    };
    Failure::new(Reason::RequestNotUtf8, format!("{name} {cause}"), remedy)
}

#[cfg(test)]
mod tests {
    use relay_sdk::v1::CarrierRoute;

    use super::*;

    #[test]
    fn only_routes_that_may_send_to_the_target_decide_about_cr() {
        let carrier = |name: &str, kind: &str, forbidden: &str| Carrier {
            name: name.into(),
            routes: vec![CarrierRoute {
                target_kind: kind.into(),
                forbidden_characters: forbidden.into(),
                ..Default::default()
            }],
            ..Default::default()
        };
        let carriers = [
            carrier("native", "codex", ""),
            carrier("browser", "chatgpt", "\0\r"),
            carrier("other", "chatgpt", ""),
        ];
        let bound = |target: &str| Binding { target: target.into(), ..Default::default() };
        assert!(carries_cr(&bound("codex:t"), &[], &carriers));
        assert!(!carries_cr(&bound("chatgpt:c"), &[], &carriers));
        assert!(carries_cr(&bound("chatgpt:c"), &["other".into()], &carriers));
        assert!(!carries_cr(&bound("codex:t"), &[], &carriers[1..]));
    }
}
