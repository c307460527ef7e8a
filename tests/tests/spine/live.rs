//! Live text through the API.

use anyhow::Result;
use futures_util::TryStreamExt;
use relay_proto::v1::LiveKind::Text;
use relay_tests::{Bound, Service, assert_gone, daily::live_text};

#[tokio::test]
async fn it_outlives_the_coordinator_is_never_stored_and_a_stalled_watcher_holds_up_nothing()
-> Result<()> {
    let mut relay = Bound::start().await?;
    let client = relay.client().await?;
    relay.host.reply_manually();
    relay.begin("x").await?;
    let live = relay.host.live(&relay.target).await;
    live.append("a", "passing words");
    live_text(&client, "x", |parts| parts == [(Text, "passing words")]).await?;
    relay.stack.restart(Service::All).await?;
    live_text(&client, "x", |parts| parts == [(Text, "passing words")]).await?;

    // Far more than fits between the coordinator and a watcher who reads nothing.
    let mut stalled = relay.client().await?.tail("x");
    stalled.try_next().await?;
    for letter in 'a'..='p' {
        let text = letter.to_string().repeat(900_000);
        live.set("b", &text);
        live_text(&client, "x", |parts| parts.get(1) == Some(&(Text, &text))).await?;
    }
    relay.host.finish(&relay.target, "bound");
    assert_eq!(client.wait("x", None).await?.remote_assistant_text(), "bound");
    let last = stalled.try_collect::<Vec<_>>().await?.pop().and_then(|change| change.exchange);
    assert_eq!(last.unwrap().remote_assistant_text(), "bound");
    assert_gone(relay.dir(), "passing words");

    let secret = relay.caller("other", &["--send", "a"]).await?;
    assert_eq!(
        relay.refusal(&secret, &["tail", "x", "--caller", "local"]).await?,
        "exchange_not_found"
    );
    Ok(())
}
