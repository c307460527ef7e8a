//! What an exchange costs over a direct resume or socket message, with an instant model, and what
//! it costs to follow a large transcript.

use std::{
    fs::{self, File},
    io::{BufWriter, Read, Seek, SeekFrom, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use relay_sdk::{
    Client,
    v1::{ExchangeState, ReadConversationRequest},
};
use relay_tests::{PATIENCE, Service, Stack, claude::Claude, model::Model, wait_until};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::{sleep, timeout},
};
use uuid::Uuid;

use crate::report::{Report, Samples, resident_mib};

/// A debug build only shows that the benchmark works. Claude Code takes no more at once by socket.
const ROUNDS: usize = if cfg!(debug_assertions) { 4 } else { 20 };

pub async fn run(report: &mut Report) -> Result<()> {
    let claude = Claude::new().await?;
    let mut stack = claude.stack()?;
    stack.quiet().up().await?;
    let mut bench = Bench { client: stack.client().await?, claude, stack };

    // A round adds turns, which would soon make a short session a longer one.
    let mut times = Times::default();
    for round in 0..ROUNDS {
        bench.headless_round(&bench.session(5).await?, round, &mut times).await?;
    }
    times.report("5 turns, closed", "direct resume", 1.25, report);

    let (session, mut times) = (bench.session(500).await?, Times::default());
    for round in 0..ROUNDS {
        bench.headless_round(&session, round, &mut times).await?;
    }
    times.report("500 turns, closed", "direct resume", 1.25, report);

    let (session, mut times) = (bench.session(5).await?, Times::default());
    let terminal = bench.claude.resume(&session).await?;
    for round in 0..ROUNDS {
        for relayed in order(round) {
            match relayed {
                true => times.relayed.time(bench.exchange(&session)).await?,
                false => times.direct.time(bench.post(&session)).await?,
            }
        }
    }
    times.report("open", "direct socket message", 1.5, report);
    drop(terminal);

    bench.follow_large_transcript(report).await
}

struct Bench {
    client: Client,
    stack: Stack,
    claude: Claude,
}

#[derive(Default)]
struct Times {
    direct: Samples,
    relayed: Samples,
}

/// Whichever goes second may pay for what the first left unfinished, so they take turns.
fn order(round: usize) -> [bool; 2] {
    [round.is_multiple_of(2), !round.is_multiple_of(2)]
}

impl Bench {
    /// A closed session, bound under its own id.
    async fn session(&self, turns: usize) -> Result<String> {
        let (session, mut command) = (Uuid::new_v4().to_string(), self.claude.command());
        command.args([
            "-p",
            "--verbose",
            "--input-format=stream-json",
            "--output-format=stream-json",
        ]);
        command.args(["--session-id", &session]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut events = BufReader::new(output).lines();
        for _ in 0..turns {
            let line = json!({"type": "user", "message": {"role": "user", "content": prompt()}});
            input.write_all(format!("{line}\n").as_bytes()).await?;
            while !events.next_line().await?.context("it ended")?.contains(r#""type":"result""#) {}
        }
        drop(input);
        child.wait().await?;
        self.stack.bind(&session, &format!("claude:{session}")).await?;
        Ok(session)
    }

    async fn headless_round(&self, session: &str, round: usize, times: &mut Times) -> Result<()> {
        for relayed in order(round) {
            if relayed {
                times.relayed.time(self.exchange(session)).await?;
                // An exchange is over a moment before its run is.
                wait_until("the run to end", async || self.claude.process(session).is_none())
                    .await?;
                sleep(Duration::from_millis(100)).await;
            } else {
                let prompt = prompt();
                let answer =
                    times.direct.time(self.claude.print(&["--resume", session], &prompt)).await?;
                ensure!(answer.trim() == Model::echo(&prompt).trim(), "{answer}");
            }
        }
        Ok(())
    }

    /// From the call to the finished exchange, its receipt written.
    async fn exchange(&self, session: &str) -> Result<()> {
        let (id, prompt) = (Uuid::new_v4().to_string(), prompt());
        let exchange = self.client.ask(session, &id, &prompt).await?;
        ensure!(exchange.state() == ExchangeState::Completed, "{exchange:?}");
        ensure!(exchange.remote_assistant_text() == Model::echo(&prompt), "{exchange:?}");
        Ok(())
    }

    /// From the write to the turn's end on the disk, which is when a sender can know the answer.
    async fn post(&self, session: &str) -> Result<()> {
        let (mut file, mut added) = (File::open(self.claude.transcript(session)?)?, Vec::new());
        file.seek(SeekFrom::End(0))?;
        self.claude.post(session, &prompt(), json!({"priority": "later"})).await?;
        let ended = async {
            while memchr::memmem::find(&added, b"turn_duration").is_none() {
                sleep(Duration::from_millis(1)).await;
                file.read_to_end(&mut added)?;
            }
            Ok(())
        };
        timeout(PATIENCE, ended).await?
    }

    /// The turns are copies of a real one, each with a long answer.
    async fn follow_large_transcript(&mut self, report: &mut Report) -> Result<()> {
        let session = self.session(1).await?;
        let (path, records) = (self.claude.transcript(&session)?, self.claude.records(&session)?);
        let find =
            |kind: &str| records.iter().find(|it| it["type"] == kind).cloned().context("no turn");
        let mut turn = [find("user")?, find("assistant")?];
        turn[1]["message"]["content"][0]["text"] = "A long answer. ".repeat(600).into();
        let mut file = BufWriter::new(File::options().append(true).open(&path)?);
        let mut last = turn[1]["uuid"].clone();
        let mut add_turn = || -> Result<String> {
            for record in &mut turn {
                let uuid = json!(Uuid::new_v4().to_string());
                (record["parentUuid"], record["uuid"]) =
                    (std::mem::replace(&mut last, uuid.clone()), uuid);
                writeln!(file, "{record}")?;
            }
            file.flush()?;
            Ok(last.as_str().unwrap_or_default().to_owned())
        };
        while path.metadata()?.len() < 100_000_000 {
            add_turn()?;
        }

        let pid = self.stack.process(Service::All)?.id();
        let read = async |newest: String| {
            let request = ReadConversationRequest {
                binding: session.clone(),
                last_turns: 1,
                ..Default::default()
            };
            let read = self.client.read(request).await?;
            ensure!(format!("{read:?}").contains(&newest), "the read lacks the newest answer");
            Ok(())
        };
        let (mut first, mut later) = (Samples::default(), Samples::default());
        let before = bytes_read(pid)?;
        first.time(read(add_turn()?)).await?;
        let whole = bytes_read(pid)? - before;
        for _ in 0..ROUNDS {
            later.time(read(add_turn()?)).await?;
        }
        let each = (bytes_read(pid)? - before - whole) / ROUNDS as f64;
        report.figure(
            "100 MB transcript: first read",
            format_args!("{first}, {:.0} MB", whole / 1e6),
        );
        let result = format_args!("{later}, {:.0} kB", each / 1e3);
        report.target(
            "100 MB transcript: read after a change",
            result,
            "under 1% of the bytes",
            each < whole / 100.0,
        );
        report.figure("`relay up` with it", format_args!("{:.0} MiB", resident_mib(pid)?));
        Ok(())
    }
}

impl Times {
    fn report(&self, case: &str, direct: &str, most: f64, report: &mut Report) {
        let ratio = self.relayed.over(&self.direct);
        report.figure(&format!("{case}: {direct}"), &self.direct);
        let result = format!("{}, {ratio:.2}x", self.relayed);
        report.target(
            &format!("{case}: exchange"),
            result,
            &format!("at most {most}x"),
            ratio <= most,
        );
    }
}

fn bytes_read(pid: u32) -> Result<f64> {
    let counts = fs::read_to_string(format!("/proc/{pid}/io"))?;
    Ok(counts.lines().find_map(|line| line.strip_prefix("rchar: ")).context("no count")?.parse()?)
}

/// About 1 KB, and never the same.
fn prompt() -> String {
    format!("{} {}", Uuid::new_v4(), "Please carry on. ".repeat(60))
}
