//! The time and memory that `relay pack import --json` needs for a large ChatGPT export.

use std::{
    fs::{self, File},
    io::{BufWriter, Read, Write},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use relay_tests::Stack;
use serde_json::json;

use crate::report::{Report, Samples};

const LARGE_MB: usize = if cfg!(debug_assertions) { 20 } else { 500 };
const ROUNDS: usize = 3;
const MESSAGES: usize = 40;

pub async fn run(report: &mut Report) -> Result<()> {
    let stack = Stack::new()?;
    let mut sizes = Vec::new();
    for megabytes in [LARGE_MB / 10, LARGE_MB] {
        let path = stack.dir().join(format!("{megabytes}.json"));
        sizes.push((megabytes, export(&path, megabytes)?, Samples::default(), 0.0));
    }
    for _ in 0..ROUNDS {
        for (megabytes, conversations, times, peak) in &mut sizes {
            let (time, mib) = list(&stack, &format!("{megabytes}.json"), *conversations)?;
            times.push(time);
            *peak = mib.max(*peak);
        }
    }
    for (megabytes, conversations, times, peak) in &sizes {
        report.figure(&format!("{megabytes} MB, {conversations} conversations: time"), times);
        let (measure, met) = (format!("{megabytes} MB: peak memory"), *peak <= 150.0);
        report.target(&measure, format_args!("{peak:.1} MiB"), "at most 150 MiB", met);
    }
    let ratio = sizes[1].2.over(&sizes[0].2);
    report.target("ten times the input", format_args!("{ratio:.1}x"), "at most 12x", ratio <= 12.0);
    Ok(())
}

/// Writes an export on one line, as ChatGPT does, and returns how many conversations it has.
fn export(path: &Path, megabytes: usize) -> Result<usize> {
    let mut mapping = json!({});
    for at in 0..MESSAGES {
        let (role, length) = if at % 2 == 0 { ("user", 4) } else { ("assistant", 50) };
        let text = "A line of \"prose\", with 汉字 and 😀 in it.\n".repeat(length);
        let message = json!({
            "id": format!("n{at}"), "author": { "role": role }, "create_time": 1.75e9,
            "content": { "content_type": "text", "parts": [text] },
            "metadata": { "citations": [], "content_references": [] }, "recipient": "all",
        });
        let parent = at.checked_sub(1).map(|before| format!("n{before}"));
        mapping[format!("n{at}")] = json!({ "parent": parent, "message": message });
    }
    let (mapping, leaf) = (mapping.to_string(), MESSAGES - 1);
    let count = (megabytes * 1_000_000).div_ceil(mapping.len());
    let mut file = BufWriter::new(File::create(path)?);
    for id in 0..count {
        let before = if id == 0 { '[' } else { ',' };
        write!(file, r#"{before}{{"id":"c{id}","current_node":"n{leaf}","mapping":{mapping}}}"#)?;
    }
    file.write_all(b"]")?;
    file.flush()?;
    Ok(count)
}

/// The time, and the peak of resident memory in MiB. The kernel keeps the peak only while the
/// process lives, so it is read each time that the pipe has held the process up.
fn list(stack: &Stack, file: &str, conversations: usize) -> Result<(Duration, f64)> {
    let mut command = stack.command(&["pack", "import", file, "--json"]).into_std();
    let (start, mut child) = (Instant::now(), command.spawn()?);
    let mut output = child.stdout.take().context("no output")?;
    let (mut head, mut peak) = (None, None);
    loop {
        let mut chunk = Vec::new();
        if output.by_ref().take(256 << 10).read_to_end(&mut chunk)? == 0 {
            break;
        }
        head.get_or_insert_with(|| String::from_utf8_lossy(&chunk).into_owned());
        peak = peak_mib(child.id()).or(peak);
    }
    ensure!(child.wait()?.success(), "the import failed");
    let counted = format!("\"message_count\":{},", conversations * MESSAGES);
    ensure!(head.is_some_and(|head| head.contains(&counted)), "not every message was listed");
    Ok((start.elapsed(), peak.context("the peak could not be read")?))
}

fn peak_mib(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().ok()? / 1024.0)
}
