//! The flags that say what to send, and reading what they name.

use std::{
    ffi::OsString,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use relay_base::text;
use relay_kit::{Failure, Outcome, Output, Secrets, attachments};

use super::{
    Request,
    material::{Decode, Material},
    patterns, piped,
};
use crate::redact;

const STDIN: &str = "-";
const QUOTE_IT: &str = "Give each path its own --file, and put a glob in quotes: --file 'src/*.rs'";

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(crate) struct Source {
    /// The text, or - to read it from standard input
    ///
    /// Piped input and files go with it, each named and fenced.
    #[arg(required_unless_present = "file")]
    text: Option<OsString>,

    /// What a shell makes of an unquoted text or glob. It is taken only to explain that.
    #[arg(hide = true)]
    surplus: Vec<OsString>,

    /// Send a file, a folder or a quoted glob too; may be repeated, and '!PATTERN' leaves files out
    ///
    /// Folders and globs skip binary files and whatever a .gitignore lists. With - it waits for
    /// piped input without limit. One file without a text is sent as the text itself.
    ///
    /// A file is UTF-8, or UTF-16 with a byte-order mark. The mark is dropped, and CRLF becomes LF
    /// for a target that cannot carry CR.
    #[arg(short, long, value_name = "PATH")]
    file: Vec<PathBuf>,

    /// Leave standard input alone, as a `while read` loop needs
    #[arg(long, display_order = 1)]
    no_stdin: bool,

    /// Take the files' bytes as they are, without decoding
    #[arg(long, display_order = 2)]
    exact: bool,

    /// Remove secrets first, as `relay redact` does
    ///
    /// It searches the text, every file, piped input and the attachments that are text. Unlike the
    /// check that --allow-secrets turns off, it includes a text that comes from - or a lone --file.
    #[arg(long, display_order = 3)]
    redact: bool,

    /// Go ahead even if what goes with the text seems to hold a credential
    ///
    /// Without this, Relay searches folders, globs, attachments that are text, and the files and
    /// piped input that go with a text or with each other. The text itself is never searched,
    /// whether it is an argument, - or a lone --file; --redact removes secrets from that too.
    #[arg(long, conflicts_with = "redact", display_order = 4)]
    allow_secrets: bool,
}

impl Source {
    /// Refuses a request that is too large or seems to hold a credential.
    pub(crate) fn read(self, attach: &[PathBuf], out: &Output) -> Outcome<Request> {
        let request = self.read_unchecked(attach, out)?;
        request.check()?;
        request.announce(out);
        Ok(request)
    }

    pub(crate) fn read_unchecked(mut self, attach: &[PathBuf], out: &Output) -> Outcome<Request> {
        self.check_usage(attach)?;
        let secrets = self.redact.then(|| Secrets::around(Path::new("."))).transpose()?;
        let open =
            |path: &Path| File::open(path).map_err(|cause| Failure::unreadable(path, &cause));
        let mut attachments = attachments::read(attach, open)?;
        let mut request = self.text_with_material(secrets.as_ref(), out)?;
        match &secrets {
            Some(secrets) => redact::attachments(&mut attachments, secrets, out)?,
            None if self.allow_secrets => {}
            None => request.secrets.extend(attachments::secrets(&attachments)),
        }
        Ok(Request { attachments, ..request })
    }

    fn text_with_material(&mut self, secrets: Option<&Secrets>, out: &Output) -> Outcome<Request> {
        let (mut question, mut material) = (self.question(out)?, self.material(out)?);
        if let Some(secrets) = secrets {
            let parts = material.parts.iter_mut().map(|part| &mut part.text);
            redact::request(question.iter_mut().map(|it| &mut it.text).chain(parts), secrets, out)?;
        }
        match question {
            Some(question) if material.parts.is_empty() => Ok(question),
            None if material.parts.is_empty() => Err(super::empty("standard input")),
            question => Ok(Request {
                text: material.compose(question.as_ref().map(|it| &*it.text)),
                decoded_from: (!self.exact).then(|| "the request".to_owned()),
                secrets: if self.redact || self.allow_secrets {
                    vec![]
                } else {
                    material.secrets()
                },
                material,
                attachments: Vec::new(),
            }),
        }
    }

    fn check_usage(&self, attach: &[PathBuf]) -> Outcome {
        let is_path = |text: &OsString| text != STDIN && Path::new(text).is_file();
        let reads = self.text.iter().map(Path::new).chain(self.file.iter().map(PathBuf::as_path));
        let (detail, remedy) = match (self.surplus.first(), &self.text) {
            (Some(word), _) if !attach.is_empty() && is_path(word) => {
                (format!("unexpected argument {word:?}"), "Give each file its own --attach.")
            }
            (Some(word), _) if self.file.is_empty() => {
                (format!("unexpected argument {word:?}"), "Put the whole text in quotes.")
            }
            (Some(word), _) => (format!("unexpected argument {word:?}"), QUOTE_IT),
            (_, Some(text)) if !self.file.is_empty() && is_path(text) => {
                (format!("the text {text:?} is the name of a file"), QUOTE_IT)
            }
            _ => match reads.filter(|it| *it == Path::new(STDIN)).count() {
                2.. => ("standard input is named twice".into(), "Give - once."),
                1 if self.no_stdin => ("--no-stdin conflicts with -".into(), "Leave one out."),
                _ => return Ok(()),
            },
        };
        Err(Failure::usage(detail, remedy))
    }

    /// The text that is sent unchanged. A lone file is that text, and no material.
    fn question(&mut self, out: &Output) -> Outcome<Option<Request>> {
        let text = match (self.text.take(), &self.file[..]) {
            (Some(text), _) => text,
            (None, [lone]) if lone == Path::new(STDIN) => self.file.remove(0).into(),
            (None, [lone]) if patterns::is_one_file(lone) => {
                let path = self.file.remove(0);
                let is_stdin = path.starts_with("/dev") || path.starts_with("/proc");
                if !self.no_stdin && !is_stdin && piped::is_waiting() {
                    out.note("piped input is not sent with a lone --file; `--file -` adds it");
                }
                self.no_stdin = true;
                return Request::from_file(&path, self.exact, out).map(Some);
            }
            (None, _) => return Ok(None),
        };
        if text != STDIN {
            return Request::exact("the text", &text.into_encoded_bytes()).map(Some);
        }
        self.no_stdin = true;
        let bytes = super::bounded(Ok(io::stdin()), Path::new("standard input"))?;
        Request::exact("standard input", &bytes).map(Some)
    }

    fn material(&mut self, out: &Output) -> Outcome<Material> {
        let decode: Decode = if self.exact { text::exact } else { text::decode };
        let is_awaited = self.file.extract_if(.., |it| it == Path::new(STDIN)).count() > 0;
        let mut material = Material::default();
        material.add_files(&self.file, decode)?;
        let arrives = match (is_awaited, self.no_stdin) {
            (true, _) => Ok(Some(true)),
            (_, true) => Ok(None),
            _ => piped::arrives(),
        };
        match arrives.map_err(|cause| Failure::unreadable(Path::new("standard input"), &cause))? {
            Some(true) => material.add_piped(decode)?,
            Some(false) => out.note(format_args!(
                "no piped input came within {:?}, so none is sent; `--file -` waits for it, and \
                 --no-stdin skips this wait",
                piped::FIRST_BYTE
            )),
            None => {}
        }
        Ok(material)
    }
}
