//! The carrier contract, on `relay serve carrier-native`.

use anyhow::Result;
use relay_tests::{
    Service,
    conformance::{self, Driver},
    gate::Gate,
    model::Reply,
    opencode2::OpenCode2,
};

struct Person {
    opencode: OpenCode2,
    session: String,
    busy: Gate,
}

#[async_trait::async_trait(?Send)]
impl Driver for Person {
    async fn conversation(&self) -> Result<String> {
        self.opencode.turn(&self.session, "Hello.").await?;
        Ok(format!("opencode:{}", self.session))
    }

    async fn times_received(&self, _target: &str, text: &str) -> Result<Option<usize>> {
        Ok(Some(self.opencode.model().sends(text)))
    }

    fn missing_target(&self) -> Option<String> {
        Some("opencode:ses_000000000000aaaaaaaaaaaaaa".into())
    }

    async fn occupy(&self, _target: &str) -> Result<bool> {
        self.opencode.model().next(Reply::new().wait(&self.busy).answer("Yours."));
        self.opencode.say(&self.session, "Mine.").await?;
        self.busy.reached().await.map(|()| true)
    }

    async fn vacate(&self, _target: &str) -> Result<()> {
        self.busy.open();
        self.opencode.idle(&self.session).await
    }
}

#[tokio::test]
async fn the_native_carrier_conforms() -> Result<()> {
    let opencode = OpenCode2::start().await?;
    let mut stack = opencode.stack()?;
    stack.start(Service::Native).await?;
    let person = Person { session: opencode.session().await?, opencode, busy: Gate::new() };
    conformance::check(&stack.url(Service::Native), &stack.carrier_token()?, &person).await
}
