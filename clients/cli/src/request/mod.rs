//! The text to send: a question, with any files and piped input, fitted to its target.

mod material;
mod patterns;
mod piped;
mod preview;
mod source;

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use relay_base::text::{self, NotText};
use relay_kit::{Failure, Outcome, Output, Reason, render::count};
use relay_sdk::{
    Client,
    v1::{AttachedFile, Binding, Carrier, CarrierRoute},
};

use self::material::Material;
pub(crate) use self::{preview::dry_run, source::Source};

/// The coordinator's limit on a request.
const MOST_BYTES: u64 = 4 << 20;
/// The most that is read of one text: what the largest request takes as UTF-16 with CRLF line ends.
const READ_LIMIT: u64 = 4 * MOST_BYTES;
/// How many skipped files or likely credentials a message names.
const LISTED: usize = 20;

/// A text that has been read but not yet fitted to its target.
#[derive(Clone, Default)]
pub(crate) struct Request {
    text: String,
    /// What to call it, if it was decoded and so may have its line ends changed.
    decoded_from: Option<String>,
    /// What was composed into the text.
    material: Material,
    pub attachments: Vec<AttachedFile>,
    /// The likely credentials in those two, unless the user has allowed them.
    secrets: Vec<String>,
}

/// A text that fits its target.
#[derive(Clone)]
pub(crate) struct Fitted {
    pub text: String,
    /// The same file with its line ends treated the other way.
    other_form: Option<String>,
}

impl Request {
    fn new(name: &str, text: String, decoded_from: Option<String>) -> Outcome<Self> {
        if text.is_empty() {
            return Err(empty(name));
        }
        Ok(Self { text, decoded_from, ..Self::default() })
    }

    fn exact(name: &str, bytes: &[u8]) -> Outcome<Self> {
        Self::new(name, text::exact(bytes).map_err(|cause| not_text(name, cause))?, None)
    }

    pub(crate) fn from_file(path: &Path, exact: bool, out: &Output) -> Outcome<Self> {
        let name = path.display().to_string();
        let bytes = bounded(File::open(path), path)?;
        if exact {
            return Self::exact(&name, &bytes);
        }
        let text = text::decode(&bytes).map_err(|cause| not_text(&name, cause))?;
        if str::from_utf8(&bytes).is_err() {
            out.note(format_args!("{name}: decoded it from UTF-16"));
        } else if text.len() < bytes.len() {
            out.note(format_args!("{name}: dropped its byte-order mark"));
        }
        Self::new(&name, text, Some(name.clone()))
    }

    /// Tells what goes with the question, and what was left out.
    fn announce(&self, out: &Output) {
        let Material { parts, skipped, .. } = &self.material;
        let named = skipped.iter().map(|it| format!("{} ({})", material::name(&it.path), it.why));
        if !skipped.is_empty() {
            out.note(format_args!("skipped {}", listed(&named.collect::<Vec<_>>())));
        }
        let files = parts.iter().filter(|part| part.path.is_some()).count();
        let what = match (count(files as u64, "file"), files < parts.len()) {
            _ if parts.is_empty() => return,
            _ if files == 0 => "piped input".to_owned(),
            (files, true) => format!("{files} and piped input"),
            (files, false) => files,
        };
        out.note(format_args!("with {what}, {} in all", count(self.text.len() as u64, "byte")));
    }

    /// Refuses material that is too large, or that seems to hold a credential.
    fn check(&self) -> Outcome {
        // The coordinator has the last word, since CRLF may yet become LF.
        let shortest = self.text.len() - self.text.matches("\r\n").count();
        if !self.material.parts.is_empty() && shortest as u64 > MOST_BYTES {
            let remedy = "`relay ask` with --dry-run shows each file's size, and --file \
                          '!PATTERN' leaves files out.";
            return Err(too_large("the request", remedy));
        }
        if !self.secrets.is_empty() {
            let detail = format!("nothing was sent: likely secret in {}", listed(&self.secrets));
            let remedy = "Add --redact to remove it, or --allow-secrets if it is meant to go. --file \
                          '!NAME' leaves out a file that a folder or a glob gave.";
            return Err(Failure::new(Reason::LikelySecret, detail, remedy));
        }
        Ok(())
    }

    /// The text to freeze for `binding`.
    pub(crate) async fn fit(
        self,
        client: &Client,
        binding: &str,
        via: &[String],
        out: &Output,
    ) -> Outcome<Fitted> {
        let Some(name) = self.decoded_from.filter(|_| self.text.contains("\r\n")) else {
            return Ok(Fitted { text: self.text, other_form: None });
        };
        let with_lf = self.text.replace("\r\n", "\n");
        let (binding, carriers) = tokio::try_join!(client.binding(binding), client.carriers())?;
        if carries_cr(&binding, via, &carriers) {
            return Ok(Fitted { text: self.text, other_form: Some(with_lf) });
        }
        let why = format!("{} is not known to carry CR", binding.target);
        out.note(format_args!("{name}: turned CRLF into LF, since {why}"));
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
    let mut routes = routes(binding, via, carriers).peekable();
    routes.peek().is_some() && routes.all(|route| !route.forbidden_characters.contains('\r'))
}

/// The routes of the carriers that may send to the binding's target.
fn routes<'a>(
    binding: &'a Binding,
    via: &'a [String],
    carriers: &'a [Carrier],
) -> impl Iterator<Item = &'a CarrierRoute> {
    let kind = binding.target.split(':').next().unwrap_or_default();
    let allows = |names: &[String], name| names.is_empty() || names.contains(name);
    let senders = carriers.iter().filter(move |it| allows(&binding.send_carriers, &it.name));
    let routes = senders.filter(move |it| allows(via, &it.name)).flat_map(|it| &it.routes);
    routes.filter(move |route| route.target_kind == kind)
}

fn listed(all: &[String]) -> String {
    match all.split_at_checked(LISTED) {
        Some((first, rest @ [_, ..])) => format!("{}; and {} more", first.join("; "), rest.len()),
        _ => all.join("; "),
    }
}

fn empty(name: &str) -> Failure {
    Failure::new(Reason::RequestEmpty, format!("{name} is empty"), "Give some text.")
}

fn too_large(what: &str, remedy: &str) -> Failure {
    let detail = format!("{what} is over the request limit of {} MiB", MOST_BYTES >> 20);
    Failure::new(Reason::RequestTooLarge, detail, remedy)
}

fn bounded(source: io::Result<impl Read>, name: &Path) -> Outcome<Vec<u8>> {
    let read = source.and_then(|source| relay_base::read_at_most(source, READ_LIMIT));
    read.map_err(|cause| Failure::unreadable(name, &cause))?
        .ok_or_else(|| too_large(&name.display().to_string(), "Send less, or send it in parts."))
}

fn not_text(name: &str, cause: NotText) -> Failure {
    let remedy = match cause {
        NotText::Nul => {
            "Save it as UTF-8. If the NUL is meant to be sent, add --exact. An image or a \
             document goes with --attach."
        }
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
