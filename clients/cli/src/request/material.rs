//! Files and piped input, and the one text that they make with a question.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use relay_base::text::{self, NotText};
pub(super) use relay_kit::material::name;
use relay_kit::{Failure, Outcome, Reason, material::append, secrets};

use super::patterns::{self, Found, How};

/// Enough to show with `--dry-run` what makes a request too large.
const MOST_BYTES: u64 = 64 << 20;
/// A binary file in a folder shows itself within this many bytes, and is read no further.
const HEAD_BYTES: u64 = 8 << 10;

#[derive(Clone)]
pub(super) struct Part {
    /// `None` for piped input.
    pub path: Option<PathBuf>,
    pub text: String,
}

#[derive(Clone)]
pub(super) struct Skipped {
    pub path: PathBuf,
    pub why: &'static str,
}

#[derive(Clone, Default)]
pub(super) struct Material {
    pub parts: Vec<Part>,
    pub skipped: Vec<Skipped>,
    bytes: u64,
}

/// How bytes become text: [`text::decode`] or [`text::exact`].
pub(super) type Decode = fn(&[u8]) -> Result<String, NotText>;

impl Material {
    /// Empty input is no input.
    pub fn add_piped(&mut self, decode: Decode) -> Outcome {
        let mut bytes = Vec::new();
        self.read_rest(io::stdin(), &mut bytes, Path::new("standard input"))?;
        let text = decode(&bytes).map_err(|cause| not_text("standard input", cause))?;
        self.parts.extend((!text.is_empty()).then_some(Part { path: None, text }));
        Ok(())
    }

    pub fn add_files(&mut self, patterns: &[PathBuf], decode: Decode) -> Outcome {
        let before = self.parts.len();
        for found in patterns::expand(patterns)? {
            match self.read(&found, decode)? {
                Ok(text) => self.parts.push(Part { path: Some(found.path), text }),
                Err(why) => self.skipped.push(Skipped { path: found.path, why }),
            }
        }
        if self.parts.len() == before && !patterns.is_empty() {
            let detail = "--file gives no text: its files are all binary, links or excluded";
            return Err(Failure::new(Reason::NoFileMatched, detail, "Name a text file."));
        }
        Ok(())
    }

    /// The file's text, or why it is skipped.
    fn read(&mut self, found: &Found, decode: Decode) -> Outcome<Result<String, &'static str>> {
        let Found { path, how } = found;
        if *how == How::MetIrregular {
            return Ok(Err("not an ordinary file"));
        }
        let unreadable = |cause| Failure::unreadable(path, &cause);
        let mut file = File::open(path).map_err(unreadable)?;
        let mut bytes = Vec::with_capacity(HEAD_BYTES as usize);
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        if *how == How::Met && text::decode(&bytes) == Err(NotText::Nul) {
            return Ok(Err("binary"));
        }
        self.read_rest(file, &mut bytes, path)?;
        match decode(&bytes) {
            Ok(text) => Ok(Ok(text)),
            Err(cause) if *how == How::Named => Err(not_text(&name(path), cause)),
            Err(NotText::Nul) => Ok(Err("binary")),
            Err(_) => Ok(Err("not UTF-8")),
        }
    }

    fn read_rest(&mut self, source: impl Read, bytes: &mut Vec<u8>, name: &Path) -> Outcome {
        let read = source.take(MOST_BYTES + 1 - self.bytes).read_to_end(bytes);
        read.map_err(|cause| Failure::unreadable(name, &cause))?;
        self.bytes += bytes.len() as u64;
        if self.bytes > MOST_BYTES {
            let what = format!("with {}, the material", name.display());
            return Err(super::too_large(&what, "Name fewer or smaller files."));
        }
        Ok(())
    }

    pub fn secrets(&self) -> Vec<String> {
        secrets::places(self.parts.iter().map(|part| (part.name(), &part.text)))
    }

    /// The question comes first, so that a list of requests and the host's own history show it.
    pub fn compose(&self, question: Option<&str>) -> String {
        let mut request = question.unwrap_or_default().to_owned();
        for part in &self.parts {
            append(&mut request, part.path.as_deref(), &part.text);
        }
        request
    }
}

impl Part {
    pub fn name(&self) -> String {
        self.path.as_deref().map_or_else(|| "standard input".to_owned(), name)
    }
}

fn not_text(name: &str, cause: NotText) -> Failure {
    let remedy = match cause {
        NotText::Utf8 { .. } => "A document goes with --attach. Save a text as UTF-8, or pipe it \
                                 through `iconv -c -t UTF-8`, which drops such bytes."
            .to_owned(),
        _ => {
            format!("An image or a document goes with --attach. If it is text: {}", NotText::REMEDY)
        }
    };

    Failure::new(Reason::RequestNotUtf8, format!("{name} {cause}"), remedy)
}
