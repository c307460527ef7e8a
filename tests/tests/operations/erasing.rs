//! After a prune no file in the home holds the text, also when the disk was full.

use std::{fs, path::Path};

use anyhow::Result;
#[cfg(target_os = "linux")]
use relay_tests::says;
use relay_tests::{Bound, assert_gone, files_holding, wait_until};
use serde_json::Value;

const PRUNE: [&str; 3] = ["prune", "--older-than", "0s"];

/// Starts the stack as a first command does.
async fn auto_started(home: Option<&Path>, mut relay: Bound) -> Result<Bound> {
    if let Some(home) = home {
        let token = relay.carrier_token()?;
        relay.stack.env("RELAY_CARRIER_TOKEN", token.expose()).env("RELAY_HOME", home);
    }
    relay.bind("a", &relay.target).await?;
    Ok(relay)
}

async fn ask_file(relay: &Bound, id: &str, text: String) -> Result<Value> {
    fs::write(relay.dir().join("request"), text)?;
    relay.json(&["ask", "a", "--file", "request", "--id", id]).await
}

#[tokio::test]
async fn no_file_holds_what_was_pruned_and_all_else_goes_on() -> Result<()> {
    let relay = auto_started(None, Bound::prepare(&[]).await?).await?;
    relay
        .json(&["ask", "a", "walrus request", "--id", "x", "--annotate", "a=walrus label"])
        .await?;
    ask_file(&relay, "long", "walrus line\n".repeat(30_000)).await?;
    let times = ["--interval-min", "1s", "--interval-max", "1s", "--floor", "1s"];
    relay
        .json(&[&["checkpoints", "start", "a", "--text", "walrus checkpoint"], &times[..]].concat())
        .await?;
    let checkpoint = async || {
        let shown = relay.json(&["checkpoints", "show", "a"]).await;
        shown.map(|schedule| schedule["checkpoints"][0].clone()).unwrap_or_default()
    };
    wait_until("a report", async || checkpoint().await["report_complete"] == true).await?;
    relay.json(&["checkpoints", "stop", "a"]).await?;
    let reported = checkpoint().await;
    assert_eq!(reported["report"][0]["text"], "re: walrus checkpoint");
    relay.reaches(reported["exchange_id"].as_str().unwrap(), "state", "completed").await?;

    relay.host.reply_manually();
    relay.json(&["ask", "a", "heron request", "--id", "open", "--no-wait"]).await?;
    relay.reaches("open", "state", "awaiting").await?;
    relay.json(&["prune", "--older-than", "1d"]).await?;
    assert_eq!(checkpoint().await, reported);
    assert!(files_holding(&relay.home(), "walrus")?.len() >= 6);

    assert_eq!(relay.json(&PRUNE).await?["pruned"], 3);
    assert_gone(&relay.home(), "walrus");
    let emptied = checkpoint().await;
    assert_eq!((&emptied["pruned"], &emptied["report"][0]), (&true.into(), &Value::Null));

    relay.host.finish(&relay.target, "heron reply");
    assert_eq!(relay.json(&["wait", "open"]).await?["remote_assistant_text"], "heron reply");
    relay.json(&["down"]).await?;
    assert_eq!(relay.json(&["verify", "--all"]).await?["checked"], 1);
    assert_eq!(relay.json(&["show", "x"]).await?["pruned"], true);
    assert_gone(&relay.home(), "walrus");
    assert_eq!(relay.host.sent().len(), 4);
    Ok(())
}

#[cfg(target_os = "linux")]
mod full_disk {
    use std::{
        io::{BufRead, BufReader, Write},
        path::PathBuf,
        process::{Child, Command, Stdio},
    };

    use anyhow::{Context, ensure};
    use relay_tests::Stack;
    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    /// A small file system that only its own process has mounted. It ends when that one's input closes.
    struct SmallDisk {
        root: PathBuf,
        holder: Child,
    }

    impl SmallDisk {
        fn mount(at: &Path, size: &str) -> Result<Self> {
            fs::create_dir(at)?;
            let script = r#"mount -t tmpfs -o size=$1 tmpfs "$0" && echo mounted && read -r _"#;
            let mut unshare = Command::new("unshare");
            unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(at).arg(size);
            let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            let mut said = String::new();
            BufReader::new(holder.stdout.take().context("no stdout")?).read_line(&mut said)?;
            ensure!(said == "mounted\n", "this test needs user namespaces");
            Ok(Self { root: format!("/proc/{}/root{}", holder.id(), at.display()).into(), holder })
        }

        fn fill(&self) -> Result<()> {
            let mut file =
                fs::File::options().create(true).append(true).open(self.root.join("filler"))?;
            while file.write_all(&[1; 4096]).is_ok() {}
            Ok(())
        }

        fn make_room(&self) -> Result<()> {
            Ok(fs::remove_file(self.root.join("filler"))?)
        }
    }

    impl Drop for SmallDisk {
        fn drop(&mut self) {
            let _ = self.holder.wait();
        }
    }

    async fn disk_check(relay: &Bound) -> Result<Value> {
        let report = relay.relay(&["doctor", "--json"]).await?.json()?;
        let mut checks = report["checks"].as_array().context("no checks")?.iter();
        checks.find(|check| check["name"] == "disk").cloned().context("no check of the disk")
    }

    #[tokio::test]
    async fn it_is_reported_can_be_pruned_and_needs_no_restart() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let disk = SmallDisk::mount(&folder.path().join("disk"), "32m")?;
        let home = disk.root.join("home");
        let relay = auto_started(Some(&home), Bound::prepare_in(Stack::on_redb()?).await?).await?;
        assert_eq!(disk_check(&relay).await?["status"], "ok");
        let pid = async || anyhow::Ok(relay.json(&["up", "--detach"]).await?["pid"].take());
        let first = pid().await?;

        // The reply arrives while nothing can be stored.
        relay.host.reply_manually();
        relay.json(&["ask", "a", "walrus one", "--id", "one", "--no-wait"]).await?;
        relay.reaches("one", "state", "awaiting").await?;
        disk.fill()?;
        let reply = "walrus reply\n".repeat(40_000);
        relay.host.finish(&relay.target, &reply);
        wait_until("the reply to be read", async || !relay.host.is_held(&relay.target)).await?;
        let check = disk_check(&relay).await?;
        assert_eq!(check["status"], "failed");
        says(&check["detail"], "the disk is full");
        disk.make_room()?;
        assert_eq!(
            relay.reaches("one", "state", "completed").await?["remote_assistant_text"],
            reply
        );

        disk.fill()?;
        assert_eq!(relay.json(&PRUNE).await?["pruned"], 1);
        assert_gone(&home, "walrus");
        relay.host.reply_with(|_| Some("walrus again".into()));
        relay.json(&["ask", "a", "walrus two"]).await?;
        assert_eq!(pid().await?, first);

        // It also has to start first.
        relay.json(&["down"]).await?;
        disk.fill()?;
        assert_eq!(relay.json(&PRUNE).await?["pruned"], 1);
        assert_gone(&home, "walrus");

        // What stays is too large to copy, so the prune says that it is not finished.
        disk.make_room()?;
        relay.json(&["ask", "a", "walrus three"]).await?;
        relay.host.reply_manually();
        fs::write(relay.dir().join("request"), "heron\n".repeat(600_000))?;
        relay.json(&["ask", "a", "--file", "request", "--id", "open", "--no-wait"]).await?;
        relay.reaches("open", "state", "awaiting").await?;
        let reserve = fs::File::options().write(true).open(home.join("reserve"))?;
        reserve.set_len(512 << 10)?;
        disk.fill()?;
        let refusal = relay.relay(&[&["--json"], &PRUNE[..]].concat()).await?.exits(1)?.json()?;
        assert_eq!(refusal["reason"], "not_erased", "{refusal}");
        says(&refusal["detail"], "MiB more than the disk has free");
        disk.make_room()?;
        assert_eq!(relay.json(&PRUNE).await?["pruned"], 0);
        assert_gone(&home, "walrus");
        assert_eq!(relay.host.sent().len(), 4);
        Ok(())
    }

    #[tokio::test]
    async fn a_large_store_that_was_killed_can_be_pruned() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let disk = SmallDisk::mount(&folder.path().join("disk"), "256m")?;
        let home = disk.root.join("home");
        let relay = auto_started(Some(&home), Bound::prepare_in(Stack::on_redb()?).await?).await?;
        fs::write(relay.dir().join("large.bin"), vec![0; 17 << 20])?;
        for _ in 0..2 {
            relay.json(&["ask", "a", "walrus", "--attach", "large.bin"]).await?;
        }
        // The last of these are only in the write-ahead log.
        for id in 0..12 {
            ask_file(&relay, &id.to_string(), "walrus line\n".repeat(20_000)).await?;
        }
        let pid = relay.json(&["up", "--detach"]).await?["pid"].as_i64().context("no pid")?;
        kill_process(Pid::from_raw(pid as i32).context("no pid")?, Signal::KILL)?;
        wait_until("Relay to end", async || !relay_service::Home::at(&home).is_claimed()).await?;
        assert!(home.join("store.redb.wal").exists());

        disk.fill()?;
        assert_eq!(relay.json(&PRUNE).await?["pruned"], 14);
        assert_gone(&home, "walrus");
        assert_eq!(relay.host.sent().len(), 14);
        Ok(())
    }
}
