//! Turns a file, archive or folder into streams of UTF-8, within the limits.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use relay_base::text;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use zip::ZipArchive;

use super::{MAX_INPUT_BYTES, MAX_UNPACK_RATIO, Progress};
use crate::error::ensure;
use crate::{Code, Error, Result};

/// Small archives may have any ratio.
const FREE_UNPACK_BYTES: u64 = 32 << 20;

pub enum Source {
    Path(PathBuf),
    File(File),
    Bytes(Vec<u8>),
}

type Consumer<'a> = &'a mut dyn FnMut(&mut dyn BufRead) -> Result<()>;

pub fn read(source: Source, progress: Progress, consume: Consumer) -> Result<()> {
    let (total, packed, unpacked) = Default::default();
    let meter = Meter { total, packed, unpacked, progress: RefCell::new(progress) };
    match source {
        Source::Path(path) if path.is_dir() => meter.folder(&path, consume),
        Source::Path(path) if path.is_file() => meter.file(open(&path)?, consume),
        Source::Path(pipe) => meter.file(spool(open(&pipe)?)?, consume),
        Source::File(file) => meter.file(file, consume),
        Source::Bytes(bytes) => meter.file(Cursor::new(bytes), consume),
    }
}

pub fn spool(input: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    within_limit(io::copy(&mut input.take(MAX_INPUT_BYTES + 1), &mut file)?)?;
    Ok(file)
}

fn open(path: &Path) -> Result<File> {
    File::open(path)
        .map_err(|error| Code::FileError.because(format!("cannot read {path:?}: {error}")))
}

fn within_limit(bytes: u64) -> Result<()> {
    let limit = MAX_INPUT_BYTES >> 30;
    ensure!(bytes <= MAX_INPUT_BYTES, InputTooLarge, "the input is over the limit of {limit} GiB");
    Ok(())
}

fn within_ratio(packed: u64, unpacked: u64) -> Result<()> {
    ensure!(
        unpacked <= packed.saturating_mul(MAX_UNPACK_RATIO).max(FREE_UNPACK_BYTES),
        InputTooLarge,
        "the archive unpacks to more than the limit of {MAX_UNPACK_RATIO} times its size"
    );
    within_limit(unpacked)
}

/// Picks an export's conversation files, in order. Account details are never opened.
fn conversation_files<T>(files: Vec<(String, T)>) -> Result<Vec<T>> {
    let base = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase();
    let mut files: Vec<_> = (files.into_iter())
        .filter(|(path, _)| !path.contains("__MACOSX/"))
        .map(|(path, file)| (base(&path), file))
        .filter(|(name, _)| name.ends_with(".json") || name.ends_with(".jsonl"))
        .filter(|(name, _)| !name.starts_with('.') && name != "user.json" && name != "users.json")
        .collect();
    if files.iter().any(|(name, _)| name.starts_with("conversations")) {
        files.retain(|(name, _)| name.starts_with("conversations"));
    }
    let remedy = "if it holds more archives, unpack it and import one";
    ensure!(!files.is_empty(), InvalidHistory, "there is no conversations.json in it; {remedy}");
    files.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    Ok(files.into_iter().map(|(_, file)| file).collect())
}

/// Counts the bytes before and after unpacking, since an archive's own figures may lie.
struct Meter {
    total: Cell<u64>,
    packed: Cell<u64>,
    unpacked: Cell<u64>,
    progress: RefCell<Progress>,
}

impl Meter {
    fn folder(&self, folder: &Path, consume: Consumer) -> Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let size = match path.metadata() {
                Ok(found) if found.is_file() => found.len(),
                Ok(_) => continue,
                // A broken link may be a part of the export. If it is picked, opening it says so.
                Err(_) => 0,
            };
            files.push((path.to_string_lossy().into_owned(), (size, path)));
        }
        let files = conversation_files(files)?;
        self.expect(files.iter().map(|(size, _)| size).sum())?;
        files.iter().try_for_each(|(_, path)| self.text(self.packed(open(path)?), consume))
    }

    fn file(&self, mut file: impl Read + Seek, consume: Consumer) -> Result<()> {
        let size = file.seek(io::SeekFrom::End(0))?;
        file.rewind()?;
        let mut magic = Vec::new();
        file.by_ref().take(4).read_to_end(&mut magic)?;
        file.rewind()?;
        if let [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] = magic[..] {
            return self.zip(file, consume);
        }
        self.expect(size)?;
        if magic == b"\x28\xB5\x2F\xFD" {
            let first = StreamingDecoder::new(BufReader::new(self.packed(file)));
            return self.text(Frames(Some(first.map_err(damaged)?)), consume);
        }
        self.text(self.packed(file), consume)
    }

    fn zip(&self, file: impl Read + Seek, consume: Consumer) -> Result<()> {
        let mut archive = ZipArchive::new(self.packed(file)).map_err(damaged)?;
        let mut entries = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            entries.push((name, (index, entry.compressed_size(), entry.size())));
        }
        let entries = conversation_files(entries)?;
        let (packed, unpacked) = entries.iter().fold((0u64, 0u64), |sums, (_, packed, size)| {
            (sums.0.saturating_add(*packed), sums.1.saturating_add(*size))
        });
        within_ratio(packed, unpacked)?;
        self.expect(packed)?;
        (entries.iter())
            .try_for_each(|entry| self.text(archive.by_index(entry.0).map_err(damaged)?, consume))
    }

    fn expect(&self, total: u64) -> Result<()> {
        self.total.set(total);
        self.packed.set(0);
        within_limit(total)
    }

    fn packed<R>(&self, input: R) -> Watched<R, impl FnMut(u64) -> Result<()>> {
        Watched(input, |bytes| {
            self.packed.set(self.packed.get() + bytes);
            (self.progress.borrow_mut())(self.packed.get().min(self.total.get()), self.total.get());
            Ok(())
        })
    }

    fn text(&self, input: impl Read, consume: Consumer) -> Result<()> {
        let input = Watched(input, |bytes| {
            self.unpacked.set(self.unpacked.get() + bytes);
            within_ratio(self.packed.get(), self.unpacked.get())
        });
        consume(&mut BufReader::with_capacity(256 << 10, text::stream(input)))
    }
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Code::InvalidHistory.because(format!("the archive cannot be unpacked: {error}"))
}

/// Reports each read's length to a function that may refuse it.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        (self.1)(length as u64).map_err(io::Error::other)?;
        Ok(length)
    }
}

impl<R: Seek, F> Seek for Watched<R, F> {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(position)
    }
}

/// A zstd file that was appended to has several frames, and a decoder reads only one.
struct Frames<R: Read>(Option<StreamingDecoder<R, FrameDecoder>>);

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.0 {
            let count = frame.read(buffer)?;
            if count > 0 || buffer.is_empty() || frame.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            let next = self.0.take().map(|frame| StreamingDecoder::new(frame.into_inner()));
            self.0 = next.transpose().map_err(io::Error::other)?;
        }
        Ok(0)
    }
}
