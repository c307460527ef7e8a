//! The carrier contract, on both ways into a session.

use std::cell::RefCell;

use anyhow::{Context, Result};
use relay_tests::{
    Run, Service,
    claude::Terminal,
    conformance::{self, Driver},
    gate::Gate,
};
use tokio::process::Child;

use crate::rig::Rig;

struct Person {
    rig: Rig,
    session: String,
    terminal: Option<Terminal>,
    /// Their own `claude -p`, where they have no terminal.
    run: RefCell<Option<Child>>,
    busy: Gate,
}

#[async_trait::async_trait(?Send)]
impl Driver for Person {
    async fn conversation(&self) -> Result<String> {
        Ok(format!("claude:{}", self.session))
    }

    async fn times_received(&self, _target: &str, text: &str) -> Result<Option<usize>> {
        Ok(self.rig.copies(&self.session, text)?.into_iter().max())
    }

    fn missing_target(&self) -> Option<String> {
        Some(format!("claude:{}", uuid::Uuid::new_v4()))
    }

    async fn occupy(&self, _target: &str) -> Result<bool> {
        if let Some(terminal) = &self.terminal {
            terminal.enter("Mine.").await?;
        } else {
            let mut command = self.rig.claude.command();
            command.args(["--resume", &self.session, "-p", "Mine."]);
            self.run.replace(Some(command.stdout(std::process::Stdio::null()).spawn()?));
        }
        self.busy.reached().await.map(|()| true)
    }

    async fn vacate(&self, _target: &str) -> Result<()> {
        self.busy.open();
        match &self.terminal {
            Some(terminal) => terminal.screen.shows("Done.").await,
            None => Run::wait(self.run.take().context("no run")?).await?.ok().map(drop),
        }
    }
}

async fn conforms(is_open: bool) -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.stack.start(Service::Native).await?;
    let (url, token) = (rig.stack.url(Service::Native), rig.stack.carrier_token()?);
    let session = rig.claude.session(&[]).await?;
    let terminal = if is_open { Some(rig.claude.resume(&session).await?) } else { None };
    let person = Person { busy: rig.stall("Mine."), rig, session, terminal, run: None.into() };
    conformance::check(&url, &token, &person).await?;

    let records = person.rig.claude.records(&person.session)?;
    let by_inbox = records.iter().any(|record| record["origin"]["kind"] == "peer");
    let headless = records.iter().any(|record| record["hostSaysNotTyped"] == true);
    assert_eq!((by_inbox, headless), (is_open, !is_open));
    Ok(())
}

#[tokio::test]
async fn the_carrier_conforms_on_a_closed_session() -> Result<()> {
    conforms(false).await
}

#[tokio::test]
async fn the_carrier_conforms_on_an_open_session() -> Result<()> {
    conforms(true).await
}
