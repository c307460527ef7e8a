//! The carrier contract, on `relay serve carrier-native`.

use anyhow::Result;
use relay_tests::{
    Service,
    conformance::{self, Driver},
    gate::Gate,
    model::Reply,
};

use crate::rig::Rig;

struct Person {
    rig: Rig,
    thread: String,
    busy: Gate,
}

#[async_trait::async_trait(?Send)]
impl Driver for Person {
    async fn conversation(&self) -> Result<String> {
        Ok(format!("codex:{}", self.thread))
    }

    async fn times_received(&self, _target: &str, text: &str) -> Result<Option<usize>> {
        Ok(Some(self.rig.model.sends(text)))
    }

    fn missing_target(&self) -> Option<String> {
        Some(format!("codex:{}", uuid::Uuid::now_v7()))
    }

    async fn occupy(&self, _target: &str) -> Result<bool> {
        self.rig.model.on("Mine.", Reply::new().wait(&self.busy).answer("Yours."));
        self.rig.owner().say(&self.thread, "Mine.").await?;
        self.busy.reached().await.map(|()| true)
    }

    async fn vacate(&self, _target: &str) -> Result<()> {
        let turn = self.rig.owner().last_turn(&self.thread).await?;
        self.busy.open();
        self.rig.owner().turn_ended(&turn).await
    }
}

#[tokio::test]
async fn the_native_carrier_conforms() -> Result<()> {
    let mut rig = Rig::new(&[]).await?;
    rig.stack.start(Service::Native).await?;
    let (url, token) = (rig.stack.url(Service::Native), rig.stack.carrier_token()?);
    let person = Person { thread: rig.owner().thread().await?, rig, busy: Gate::new() };
    conformance::check(&url, &token, &person).await
}
