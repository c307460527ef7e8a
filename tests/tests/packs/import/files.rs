//! Encodings, damage, archives and limits.

use std::{
    fs::{self, File},
    io::{Cursor, Write},
    os::unix::fs::symlink,
    sync::mpsc,
};

use anyhow::Result;
use relay_packs::{Code, Import, import::MAX_INPUT_BYTES};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{chatgpt, first, greetings, left_out, skipped};
use crate::support::{all, code, said, utf16};

const GREETINGS: [&str; 2] = ["user: Hi 😀", "assistant: 你好"];
const LINE: &str = "{\"role\":\"user\",\"content\":\"界\"}\n";

fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, SimpleFileOptions::default())?;
        archive.write_all(content.as_ref())?;
    }
    Ok(archive.finish()?.into_inner())
}

#[test]
fn every_format_reads_the_same_however_it_was_saved() -> Result<()> {
    let shouted = greetings(|role| format!(" {} ", role.to_uppercase()));
    for ((format, clean), (_, shouted)) in greetings(str::to_owned).into_iter().zip(shouted) {
        let (expected, report) = all(&*clean)?;
        assert_eq!((report.format, expected.len()), (Some(format), 1), "{clean}");
        assert_eq!(said(&expected[0]), GREETINGS, "{clean}");
        assert_eq!(code(all(utf16(&clean, u16::to_le_bytes))), Some(Code::NotText));
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for (how, saved) in [
            ("BOM and CRLF", windows.clone().into_bytes()),
            ("UTF-16LE", utf16(&windows, u16::to_le_bytes)),
            ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
            ("blank lines", format!("\n \n{}\n\n", clean.replace('\n', "\n\t\n")).into()),
            ("no last line end", clean.trim_end().into()),
            ("roles in capitals", shouted.into()),
            ("zstd", compress_to_vec(clean.as_bytes(), CompressionLevel::Fastest)),
            (
                "zstd in frames",
                clean
                    .as_bytes()
                    .chunks(40)
                    .flat_map(|part| compress_to_vec(part, CompressionLevel::Fastest))
                    .collect(),
            ),
            ("zip", zip(&[("export/chat.json", windows.clone())])?),
        ] {
            let (histories, other) = all(saved)?;
            assert_eq!(histories, expected, "{how}: {clean}");
            assert_eq!(other.skipped.len(), report.skipped.len(), "{how}: {clean}");
        }
    }
    Ok(())
}

#[test]
fn a_last_line_cut_at_any_byte_costs_only_that_line() -> Result<()> {
    for cut in 1..LINE.len() - 1 {
        let (histories, report) = all([LINE.as_bytes(), &LINE.as_bytes()[..cut]].concat())?;
        assert_eq!(said(&histories[0]), ["user: 界"]);
        assert_eq!(report.skipped[0].to_string(), "1 × half-written line (from line 2)");
    }
    Ok(())
}

#[test]
fn a_broken_line_anywhere_is_counted_and_placed() -> Result<()> {
    for broken in ["not JSON", "{\"role\":\"us", "{\"role\":", "{\"role\":}", "[1, 2", "[INFO] x"] {
        for at in 0..3 {
            let log = format!("{}{broken}\n{}", LINE.repeat(at), LINE.repeat(2 - at));
            let (dialogue, report) = first(&log).map_err(|error| error.context(log.clone()))?;
            assert_eq!(dialogue.len(), 2, "{log}");
            let lines: Vec<_> = report.skipped.iter().map(|kind| &kind.lines[..]).collect();
            assert_eq!(lines, [[at as u64 + 1]], "{log}");
        }
    }
    Ok(())
}

#[test]
fn odd_characters_inside_strings_are_text() -> Result<()> {
    let log = "{\"role\":\"user\",\"content\":\"a\u{2028}b \\ud83d ]}\\\"\\r\\n\"}\n";
    assert_eq!(first(log)?.0, ["user: a\u{2028}b \u{fffd} ]}\"\r\n"]);
    let (dialogue, report) = first(format!("\u{feff}{LINE}\u{feff}{LINE}{{\"type\":\"ping\"}}"))?;
    assert_eq!((dialogue.len(), skipped(&report, "ping record")), (2, 1));
    Ok(())
}

#[test]
fn no_messages_is_an_error_that_says_why() {
    use Code::*;
    let cases: [(&[u8], _, _); 8] = [
        (b"", EmptyHistory, "empty"),
        (b"[]", EmptyHistory, "empty"),
        (br#"{"messages":[{"role":"user","text":""}]}"#, EmptyHistory, "1 × message without text"),
        (br#"{"name":"package"}"#, InvalidHistory, "unrecognised record"),
        (b"Dear diary", InvalidHistory, "not JSON"),
        (b"[\n{\"role\":\"user\",\"text\":\"a\"},\n{\"role\"", InvalidHistory, "line 3"),
        (b"[\n{\"role\":\"user\",\"text\":\"caf\xe9\"}]", InvalidHistory, "not UTF-8"),
        (b"PK\x03\x04 cut short", InvalidHistory, "cannot be unpacked"),
    ];
    for (input, expected, words) in cases {
        let error = all(input).unwrap_err();
        assert!(error.code == expected && error.detail.contains(words), "{error}");
    }
}

#[test]
fn a_split_export_is_read_in_order_from_its_zip_or_its_folder() -> Result<()> {
    let part = |id| json!([chatgpt(id, &[json!(["user", "Hi"])])]).to_string();
    let mut files = vec![
        ("conversations-001.json", part("second")),
        ("conversations-000.json", part("first")),
        ("export_manifest.json", "{}".into()),
        ("user.json", part("private")),
        ("chat.html", "<html>".into()),
    ];
    let folder = tempfile::tempdir()?;
    files.iter().try_for_each(|(name, content)| fs::write(folder.path().join(name), content))?;
    files.push(("__MACOSX/conversations-000.json", "\0\u{5}".into()));
    for (import, unread) in [(Import::bytes(zip(&files)?), 4), (Import::path(folder.path()), 3)] {
        let ((told, progress), mut ids) = (mpsc::channel(), Vec::new());
        let import = import.progress(move |read, total| told.send((read, total)).unwrap());
        let report = import.each(|history| {
            ids.extend(history.id);
            Ok(())
        })?;
        assert_eq!(ids, ["first", "second"]);
        assert_eq!(left_out(&report), [format!("{unread} × file that was not opened")]);
        assert!(progress.iter().last().is_some_and(|(read, total)| read == total && total > 0));
    }
    assert_eq!(code(all(zip(&files[3..])?)), Some(Code::InvalidHistory));
    Ok(())
}

#[test]
fn archives_inside_an_export_are_read_within_the_limits() -> Result<()> {
    let part = |id| {
        let export = json!([chatgpt(id, &[json!(["user", "Hi"])])]).to_string();
        zip(&[("conversations-000.json", export), ("user.json", "private".into())])
    };
    let portal = [
        ("report.html", b"<html>".to_vec()),
        ("Activity/Files-0001.zip", b"never opened".to_vec()),
        ("Activity/Conversations-0002.zip", zip(&[("part.zip", part("second")?)])?),
        ("Activity/Conversations-0001.zip", part("first")?),
    ];
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("Activity"))?;
    portal.iter().try_for_each(|(name, content)| fs::write(folder.path().join(name), content))?;
    for import in [Import::bytes(zip(&portal)?), Import::path(folder.path())] {
        let mut ids = Vec::new();
        import.each(|history| {
            ids.extend(history.id);
            Ok(())
        })?;
        assert_eq!(ids, ["first", "second"]);
    }

    let nested = (0..4).try_fold(part("deep")?, |inner, _| zip(&[("a.zip", inner)]))?;
    let padded = zip(&[("a.zip", zip(&[("conversations.json", " ".repeat(33 << 20))])?)])?;
    for (archive, limit) in [(nested, "nest deeper than the limit of 4"), (padded, "500 times")] {
        let error = all(archive).unwrap_err();
        assert!(error.code == Code::InputTooLarge && error.detail.contains(limit), "{error}");
    }
    Ok(())
}

#[test]
fn a_link_in_a_folder_is_followed_and_a_broken_one_is_named() -> Result<()> {
    let (folder, elsewhere) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let link = |name: &str, to: &str| symlink(elsewhere.path().join(to), folder.path().join(name));
    fs::write(elsewhere.path().join("kept"), LINE)?;
    link("conversations-000.json", "kept")?;
    link("notes.json", "gone")?;
    assert_eq!(said(&Import::path(folder.path()).one(None)?.0), ["user: 界"]);

    link("conversations-001.json", "gone")?;
    let error = Import::path(folder.path()).each(|_| Ok(())).unwrap_err();
    assert_eq!(error.code, Code::FileError);
    assert!(error.detail.contains("conversations-001.json"), "{error}");
    Ok(())
}

#[test]
fn past_each_limit_the_import_stops_and_names_it() -> Result<()> {
    let nested = |depth| {
        let (open, close) = ("[".repeat(depth), "]".repeat(depth));
        format!(r#"{{"role":"user","text":"a","x":{open}{close}}}"#)
    };
    assert_eq!(first(nested(99))?.0, ["user: a"]);

    // A sparse file, which takes no room.
    let folder = tempfile::tempdir()?;
    let sparse = |name: &str, size| -> Result<Import> {
        let mut file = File::create(folder.path().join(name))?;
        file.write_all(br#"{"role":"user","text":""#)?;
        file.set_len(size)?;
        Ok(Import::path(folder.path().join(name)))
    };
    // A zstd frame of blocks that each repeat one byte 128 Ki times.
    let bomb = [&b"\x28\xB5\x2F\xFD\x00\x38"[..], &b"\x02\x00\x10\n".repeat(100_000)].concat();
    let padded = zip(&[("conversations.json", " ".repeat(33 << 20))])?;
    for (import, limit) in [
        (Import::bytes(nested(100)), "100 levels"),
        (Import::bytes("[".repeat(1 << 20)), "100 levels"),
        (sparse("huge", MAX_INPUT_BYTES + 1)?, "4 GiB"),
        (Import::bytes([&br#"{"text":""#[..], &b"a".repeat(129 << 20)].concat()), "128 MiB"),
        (Import::bytes(padded), "500 times"),
        (Import::bytes(bomb), "500 times"),
    ] {
        let error = import.each(|_| Ok(())).unwrap_err();
        assert!(error.code == Code::InputTooLarge && error.detail.contains(limit), "{error}");
    }
    Ok(())
}
