//! TLS on each hop, and what a wrong certificate is told.

use anyhow::Result;
use relay_tests::{
    Bound, Run, Service, Stack,
    tls::{issue, secured},
};

use crate::support::text;

#[tokio::test]
async fn every_hop_speaks_tls_and_nothing_else() -> Result<()> {
    let Bound { mut stack, host, target } = secured().await?;
    stack.serve_separately().await?;
    stack.bind("a", &target).await?;
    assert_eq!(stack.relay(&["ask", "a", "hello"]).await?.ok()?.stdout, "re: hello");
    assert_eq!(host.sent(), ["hello"]);

    let status = stack.json(&["status"]).await?;
    let carriers = status["carriers"].as_array().unwrap();
    assert_eq!(carriers.iter().filter(|carrier| carrier["healthy"] == true).count(), 4);
    for port in [7440, 7441, 7442, 7443, 7450] {
        let address = stack.address(port);
        stack.relay(&["health", &format!("https://{address}")]).await?.ok()?;
        let plain = stack.relay(&["health", &format!("http://{address}")]).await?.exits(1)?;
        assert!(plain.stderr.contains("write https://"), "{plain:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_client_is_told_which_setting_does_not_fit_the_certificate() -> Result<()> {
    let Bound { stack, .. } = secured().await?.launch().await?;
    issue(&stack, "other", "relay.example")?;
    for (name, value) in [
        ("RELAY_TLS_CA", "other-ca.pem"),
        ("RELAY_TLS_CA", "ours.key"),
        ("RELAY_TLS_CA", "missing.pem"),
        ("RELAY_TLS_SERVER_NAME", "relay.example"),
    ] {
        let run = Run::of(stack.command(&["bindings"]).env(name, value)).await?.exits(1)?;
        assert!(run.stderr.lines().next().unwrap().contains(name), "{value}: {run:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_carrier_with_a_foreign_certificate_is_not_used() -> Result<()> {
    let Bound { mut stack, .. } = secured().await?;
    issue(&stack, "other", &stack.address(0).ip().to_string())?;
    stack.start(Service::Coordinator).await?;
    let dir = stack.dir().to_owned();
    stack.env("RELAY_TLS_CERT", dir.join("other.pem")).env("RELAY_TLS_KEY", dir.join("other.key"));
    stack.env("RELAY_TLS_CA", dir.join("other-ca.pem")).start(Service::Native).await?;

    let status = stack.env("RELAY_TLS_CA", dir.join("ours-ca.pem")).json(&["status"]).await?;
    let native = status["carriers"].as_array().unwrap().iter().find(|it| it["name"] == "native");
    assert_eq!(native.unwrap()["healthy"], false);
    assert!(text(&native.unwrap()["detail"])?.contains("RELAY_TLS_CA"), "{status}");
    Ok(())
}

#[tokio::test]
async fn a_service_does_not_start_with_an_unusable_key_or_certificate() -> Result<()> {
    let stack = Stack::new()?;
    issue(&stack, "ours", "relay.example")?;
    issue(&stack, "other", "relay.example")?;
    for (certificate, key, named) in [
        ("ours.pem", "", "RELAY_TLS_KEY"),
        ("", "ours.key", "RELAY_TLS_CERT"),
        ("ours.pem", "other.key", "RELAY_TLS_KEY"),
        ("ours.pem", "ours.pem", "RELAY_TLS_KEY"),
        ("ours.key", "ours.key", "RELAY_TLS_CERT"),
        ("missing.pem", "ours.key", "RELAY_TLS_CERT"),
    ] {
        let variables = [("RELAY_TLS_CERT", certificate), ("RELAY_TLS_KEY", key)];
        let line = crate::settings::complaint(&stack, "coordinator", &variables).await?;
        assert!(line.starts_with(&format!("error: {named}: ")), "{line}");
    }
    Ok(())
}
