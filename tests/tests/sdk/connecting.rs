//! Finding the coordinator, and finding it again.

use std::{fs, io::ErrorKind, net::TcpListener};

use anyhow::Result;
use relay_tests::{Bound, Run, Service, Stack, says, tls::secured};
use serde_json::json;

use crate::caller::{Caller, Sdk, for_each_sdk, python};

for_each_sdk!(
    speaks_tls_to_a_url,
    follows_a_local_stack_to_another_port,
    says_why_the_stack_does_not_start
);

async fn speaks_tls_to_a_url(sdk: Sdk) -> Result<()> {
    let rig = secured().await?.launch().await?;
    let (url, token) = (rig.coordinator_url(), rig.caller("ci", &["--send", "a"]).await?);
    let (ca, name) = (rig.dir().join("ours-ca.pem"), "0af7651916cd43dd8448eb211c80319c");
    let (mut elsewhere, proxy) = (Stack::on_redb()?, TcpListener::bind("127.0.0.1:0")?);
    elsewhere.env("TRACEPARENT", format!("00-{name}-b7ad6b7169203331-01"));
    elsewhere.env("https_proxy", format!("http://{}", proxy.local_addr()?));
    elsewhere.env("no_proxy", "").env("NO_PROXY", "");
    let ask = async |options| {
        Caller::with(sdk, &elsewhere, options)?.call("ask", &["a", "hi"], json!({"id": "x"})).await
    };
    let untrusted = ask(json!({"url": url, "token": token})).await?;
    assert_eq!(untrusted["reason"], "coordinator_unreachable");
    let misnamed = ask(json!({"url": url, "token": token, "tlsCa": ca, "tlsServerName": "other"}));
    assert_eq!(misnamed.await?["reason"], "coordinator_unreachable");
    let stranger = ask(json!({"url": url, "token": "wrong", "tlsCa": ca})).await?;
    assert_eq!(stranger["error"], json!(["Refused", "RelayError"]));
    says(&stranger["message"], "relay token create");
    assert_eq!(rig.host.sent(), [""; 0]);

    let reply = ask(json!({"url": url, "token": token, "tlsCa": ca})).await?;
    assert_eq!([&reply["ok"]["text"], &reply["ok"]["exchange"]["trace_id"]], ["re: hi", name]);
    // Without options, the command line's own TLS settings count.
    Caller::new(sdk, &rig)?.ok("read", &["a"], json!({})).await?;
    proxy.set_nonblocking(true)?;
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    Ok(())
}

async fn follows_a_local_stack_to_another_port(sdk: Sdk) -> Result<()> {
    let mut rig = Bound::start_with("test", |_, host| host.model = Box::new(|_| None)).await?;
    let mut caller = Caller::new(sdk, &rig)?;
    caller.begin("ask", &["a", "hi"], json!({"id": "x"})).await?;
    relay_tests::wait_until("the send", async || !rig.host.sent().is_empty()).await?;
    rig.stack.kill(Service::All)?;
    let moved = rig.address(7469).to_string();
    rig.json(&["up", "--detach", "--listen", &moved]).await?;
    rig.host.finish(&rig.target, "moved");
    assert_eq!(caller.next().await?["ok"]["text"], "moved");

    // A new call starts the stack, as a new command would.
    rig.json(&["down"]).await?;
    assert_eq!(caller.ok("wait", &["x"], json!({})).await?["text"], "moved");
    assert_eq!(rig.host.sent(), ["hi"]);
    caller.end().await
}

async fn says_why_the_stack_does_not_start(sdk: Sdk) -> Result<()> {
    let stack = Stack::on_redb()?;
    fs::create_dir(stack.home())?;
    fs::write(stack.home().join("relay.toml"), "grace_period = 'soon'")?;
    let failed = Caller::new(sdk, &stack)?.call("read", &["a"], json!({})).await?;
    assert_eq!(failed["error"], json!(["RelayError", "Unreachable"]));
    says(&failed["message"], "grace_period");
    Ok(())
}

#[tokio::test]
async fn an_async_client_outlives_its_first_event_loop() -> Result<()> {
    let rig = Bound::start().await?;
    let program = "import asyncio, model_relay
relay = model_relay.AsyncClient()
for id in 'xy':
    print(asyncio.run(relay.ask('a', id, id=id)).text)";
    assert_eq!(Run::of(python(&rig)?.args(["-c", program])).await?.ok()?.stdout, "re: x\nre: y\n");
    Ok(())
}
