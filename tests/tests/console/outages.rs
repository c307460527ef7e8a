//! A coordinator that is far away, killed, frozen or no longer ours to use.

use anyhow::Result;
use relay_tests::{Bound, Service, Stack, browser::Engine, tls::secured};
use rustix::process::Signal;

use crate::rig::{Rig, with_host};

#[tokio::test]
async fn the_last_list_stays_and_is_marked_until_the_coordinator_is_back() -> Result<()> {
    let (stack, host) = with_host().await?;
    stack.bind("worker", &host.conversation()).await?;
    stack.json(&["ask", "worker", "Before"]).await?;
    let mut rig = Rig::at(stack, "Exchanges").await?;
    rig.open_exchange("Before").await?;
    rig.resize(390, 780).await?;
    let is_stale = async |rig: &Rig, why| {
        rig.sees("#outage", why).await?;
        rig.sees("#outage", "What you see is from").await?;
        rig.sees("#reply", "re: Before").await
    };

    rig.stack.process(Service::All)?.signal(Signal::STOP)?;
    is_stale(&rig, "has not answered").await?;
    rig.stack.process(Service::All)?.signal(Signal::CONT)?;
    rig.lacks("#outage .banner", "").await?;

    rig.stack.kill(Service::All)?;
    is_stale(&rig, "Start Relay").await?;
    let watch = "new Promise(done => {
        const observer = new MutationObserver(() => done('the pane changed'));
        observer.observe(exchanges, { subtree: true, childList: true, attributes: true });
        setTimeout(done, 2500, 'steady');
    })";
    assert_eq!(rig.tab.eval(watch).await?, "steady");
    rig.stack.up().await?;
    rig.lacks("#outage .banner", "").await?;
    rig.click(".back", "All").await?;
    rig.stack.json(&["ask", "worker", "After"]).await?;
    rig.sees("#list .entry", "After").await?;

    rig.stack.json(&["down"]).await?;
    rig.sees("#outage", "The console does not answer").await?;
    rig.sees("#list .entry", "Before").await
}

#[tokio::test]
async fn on_a_remote_coordinator_it_can_do_what_its_token_may_and_no_more() -> Result<()> {
    let Bound { stack: remote, host, .. } = secured().await?.launch().await?;
    for name in ["readable", "hidden"] {
        remote.bind(name, &host.conversation()).await?;
    }
    remote.json(&["ask", "a", "Not theirs", "--id", "private"]).await?;
    let secret = remote.caller("desk", &["--send", "a", "--read", "readable"]).await?;
    let mut stack = Stack::new()?;
    stack.env("RELAY_URL", remote.coordinator_url()).env("RELAY_TOKEN", secret);
    stack.env("RELAY_TLS_CA", remote.dir().join("ours-ca.pem"));

    let rig = Rig::talking(stack, "readable", Engine::Chromium).await?;
    assert_eq!(rig.texts("#bindings strong").await?, ["a", "readable"]);
    rig.fill("#message", "Not allowed").await?;
    rig.press("Ask").await?;
    rig.sees("#composer-problem", "desk").await?;
    rig.click("#bindings .entry:first-child", "").await?;
    rig.sees("#turns", "Not theirs").await?;
    rig.send("Over TLS", "Ask").await?;
    rig.click("#turns a", "Relayed by desk").await?;
    rig.sees("#verdict", "its own disk were not checked").await?;
    assert_eq!(rig.texts("#list strong").await?, ["Over TLS"]);
    assert_eq!(host.sent(), ["Not theirs", "Over TLS"]);

    remote.json(&["token", "revoke", "desk"]).await?;
    rig.sees("#outage", "revoked").await?;
    rig.sees("#list .entry", "Over TLS").await
}
