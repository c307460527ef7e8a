//! `relay loop`, with the real OpenCode as its worker.

mod failures;
mod formats;
mod goals;
mod instructions;
mod ownership;
mod people;
mod rounds;
mod tripwire;

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use relay_tests::{
    Run, Stack, TestHost, collector::Collector, gate::Gate, model::Reply, opencode::OpenCode,
    wait_for, wait_until,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

/// A running stack whose binding `advisor` is a test conversation. Unless told otherwise the advisor
/// answers `Step 0.`, `Step 1.` and so on, and the worker answers `x` with `You said: x`.
struct Rig {
    opencode: OpenCode,
    stack: Stack,
    advisor: Arc<TestHost>,
    target: String,
    collector: Collector,
}

impl Rig {
    async fn start(instruction: &str) -> Result<Self> {
        let (opencode, advisor) = (OpenCode::start().await?, TestHost::new("test"));
        let mut stack = opencode.stack()?;
        let mut replies = 0..;
        advisor.reply_with(move |_| replies.next().map(|number| format!("Step {number}.")));
        stack.add_carrier("test", advisor.clone()).await?;
        stack.env("RELAY_GRACE_PERIOD", "3s").up().await?;
        let collector = Collector::start(stack.address(7471))?;
        let mut rig = Self { opencode, stack, advisor, target: String::new(), collector };
        rig.target = rig.conversation("advisor", instruction).await?;
        Ok(rig)
    }

    /// Binds a new conversation that ends with `instruction`.
    async fn conversation(&self, name: &str, instruction: &str) -> Result<String> {
        let target = self.advisor.conversation();
        self.advisor.say(&target, "What now?");
        self.advisor.finish(&target, instruction);
        self.stack.bind(name, &target).await.map(|_| target)
    }

    fn command(&self, advisor: &str, flags: &[&str]) -> Command {
        let mut command = self.stack.command(&["loop", advisor, "--json"]);
        if !flags.contains(&"--dir") {
            command.args(["--dir", self.opencode.project.dir()]);
        }
        command.args(flags).env("RELAY_LOG_FORMAT", "json");
        command.env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &self.collector.url);
        command.env("OTEL_BSP_SCHEDULE_DELAY", "50");
        command
    }

    fn spawn(&self, flags: &[&str]) -> Result<Running> {
        Running::start(&self.stack, &mut self.command("advisor", flags))
    }

    /// Runs one round of `advisor`'s loop, or tries to.
    async fn round(&self, advisor: &str) -> Result<Run> {
        Run::of(&mut self.command(advisor, &["--max-rounds", "1"])).await
    }

    async fn status(&self) -> Result<Value> {
        Ok(self.stack.json(&["loop", "status", "advisor"]).await?["loops"][0].take())
    }

    /// Every instruction in the session of `advisor`'s worker, by OpenCode's own history.
    async fn instructions(&self) -> Result<Vec<String>> {
        self.opencode.prompts(self.status().await?["session"].as_str().context("no session")?).await
    }

    /// Holds the worker in its next turn.
    fn hold_worker(&self, answer: &str) -> Gate {
        let gate = Gate::new();
        self.opencode.model().next(Reply::new().wait(&gate).answer(answer));
        gate
    }

    /// Fails unless `log` has an event with all of `fields`, and the trace has one of its name.
    async fn reported(&self, log: &str, fields: Value) -> Result<()> {
        ensure!(has_event(log, &fields), "no event {fields} in\n{log}");
        let name = format!("loop.{}", fields["event"].as_str().context("no name")?);
        wait_until(&name, async || self.collector.spans().iter().any(|span| span.name == name))
            .await
    }
}

fn has_event(log: &str, fields: &Value) -> bool {
    let mut events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let wanted = || fields.as_object().into_iter().flatten();
    events.any(|event| wanted().all(|(key, value)| event[key] == *value))
}

/// Fails unless the loop stopped with this exit code and reason.
fn stopped(run: Run, code: i32, reason: &str) -> Result<Run> {
    let run = run.exits(code)?;
    ensure!(run.json()?["reason"] == reason, "not {reason}: {run:?}");
    Ok(run)
}

/// A loop in the background, killed when dropped.
struct Running {
    child: Child,
    log: PathBuf,
}

impl Running {
    fn start(stack: &Stack, command: &mut Command) -> Result<Self> {
        let log = stack.dir().join(format!("loop-{}.log", fastrand::u64(..)));
        Ok(Self { child: command.stderr(Stdio::from(File::create(&log)?)).spawn()?, log })
    }

    fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    async fn until(&mut self, holds: impl Fn(&str) -> bool) -> Result<()> {
        let seen = wait_for("the loop's log", async || {
            let ended = self.child.try_wait()?;
            let is_seen = holds(&self.log());
            ensure!(is_seen || ended.is_none(), "the loop has ended");
            Ok(is_seen.then_some(()))
        });
        seen.await.with_context(|| self.log())
    }

    async fn says(&mut self, text: &str) -> Result<()> {
        self.until(|log| log.contains(text)).await
    }

    async fn end(self) -> Result<Run> {
        let run = Run::wait(self.child).await;
        let stderr = fs::read_to_string(&self.log)?;
        Ok(Run { stderr: stderr.clone(), ..run.context(stderr)? })
    }
}

/// Ctrl-C.
fn interrupt(child: &Child) -> Result<()> {
    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    Ok(kill_process(pid.context("it has ended")?, Signal::INT)?)
}
