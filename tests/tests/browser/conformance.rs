//! The carrier contract, by each transport and in each layout.

use anyhow::Result;
use relay_tests::{
    Service,
    browser::{Rig, Setup},
    conformance::{self, Driver},
    replica::{Chat, Layout, Page, Step},
};

in_both_browsers!(scenarios);

#[tokio::test(flavor = "multi_thread")]
async fn chromium_with_the_extension() -> Result<()> {
    scenarios(Setup::ChromiumExtension).await
}

async fn scenarios(setup: Setup) -> Result<()> {
    let mut rig = Rig::new(setup).await?;
    rig.stack.start(Service::Browser).await?;
    together![conforms(&rig, Layout::Shell), conforms(&rig, Layout::Classic)].await
}

async fn conforms(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _) = rig.open(Page::of(layout)).await?;
    let (url, token) = (rig.stack.url(Service::Browser), rig.stack.carrier_token()?);
    conformance::check(&url, &token, &Backstage(chat)).await
}

struct Backstage(Chat);

#[async_trait::async_trait(?Send)]
impl Driver for Backstage {
    async fn conversation(&self) -> Result<String> {
        Ok(self.0.target())
    }

    async fn times_received(&self, _: &str, text: &str) -> Result<Option<usize>> {
        let log = self.0.log().await?;
        Ok(Some(log.received.iter().filter(|received| *received == text).count()))
    }

    fn missing_target(&self) -> Option<String> {
        Some(format!("chatgpt:{}", uuid::Uuid::new_v4()))
    }

    async fn occupy(&self, _: &str) -> Result<bool> {
        self.0.script([Step::write("Someone else's answer.")]);
        self.0.play([Step::Ask("Someone else's question".into())]).await;
        Ok(true)
    }

    async fn vacate(&self, _: &str) -> Result<()> {
        self.0.play([Step::Finish]).await;
        Ok(())
    }
}
