//! An exchange's evidence files as one zip, and checking them in any form.

use std::{
    fs::File,
    io::{self, Cursor, Write},
    path::Path,
};

use relay_receipt::{Error, MAX_FILE_BYTES, Receipt};
use relay_sdk::v1::GetEvidenceResponse;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

/// Each file's name and content.
pub fn files(evidence: &GetEvidenceResponse) -> Vec<(&str, &[u8])> {
    let GetEvidenceResponse { request, response, receipt, attachments } = evidence;
    let files = request.iter().chain(attachments).chain(response).chain(receipt);
    files.map(|file| (base_name(&file.name), &file.content[..])).collect()
}

pub fn zip(evidence: &GetEvidenceResponse) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files(evidence) {
        archive.start_file(name, SimpleFileOptions::default())?;
        archive.write_all(content)?;
    }
    Ok(archive.finish()?.into_inner())
}

/// Checks a receipt, or the folder or the zip that holds it.
pub fn verify(path: &Path) -> Result<Receipt, Error> {
    if path.extension().is_none_or(|it| !it.eq_ignore_ascii_case("zip")) || path.is_dir() {
        return relay_receipt::verify(path);
    }
    let files = unzip(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    let files: Vec<_> = files.iter().map(|(name, content)| (&name[..], &content[..])).collect();
    relay_receipt::verify_files(path, &files)
}

fn unzip(path: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let (mut archive, mut files) = (ZipArchive::new(File::open(path)?)?, Vec::new());
    let mut room = 2 * MAX_FILE_BYTES;
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = base_name(&String::from_utf8_lossy(entry.name_raw())).to_owned();
        // Unpacked, only one of two such files would stay, and it may not be the one checked.
        if !name.is_empty() && files.iter().any(|(other, _)| *other == name) {
            return Err(io::Error::other(format!("it holds {name:?} twice")));
        }
        let content = relay_base::read_at_most(entry, room)?
            .ok_or_else(|| io::Error::other("it unpacks to more than the limit of 512 MiB"))?;
        room -= content.len() as u64;
        files.push((name, content));
    }
    Ok(files)
}

/// A name from elsewhere must not lead out of its folder.
fn base_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or_default()
}
