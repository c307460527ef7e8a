//! Following a file of JSON lines without reading it all again.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt},
};

use relay_base::mend_surrogates;

use crate::Json;

/// A longer line is not held in memory, and counts as unreadable.
const LONGEST_LINE: u64 = 128 << 20;

/// How much of the last line is compared. It is enough to reach the ids that stand near its end.
const KEPT_BYTES: usize = 4096;

/// How far a file has been read.
#[derive(Default)]
pub struct Tail {
    inode: u64,
    offset: u64,
    /// The bytes just before the offset.
    last: Vec<u8>,
}

impl Tail {
    /// Whether `file` is still what was read so far, with at most something added. Claude Code
    /// takes a record back by writing the file's end, or all of it, again.
    pub fn continues(&self, file: &File) -> io::Result<bool> {
        let mut there = vec![0; self.last.len()];
        let read = file.read_exact_at(&mut there, self.offset - self.last.len() as u64);
        let is_same = file.metadata()?.ino() == self.inode && read.is_ok() && there == self.last;
        Ok(self.offset == 0 || is_same)
    }

    /// Hands over each new line that is whole, and says whether there was any. One that is not JSON
    /// comes as its bytes.
    pub fn read(
        &mut self,
        file: &File,
        mut take: impl FnMut(Result<&Json, &[u8]>),
    ) -> io::Result<bool> {
        let (found, before) = (file.metadata()?, self.offset);
        if found.len() == self.offset {
            return Ok(false);
        }
        self.inode = found.ino();
        let (mut input, mut line) = (BufReader::with_capacity(256 << 10, file), Vec::new());
        input.seek(SeekFrom::Start(self.offset))?;
        loop {
            line.clear();
            let length = input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            if !line.ends_with(b"\n") && length < LONGEST_LINE {
                return Ok(self.offset > before);
            }
            self.offset += length;
            self.last = line[line.len().saturating_sub(KEPT_BYTES)..].to_vec();
            match serde_json::from_slice(&line) {
                Ok(json) => take(Ok(&json)),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => {
                    take(serde_json::from_slice(&mend_surrogates(&line)).as_ref().or(Err(&line)))
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(tail: &mut Tail, file: &File) -> Vec<String> {
        let mut lines = Vec::new();
        tail.read(file, |line| lines.push(line.map_or("?", |it| it.as_str().unwrap()).to_owned()))
            .unwrap();
        lines
    }

    #[test]
    fn each_whole_line_comes_once_and_a_rewrite_is_noticed() {
        let (file, mut tail) = (tempfile::tempfile().unwrap(), Tail::default());
        file.write_all_at(b"\"a\"\n\"b", 0).unwrap();
        assert_eq!(read(&mut tail, &file), ["a"]);
        file.write_all_at(b"\"\n{torn\n\"\\ud83d\"\n", 6).unwrap();
        assert!(tail.continues(&file).unwrap());
        assert_eq!(read(&mut tail, &file), ["b", "?", "\u{fffd}"]);
        assert!(read(&mut tail, &file).is_empty());

        file.write_all_at(b"\"as long or longer\"\n", 14).unwrap();
        assert!(!tail.continues(&file).unwrap());
        file.set_len(4).unwrap();
        assert!(!tail.continues(&file).unwrap());
    }
}
