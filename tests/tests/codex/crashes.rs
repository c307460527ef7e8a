//! `kill -9` of Relay's own processes, at each step of an exchange and of a steer.

use std::time::{Duration, Instant};

use anyhow::Result;
use relay_sdk::v1::ExchangeState;
use relay_tests::{
    Service::{self, Coordinator, Native},
    gate::Gate,
};
use serde_json::Value;

use crate::rig::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Nothing is recorded yet.
    Joining,
    /// The attempt is in the journal, and on its way to Codex.
    Sending,
    /// Codex has taken it, and nobody knows yet.
    Acknowledging,
    /// The model is writing.
    Replying,
    /// The outcome is known, and not stored yet.
    Releasing,
}

const STEPS: [Step; 5] =
    [Step::Joining, Step::Sending, Step::Acknowledging, Step::Replying, Step::Releasing];

impl Rig {
    fn stop_at(&self, step: Step, method: &str, prompt: &str) -> Gate {
        match step {
            Step::Joining => self.tap.hold_call("thread/resume"),
            Step::Sending => self.tap.hold_call(method),
            Step::Acknowledging => self.tap.hold_answer(method),
            Step::Replying => self.stall(prompt),
            Step::Releasing => self.tap.hold_call("thread/unsubscribe"),
        }
    }

    /// Whatever a dead carrier had on the wire is lost with it.
    async fn crash(&mut self, victims: &[Service], gate: &Gate) -> Result<()> {
        victims.iter().try_for_each(|victim| self.stack.kill(*victim))?;
        if victims.contains(&Native) {
            self.tap.cut();
        } else {
            gate.open();
        }
        for victim in victims {
            self.stack.start(*victim).await?;
        }
        gate.open();
        Ok(())
    }

    /// Runs an ask, then a steer, into a crash at each step.
    async fn crash_at_each_step(mut self, victims: &[Service]) -> Result<()> {
        for method in ["turn/start", "turn/steer"] {
            for step in STEPS {
                let (thread, name) = (self.thread().await?, format!("{}-{step:?}", &method[5..]));
                let (command, id) = match method {
                    "turn/start" => (["ask", &thread, &name, "--id", &name], name.clone()),
                    _ => {
                        self.occupy(&thread, "Work.").await?;
                        (["steer", &thread, &name, "--key", &name], format!("steer:{name}"))
                    }
                };
                let command = [&command[..], &["--no-wait", "--send-by=1h"]].concat();
                let (gate, calls) = (self.stop_at(step, method, &name), self.tap.count(method));
                self.stack.json(&command).await?;
                gate.reached().await?;
                self.crash(victims, &gate).await?;
                // A caller that saw the crash would repeat its command.
                self.stack.relay(&command).await?;

                let lost = step == Step::Sending && victims.contains(&Native);
                let result = self.outcome(&id, lost).await?;
                assert_eq!(self.tap.count(method) - calls, 1, "{result:#}");
                let history = self.owner().history(&thread).await?.concat();
                let copies = history.iter().filter(|said| **said == name).count();
                assert_eq!(copies, usize::from(!lost), "{result:#}");
                assert!(self.model.sends(&name) <= copies);
            }
        }
        Ok(())
    }

    async fn outcome(&self, id: &str, lost: bool) -> Result<Value> {
        if lost {
            let result = self.stack.reaches(id, "reason", "request_not_seen").await?;
            assert_eq!(standing(&result), ["uncertain", "unknown", "request_not_seen"]);
            return self.stack.json(&["cancel", id]).await;
        }
        let result = self.finished(id).await?;
        assert_eq!(standing(&result)[..2], ["completed", "delivered"], "{result:#}");
        self.stack.json(&["verify", text(&result["receipt_path"])]).await?;
        Ok(result)
    }
}

#[tokio::test]
async fn a_coordinator_killed_at_any_step_completes_by_itself() -> Result<()> {
    Rig::new(&[]).await?.apart().await?.crash_at_each_step(&[Coordinator]).await
}

#[tokio::test]
async fn a_carrier_killed_at_any_step_never_sends_twice() -> Result<()> {
    Rig::new(&[]).await?.impatient().apart().await?.crash_at_each_step(&[Native]).await
}

#[tokio::test]
async fn both_killed_at_any_step_never_send_twice() -> Result<()> {
    let rig = Rig::new(&[]).await?.impatient().apart().await?;
    rig.crash_at_each_step(&[Native, Coordinator]).await
}

#[tokio::test]
async fn a_carrier_killed_in_its_last_check_sends_when_it_is_back() -> Result<()> {
    const READ: &str = "thread/turns/list";
    let mut rig = Rig::new(&[]).await?.apart().await?;
    let thread = rig.thread().await?;
    let mut gate = rig.tap.hold_call(READ);
    rig.begin(&thread, "x", "Once.").await?;
    // The reads that find the boundary come before the attempt.
    loop {
        gate.reached().await?;
        if rig.stack.client().await?.exchange("x").await?.state() == ExchangeState::Sending {
            break;
        }
        std::mem::replace(&mut gate, rig.tap.hold_call(READ)).open();
    }
    rig.crash(&[Native], &gate).await?;
    let result = rig.settled("x").await?;
    assert_eq!(standing(&result), COMPLETED);
    assert_eq!(attempts(&result)[0]["reason"], "sealed");
    assert_eq!(rig.model.sends("Once."), 1);
    Ok(())
}

/// The steps above are those that show on the wire. This spreads kills over all that lies between.
#[tokio::test]
async fn a_coordinator_killed_at_any_moment_completes_by_itself() -> Result<()> {
    const KILLS: u32 = 16;
    let mut rig = Rig::new(&[]).await?.apart().await?;
    let thread = rig.thread().await?;
    let began = Instant::now();
    rig.stack.client().await?.ask(&thread, "timed", "Timed.").await?;
    let whole = began.elapsed().min(Duration::from_secs(1));

    for kill in 0..KILLS {
        let id = format!("kill-{kill}");
        let client = rig.stack.client().await?;
        let _ = tokio::time::timeout(whole * kill / KILLS, client.ask(&thread, &id, &id)).await;
        rig.stack.restart(Coordinator).await?;
        let result = rig.stack.json(&["ask", &thread, &id, "--id", &id]).await?;
        assert_eq!((reply(&result), rig.model.sends(&id)), (&*format!("You said: {id}"), 1));
    }
    assert_eq!(rig.tap.count("turn/start"), KILLS as usize + 1);
    Ok(())
}

#[tokio::test]
async fn a_diff_and_a_glob_reach_the_model_once_across_a_crash() -> Result<()> {
    let mut rig = Rig::new(&[]).await?.apart().await?;
    let (thread, folder) = (rig.thread().await?, rig.stack.dir().to_owned());
    for (name, text) in [("a.rs", "one\n"), ("b.rs", "two\n"), ("diff", "-old\n+new\n")] {
        std::fs::write(folder.join(name), text)?;
    }
    let ask = async |rig: &Rig, last: &str| {
        let args = ["ask", &thread, "Safe?", "--file", "*.rs", "--id", "x", last];
        let diff = std::fs::File::open(folder.join("diff"))?;
        relay_tests::Run::of(rig.stack.command(&args).stdin(diff)).await?.ok()
    };
    let gate = rig.stop_at(Step::Acknowledging, "turn/start", "");
    ask(&rig, "--no-wait").await?;
    gate.reached().await?;
    rig.crash(&[Coordinator, Native], &gate).await?;
    assert_eq!(standing(&ask(&rig, "--json").await?.json()?), COMPLETED);

    let sent = "Safe?\n\nFile: a.rs\n```rs\none\n```\n\nFile: b.rs\n```rs\ntwo\n```\n\n\
                Piped input:\n```\n-old\n+new\n```";
    assert_eq!(rig.model.sends(sent), 1);
    Ok(())
}
