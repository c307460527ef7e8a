//! A wrong setting or token gives one line that names it.

use std::{fs, net::TcpListener};

use anyhow::{Result, ensure};
use relay_tests::{Bound, Run, Service, Stack};

use crate::support::text;

/// The one line with which `service` refuses to start.
pub async fn complaint(stack: &Stack, service: &str, variables: &[(&str, &str)]) -> Result<String> {
    let mut command = stack.command(&["serve", service]);
    for (name, port) in [("", 7460), ("NATIVE_", 7461), ("BROWSER_", 7462)] {
        command.env(format!("RELAY_{name}LISTEN"), stack.address(port).to_string());
    }
    command.env("RELAY_CARRIERS", format!("native={}", stack.url(Service::Native)));
    let run = Run::of(command.envs(variables.iter().copied())).await?.exits(1)?;
    ensure!(run.stderr.lines().count() == 1, "{variables:?}: {}", run.stderr);
    Ok(run.stderr)
}

#[tokio::test]
async fn a_wrong_value_stops_the_start() -> Result<()> {
    let stack = Stack::new()?;
    let taken = stack.address(7463).to_string();
    let _taken = TcpListener::bind(&taken)?;
    let (nameless, schemeless) = (format!("http://{taken}"), format!("mine={taken}"));
    for (service, name, value) in [
        ("coordinator", "RELAY_LISTEN", "7440"),
        ("coordinator", "RELAY_LISTEN", &taken),
        ("coordinator", "RELAY_CARRIERS", &nameless),
        ("coordinator", "RELAY_CARRIERS", &schemeless),
        ("coordinator", "RELAY_GRACE_PERIOD", "soon"),
        ("coordinator", "RELAY_CALLER_LIMIT", "0"),
        ("coordinator", "RELAY_LOG_FORMAT", "xml"),
        ("coordinator", "RELAY_LOG_LEVEL", "loud"),
        ("coordinator", "RELAY_ALLOW_PLAINTEXT", "maybe"),
        ("coordinator", "RELAY_CARRIER_TOKEN", "two words"),
        ("carrier-native", "RELAY_CARRIER_TOKEN_FILE", "no/such/folder/token"),
        ("carrier-native", "RELAY_CODEX_URL", &taken),
        ("carrier-native", "RELAY_JOURNAL_CAPACITY", "-1"),
        ("carrier-browser", "RELAY_BROWSER_CDP_URL", &taken),
        ("carrier-browser", "RELAY_HOLD_LAPSE", "1ms"),
    ] {
        let line = complaint(&stack, service, &[(name, value)]).await?;
        assert!(line.starts_with(&format!("error: {name}: ")), "{line}");
    }

    fs::write(stack.home().join("relay.toml"), "grace_period = 'soon'")?;
    let line = complaint(&stack, "coordinator", &[]).await?;
    assert!(line.contains("`grace_period` in ") && line.contains("relay.toml"), "{line}");
    Ok(())
}

#[tokio::test]
async fn plaintext_beyond_loopback_needs_the_opt_out() -> Result<()> {
    let stack = Stack::new()?;
    // The port is taken, so a service that gets past the check still opens nothing.
    let taken = TcpListener::bind(stack.address(0))?;
    let address = &*format!("0.0.0.0:{}", taken.local_addr()?.port());
    for (service, name) in [
        ("coordinator", "RELAY_LISTEN"),
        ("carrier-native", "RELAY_NATIVE_LISTEN"),
        ("carrier-native", "RELAY_HOST_LISTEN"),
        ("carrier-browser", "RELAY_BROWSER_LISTEN"),
    ] {
        let refusal = complaint(&stack, service, &[(name, address)]).await?;
        assert!(refusal.contains(name) && refusal.contains("RELAY_ALLOW_PLAINTEXT"), "{refusal}");
        let allowed = [(name, address), ("RELAY_ALLOW_PLAINTEXT", "true")];
        let tried = complaint(&stack, service, &allowed).await?;
        assert!(tried.contains("cannot listen on 0.0.0.0"), "{tried}");
    }
    Ok(())
}

#[tokio::test]
async fn a_wrong_token_is_named_on_either_hop() -> Result<()> {
    let mut rig = Bound::prepare(&[]).await?;
    rig.stack.env("RELAY_CARRIER_TOKEN", "not-the-carriers").up().await?;
    let wrong = rig.run_as("not-a-callers", &["bindings"]).await?.exits(1)?;
    let elsewhere = rig.stack.dir().join("elsewhere");
    let mut missing = rig.stack.command(&["bindings"]);
    missing.env("RELAY_HOME", elsewhere).env("RELAY_URL", rig.stack.url(Service::All));
    for run in [wrong, Run::of(&mut missing).await?.exits(1)?] {
        assert!(run.stderr.lines().next().unwrap().contains("RELAY_TOKEN"), "{run:?}");
        assert!(!run.stderr.contains("not-a-callers"));
    }

    let refusal = rig.stack.relay(&["bind", "a", &rig.target, "--json"]).await?.exits(1)?.json()?;
    assert!(text(&refusal["detail"])?.contains("RELAY_CARRIER_TOKEN"), "{refusal}");
    let log = rig.stack.log(Service::All);
    assert!(log.contains("RELAY_CARRIER_TOKEN") && !log.contains("not-the-carriers"), "{log}");
    Ok(())
}

#[tokio::test]
async fn a_misspelt_name_gets_a_warning() -> Result<()> {
    let stack = Stack::new()?;
    let run = Run::of(stack.command(&["status"]).env("RELAY_GRACE_PERIDO", "1s")).await?;
    assert!(run.stderr.contains("RELAY_GRACE_PERIDO") && run.stderr.contains("`grace_period`?"));
    Ok(())
}
