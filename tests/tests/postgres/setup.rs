//! Reaching the database, and the set-ups that a coordinator refuses.

use std::fs;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use relay_tests::{Service::Coordinator, Stack, TestHost};
use scratch_postgres::Server;

use crate::rig::Rig;

/// What a coordinator says as it refuses to start.
async fn refusal(stack: &Stack) -> Result<String> {
    Ok(stack.relay(&["serve", "coordinator", "--listen=127.0.0.1:0"]).await?.exits(1)?.stderr)
}

fn authority(name: &str) -> Result<CertifiedIssuer<'static, KeyPair>> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_user_connects_with_a_password_over_verified_tls() -> Result<()> {
    let server = Server::prepare(&["ssl = on", "fsync = off"])?;
    let (ours, key) = (authority("ours")?, KeyPair::generate()?);
    let certificate = CertificateParams::new([server.address().ip().to_string()])?;
    server.write("server.crt", &certificate.signed_by(&key, &ours)?.pem())?;
    server.write("server.key", &key.serialize_pem())?;
    server
        .write("pg_hba.conf", "host all postgres all trust\nhostssl all relay all scram-sha-256")?;
    server.resume()?;
    let mut rig = Rig::on(&server).await?;
    rig.database.sql(
        "CREATE ROLE relay LOGIN PASSWORD 'p@ss hunter2'; CREATE SCHEMA AUTHORIZATION relay",
    )?;
    let url = rig.database.url.replace("postgres@", "relay:p%40ss%20hunter2@");
    let file = |name: &str, text: &str| {
        let path = rig.workstation.dir().join(name);
        fs::write(&path, text).map(|()| path.display().to_string())
    };
    let (right, wrong) =
        (file("ours.pem", &ours.pem())?, file("other.pem", &authority("other")?.pem())?);
    let url_file =
        file("url", &format!("\u{feff}{url}?sslmode=verify-full&channel_binding=require\r\n"))?;

    let other_name = url.replace(&server.address().ip().to_string(), "localhost");
    let other_name = format!("{other_name}?hostaddr={}", server.address().ip());
    for (url, authority, words) in [
        (url.clone(), "", "no encryption"),
        (format!("{url}?sslmode=require"), "", "invalid peer certificate"),
        (url.clone(), &wrong, "invalid peer certificate"),
        (other_name, &right, "not valid for name"),
        (url.replace("p%40ss", "wrong"), &right, "password authentication failed"),
        (url.clone(), &url_file, "RELAY_DATABASE_TLS_CA: the file holds no valid PEM"),
    ] {
        let mut stack = rig.machine()?;
        let said =
            refusal(stack.env("RELAY_DATABASE_URL", url).env("RELAY_DATABASE_TLS_CA", authority))
                .await?;
        assert!(said.contains(words) && !said.contains("hunter2"), "{said}");
    }

    let variables = [
        ("RELAY_DATABASE_URL", ""),
        ("RELAY_DATABASE_URL_FILE", &url_file),
        ("RELAY_DATABASE_TLS_CA", &right),
    ];
    let node = rig.join_with(&variables).await?;
    assert_eq!(node.client.ask("a", "x", "hello").await?.remote_assistant_text(), "re: hello");
    let secured = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'relay'";
    assert_eq!(rig.database.sql(secured)?, "t");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_setting_is_named_and_leaves_the_home_as_it_was() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (url, closed) = (rig.database.url.clone(), rig.workstation.address(7468));
    for (name, value, words) in [
        (
            "RELAY_DATABASE_URL",
            "mysql://db".into(),
            "RELAY_DATABASE_URL: it is not a PostgreSQL URL",
        ),
        ("RELAY_DATABASE_URL", format!("postgres://me@{closed}/db"), "Connection refused"),
        ("RELAY_DATABASE_URL", format!("{url}x"), "does not exist"),
        ("RELAY_DATABASE_URL", format!("{url}?sslmode=require"), "does not support TLS"),
        ("RELAY_DATABASE_URL", format!("{url}?sslrootcert=ca.pem"), "RELAY_DATABASE_TLS_CA"),
        ("RELAY_LEASE", "10ms".into(), "RELAY_LEASE: it must be from 1s to 1h"),
        ("RELAY_DATABASE_CONNECTIONS", "0".into(), "RELAY_DATABASE_CONNECTIONS: it must be"),
    ] {
        let mut stack = rig.machine()?;
        let said = refusal(stack.env(name, value)).await?;
        assert!(said.contains(words), "{said}");
        assert!(!stack.home().join("coordinator-id").exists());
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_schema_stops_a_coordinator_and_keeps_it_from_starting() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut node = rig.join().await?;
    rig.database.sql("INSERT INTO relay.migrations VALUES (99)")?;
    assert_eq!(node.stack.process(Coordinator)?.ended().await?.code(), Some(1));
    for said in [node.stack.log(Coordinator), refusal(&node.stack).await?] {
        assert!(said.contains("needs a newer version of Relay"), "{said}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_carriers_name_must_mean_one_carrier_to_all() -> Result<()> {
    let mut rig = Rig::new().await?;
    let _first = rig.join().await?;
    rig.workstation.add_carrier("another", TestHost::new("test")).await?;
    let mut second = rig.machine()?;
    second.env("RELAY_CARRIERS", format!("test={}", rig.workstation.carrier("another")?.url()));
    let said = refusal(&second).await?;
    assert!(said.contains("RELAY_CARRIERS: carrier test has another journal here"), "{said}");
    Ok(())
}
