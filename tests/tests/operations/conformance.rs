//! The conformance suite itself: it passes the shared shell and catches carriers that misbehave.

use std::{fs, sync::Arc};

use anyhow::Result;
use relay_carrier::{Action, Host, Placement};
use relay_proto::carrier::{observe_request::Window, *};
use relay_service::Trust;
use relay_tests::{
    Process, Run, Stack, TestHost,
    conformance::{self, Driver},
    wait_for,
};

struct Backstage(Arc<TestHost>);

#[async_trait::async_trait(?Send)]
impl Driver for Backstage {
    async fn conversation(&self) -> Result<String> {
        Ok(self.0.conversation())
    }

    async fn times_received(&self, _: &str, text: &str) -> Result<Option<usize>> {
        Ok(Some(self.0.sent().iter().filter(|sent| *sent == text).count()))
    }

    fn missing_target(&self) -> Option<String> {
        Some("test:missing".into())
    }

    async fn occupy(&self, target: &str) -> Result<bool> {
        self.0.say(target, "someone else's question");
        Ok(true)
    }

    async fn vacate(&self, target: &str) -> Result<()> {
        self.0.finish(target, "someone else's answer");
        Ok(())
    }
}

async fn failures(carrier: Arc<dyn Host>, host: Arc<TestHost>) -> Result<Vec<&'static str>> {
    let mut stack = Stack::new()?;
    stack.add_carrier("test", carrier).await?;
    let token = stack.carrier_token()?;
    let url = stack.carrier("test")?.url();
    let report = conformance::run(url, &token, &Trust::default(), &Backstage(host)).await?;
    eprintln!("{report}");
    Ok(report.failures())
}

#[tokio::test]
async fn the_test_host_conforms_with_and_without_events() -> Result<()> {
    for capable in [true, false] {
        let host = TestHost::new("test");
        host.set(|switches| {
            switches.route.gets_events = capable;
            switches.route.stores_attempt_id = capable;
            switches.route.max_characters = 1000;
            switches.route.forbidden_characters = "\r".into();
        });
        assert_eq!(failures(host.clone(), host).await?, [""; 0]);
    }
    Ok(())
}

/// Sends wherever the conversation happens to end, and says so only if `honest`.
struct Careless {
    host: Arc<TestHost>,
    honest: bool,
}

#[async_trait::async_trait]
impl Host for Careless {
    fn routes(&self) -> Vec<Route> {
        self.host.routes()
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        self.host.observe(request).await
    }

    async fn submit(&self, action: Action) -> Fate {
        let fate = self.host.submit(action.clone()).await;
        if fate.obstacle.as_ref().map(Obstacle::code) != Some(ObstacleCode::BoundaryMoved) {
            return fate;
        }
        let (target, window) = (action.target.clone(), Some(Window::LastTurns(1)));
        let read = self.observe(ObserveRequest { target, window, ..Default::default() }).await;
        let last = read.turns[0].messages.last().map(|message| message.id.clone());
        let second = self.host.submit(Action { placement: Placement::After(last), ..action }).await;
        if self.honest { second } else { fate }
    }

    async fn release(&self, target: &str) -> Cleanup {
        self.host.release(target).await
    }
}

#[tokio::test]
async fn a_carrier_that_ignores_the_boundary_fails_even_if_it_denies_sending() -> Result<()> {
    for honest in [true, false] {
        let host = TestHost::new("test");
        let failed = failures(Arc::new(Careless { host: host.clone(), honest }), host).await?;
        assert!(failed.contains(&"nothing_refused_arrives_later"), "{failed:?}");
        assert_eq!(failed.contains(&"a_moved_boundary_is_not_accepted"), honest);
    }
    Ok(())
}

#[tokio::test]
async fn the_command_checks_a_carrier_by_its_address() -> Result<()> {
    let host = TestHost::new("third");
    let mut stack = Stack::new()?;
    stack.env("RELAY_CARRIER_TOKEN", "shared-secret");
    stack.add_carrier("third", host.clone()).await?;
    let mut command = stack.program(env!("CARGO_BIN_EXE_conformance"));
    command.args([stack.carrier("third")?.url(), &host.conversation()]);
    let run = Run::of(&mut command.into()).await?.ok()?;
    assert!(run.stdout.contains("ok       a sealed attempt never runs"), "{}", run.stdout);
    assert!(run.stdout.contains("skipped  a busy target is not sent to"), "{}", run.stdout);
    Ok(())
}

/// The steps of `docs/carriers.md`.
#[tokio::test]
async fn the_example_carrier_conforms_and_serves_an_exchange() -> Result<()> {
    let mut stack = Stack::new()?;
    let (address, note) = (stack.address(7450), stack.dir().join("first"));
    let url = format!("http://{address}");
    stack.env("RELAY_CARRIER_TOKEN", "shared-secret").env("RELAY_CARRIERS", format!("notes={url}"));
    fs::write(&note, "")?;
    let mut carrier = stack.program(env!("CARGO_BIN_EXE_notes-carrier"));
    carrier.arg(".").env("RELAY_NOTES_LISTEN", address.to_string());
    let _carrier = Process::spawn(&mut carrier, &stack.dir().join("notes.log"))?;
    wait_for("the carrier", async || Ok(stack.relay(&["health", &url]).await?.ok().ok())).await?;

    let mut suite = stack.program(env!("CARGO_BIN_EXE_conformance"));
    suite.args([&url, "notes:first", "--missing", "notes:none"]);
    Run::of(&mut suite.into()).await?.ok()?;

    stack.up().await?;
    stack.bind("first", "notes:first").await?;
    assert_eq!(stack.relay(&["ask", "first", "Hello"]).await?.ok()?.stdout, "You said: Hello");
    assert_eq!(fs::read_to_string(note)?.matches("Hello").count(), 1);
    Ok(())
}
