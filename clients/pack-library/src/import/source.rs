//! Turns a file, archive or folder into streams of UTF-8, within the limits.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use relay_base::text;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use zip::ZipArchive;

use super::export::{Kind, conversation_files};
use super::{MAX_INPUT_BYTES, MAX_UNPACK_RATIO, Progress};
use crate::error::ensure;
use crate::{Code, Error, Result};

/// Small archives may have any ratio.
const FREE_UNPACK_BYTES: u64 = 32 << 20;
const MAX_ARCHIVE_DEPTH: usize = 4;

pub enum Source {
    Path(PathBuf),
    File(File),
    Bytes(Vec<u8>),
}

type Consumer<'a> = &'a mut dyn FnMut(&mut dyn BufRead) -> Result<()>;

/// Returns how many of an export's files it has not opened.
pub fn read(source: Source, progress: Progress, consume: Consumer) -> Result<usize> {
    let (total, packed, unpacked, unread, has_read) = Default::default();
    let meter = Meter { total, packed, unpacked, unread, has_read, progress: progress.into() };
    match source {
        Source::Path(path) if path.is_dir() => meter.folder(&path, consume),
        Source::Path(path) if path.is_file() => meter.file(open(&path)?, consume),
        Source::Path(pipe) => meter.file(spool(open(&pipe)?)?, consume),
        Source::File(file) => meter.file(file, consume),
        Source::Bytes(bytes) => meter.file(Cursor::new(bytes), consume),
    }?;
    ensure!(meter.has_read.get(), InvalidHistory, "there is no conversations.json in it");
    Ok(meter.unread.get())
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

/// Counts the bytes before and after unpacking, since an archive's own figures may lie.
struct Meter {
    total: Cell<u64>,
    packed: Cell<u64>,
    unpacked: Cell<u64>,
    unread: Cell<usize>,
    has_read: Cell<bool>,
    progress: RefCell<Progress>,
}

impl Meter {
    fn folder(&self, folder: &Path, consume: Consumer) -> Result<()> {
        let (mut files, subfolders) = list(folder)?;
        // The privacy portal's export has its archives one folder down.
        if conversation_files(files.clone()).is_empty() {
            for subfolder in subfolders {
                let within = list(&subfolder).unwrap_or_default().0.into_iter();
                let is_named = |name: &str| name.to_lowercase().starts_with("conversations");
                files.extend(within.filter(|(name, _)| is_named(name)));
            }
        }
        let files = self.pick(files);
        self.expect(files.iter().map(|(_, (size, _))| size).sum())?;
        files.iter().try_for_each(|(kind, (_, path))| {
            let file = self.packed(open(path)?);
            match kind {
                Kind::Text => self.text(file, consume),
                Kind::Archive => self.zip(ZipArchive::new(file).map_err(damaged)?, 1, consume),
            }
        })
    }

    fn pick<T>(&self, files: Vec<(String, T)>) -> Vec<(Kind, T)> {
        let (all, picked) = (files.len(), conversation_files(files));
        self.unread.set(self.unread.get() + all - picked.len());
        picked
    }

    fn file(&self, mut file: impl Read + Seek, consume: Consumer) -> Result<()> {
        let size = file.seek(io::SeekFrom::End(0))?;
        file.rewind()?;
        let mut magic = Vec::new();
        file.by_ref().take(4).read_to_end(&mut magic)?;
        file.rewind()?;
        if let [b'P', b'K', 3, 4] | [b'P', b'K', 5, 6] = magic[..] {
            return self.zip(ZipArchive::new(self.packed(file)).map_err(damaged)?, 0, consume);
        }
        self.expect(size)?;
        if magic == b"\x28\xB5\x2F\xFD" {
            let first = StreamingDecoder::new(BufReader::new(self.packed(file)));
            return self.text(Frames(Some(first.map_err(damaged)?)), consume);
        }
        self.text(self.packed(file), consume)
    }

    /// `depth` is how many archives or folders it lies in.
    fn zip<R: Read + Seek>(
        &self,
        mut archive: ZipArchive<R>,
        depth: usize,
        consume: Consumer,
    ) -> Result<()> {
        let fits = depth < MAX_ARCHIVE_DEPTH;
        ensure!(fits, InputTooLarge, "archives nest deeper than the limit of {MAX_ARCHIVE_DEPTH}");
        let mut entries = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let sizes = (index, entry.compressed_size(), entry.size());
            entries.extend(entry.is_file().then_some((name, sizes)));
        }
        let entries = self.pick(entries);
        if depth == 0 {
            let (packed, unpacked) = entries.iter().fold((0u64, 0u64), |sums, (_, entry)| {
                (sums.0.saturating_add(entry.1), sums.1.saturating_add(entry.2))
            });
            within_ratio(packed, unpacked)?;
            self.expect(packed)?;
        }
        for (kind, (index, ..)) in entries {
            let entry = archive.by_index(index).map_err(damaged)?;
            match kind {
                Kind::Text => self.text(entry, consume)?,
                Kind::Archive => {
                    let inner = ZipArchive::new(spool(self.unpacked(entry))?).map_err(damaged)?;
                    self.zip(inner, depth + 1, consume)?;
                }
            }
        }
        Ok(())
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

    fn unpacked<R>(&self, input: R) -> Watched<R, impl FnMut(u64) -> Result<()>> {
        Watched(input, |bytes| {
            self.unpacked.set(self.unpacked.get() + bytes);
            within_ratio(self.packed.get(), self.unpacked.get())
        })
    }

    fn text(&self, input: impl Read, consume: Consumer) -> Result<()> {
        self.has_read.set(true);
        consume(&mut BufReader::with_capacity(256 << 10, text::stream(self.unpacked(input))))
    }
}

/// A file's name, with its size and its path.
type Listed = (String, (u64, PathBuf));

/// A folder's files, and its subfolders.
fn list(folder: &Path) -> io::Result<(Vec<Listed>, Vec<PathBuf>)> {
    let (mut files, mut subfolders) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        match path.metadata() {
            Ok(found) if found.is_file() => files.push((name, (found.len(), path))),
            Ok(found) => subfolders.extend(found.is_dir().then_some(path)),
            // A broken link may be a part of the export. If it is picked, opening it says so.
            Err(_) => files.push((name, (0, path))),
        }
    }
    Ok((files, subfolders))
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
