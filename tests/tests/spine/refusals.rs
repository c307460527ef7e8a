//! Bad input and a bad machine: a clear error, nothing sent and nothing lost.

use anyhow::Result;
use relay_proto::v1::StartExchangeRequest;

use crate::rig::{Rig, request};

#[tokio::test]
async fn a_bad_request_is_refused_with_its_cause_and_remedy() -> Result<()> {
    let rig = Rig::start().await?;
    rig.stack.json(&["bind", "read-only", &rig.target]).await?;
    let good = || request("x", "hi");
    let annotations = [("k".to_owned(), "v".repeat(64 << 10))].into();
    for (bad, reason) in [
        (request("../x", "hi"), "invalid_id"),
        (request(&"x".repeat(201), "hi"), "invalid_id"),
        (request("x", ""), "request_empty"),
        (request("x", &"x".repeat((4 << 20) + 1)), "request_too_large"),
        (StartExchangeRequest { request: vec![0xff], ..good() }, "request_not_utf8"),
        (StartExchangeRequest { annotations, ..good() }, "annotations_too_large"),
        (StartExchangeRequest { binding: "b".into(), ..good() }, "binding_not_found"),
        (StartExchangeRequest { binding: "read-only".into(), ..good() }, "send_not_granted"),
        (StartExchangeRequest { resend: 99, ..good() }, "invalid_request"),
    ] {
        let error = rig.client.start(bad).await.unwrap_err();
        assert_eq!(error.reason(), reason);
        assert!(!error.remedy().is_empty(), "{reason}");
    }
    assert_eq!(rig.host.submits(), 0);
    assert_eq!(rig.client.ask("a", "x", "hi").await?.remote_assistant_text(), "re: hi");
    Ok(())
}

// Only Linux lets one process change another's limits.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_refuses_new_work_and_loses_none() -> Result<()> {
    use relay_proto::v1::ExchangeState::*;
    use relay_tests::{Service, wait_until};
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let mut rig = Rig::with(|_, host| host.reply_manually()).await?;
    rig.begin("old", "old").await?;
    rig.reaches("old", Awaiting).await?;
    let pid = Pid::from_raw(rig.stack.process(Service::Coordinator)?.id() as i32);
    let room = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None });

    room(Some(0))?;
    let refused = rig.stack.relay(&["ask", "a", "new", "--id", "new"]).await?.exits(1)?;
    assert!(refused.stderr.contains("disk"), "{}", refused.stderr);
    rig.host.finish(&rig.target, "kept");
    wait_until("the reply to be read", async || !rig.host.is_held(&rig.target)).await?;
    assert_eq!(rig.host.sent(), ["old"]);

    room(None)?;
    let receipt = rig.reaches("old", Completed).await?;
    assert_eq!(receipt.remote_assistant_text(), "kept");
    let verify = ["verify", receipt.receipt_path()];
    wait_until("its files", async || rig.stack.json(&verify).await.is_ok()).await?;
    rig.host.reply_with(|_| Some("fine".into()));
    assert_eq!(rig.client.ask("a", "new", "new").await?.remote_assistant_text(), "fine");
    assert_eq!(rig.host.sent(), ["old", "new"]);
    Ok(())
}

#[tokio::test]
async fn a_second_coordinator_on_one_home_is_refused() -> Result<()> {
    let rig = Rig::start().await?;
    let listen = rig.stack.address(7470).to_string();
    let second = rig.stack.relay(&["serve", "coordinator", "--listen", &listen]).await?.exits(1)?;
    assert!(second.stderr.contains("RELAY_HOME"), "{}", second.stderr);
    assert_eq!(rig.stack.json(&["ask", "a", "hi"]).await?["remote_assistant_text"], "re: hi");
    Ok(())
}
