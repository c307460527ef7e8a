//! Gathering 5,000 files into one request, beside `rg --files | xargs cat`.

use std::fs;

use anyhow::{Result, ensure};
use relay_tests::{Bound, Run, tool};
use tokio::process::Command;

use crate::report::{Report, Samples};

const FILES: usize = 5_000;
const ROUNDS: usize = 21;
/// Twelve of these to a file keep the whole under the request limit.
const LINE: &str = "    let total = items.iter().map(Item::size).sum::<u64>();\n";

pub async fn run(report: &mut Report) -> Result<()> {
    let relay = Bound::start().await?;
    let project = relay.dir().join("project");
    for number in 0..FILES {
        let folder = project.join(format!("crate{}/module{}", number % 10, number % 200));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file{number}.rs")), LINE.repeat(12))?;
    }
    fs::write(project.join(".gitignore"), "target/\n*.log\n")?;

    let mut plain = Command::new("sh");
    plain.args(["-c", r#""$0" --files . | xargs cat"#]).arg(tool("rg")?).current_dir(&project);
    let ask = ["ask", "a", "Why?", "--file", "project", "--dry-run", "--allow-secrets"];
    let [mut baseline, mut gathered, mut scanned] = <[Samples; 3]>::default();
    for _ in 0..ROUNDS {
        let read = baseline.time(Run::of(&mut plain)).await?.ok()?;
        ensure!(read.stdout.len() == FILES * 12 * LINE.len(), "rg and cat missed some files");
        for (samples, args) in [(&mut gathered, &ask[..]), (&mut scanned, &ask[..6])] {
            let shown = samples.time(relay.relay(args)).await?.ok()?.stdout;
            ensure!(shown.matches(".rs ").count() == FILES, "not every file was gathered");
        }
    }
    report.figure("rg --files, xargs cat", &baseline);
    let ratio = gathered.over(&baseline);
    let result = format_args!("{gathered}, {ratio:.2}x");
    report.target("5,000 files gathered", result, "at most 2x", ratio <= 2.0);
    let ratio = scanned.over(&baseline);
    report.figure("also searched for credentials", format_args!("{scanned}, {ratio:.2}x"));
    Ok(())
}
