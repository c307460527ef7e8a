//! `docker-compose.yml`, and each way to a host that `docs/operations.md` gives.

mod image;
mod project;

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, ensure};
use relay_tests::{
    Run,
    browser::{Browser, Engine},
    codex::{Codex, Listen},
    collector::Collector,
    model::Model,
    replica::{Page, Replica},
    repository, says, wait_for,
};
use serde_json::Value;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use self::project::{Project, list};
use crate::support::text;

/// `relay` on the host, through the published port, with the token made on first start.
async fn relay(project: &Project, args: &[&str]) -> Result<Run> {
    let token = project.exec("coordinator", &["cat", "/var/lib/relay/token"]).await?.ok()?.stdout;
    let mut command = project.host.command(args);
    command.arg("--json").env("RELAY_TOKEN", token);
    Run::of(command.env("RELAY_URL", format!("http://{}", project.published(7440)?))).await
}

/// Binds `target` as soon as its host can be reached, and asks it.
async fn ask(project: &Project, target: &str, question: &str) -> Result<Value> {
    let bind = ["bind", "a", target, "--allow-send"];
    let mut last = None;
    let bound = async || Ok((last.insert(relay(project, &bind).await?).code == 0).then_some(()));
    wait_for("the binding", bound).await.with_context(|| format!("{last:?}"))?;
    relay(project, &["ask", "a", question]).await?.ok()?.json()
}

#[tokio::test]
async fn the_file_keeps_ports_on_loopback_and_state_on_volumes_of_a_plain_user() -> Result<()> {
    let project = Project::read("demo", &[]).await?;
    let dockerfile = fs::read_to_string(repository().join("Dockerfile"))?;
    let lines = |verb| dockerfile.lines().filter_map(move |line| line.strip_prefix(verb));
    let stages: Vec<_> = lines("FROM ").filter_map(|line| line.split_once(" AS ")).collect();
    for (base, _) in &stages {
        assert!(base.starts_with("${") || stages.iter().any(|(_, name)| name == base), "{base}");
    }
    assert_eq!(lines("USER ").collect::<Vec<_>>(), ["relay"]);
    let owned = dockerfile.lines().find(|line| line.contains("install -d -o relay")).unwrap();

    let mut homes = BTreeSet::new();
    for (name, service) in project.services() {
        assert!(list(&service["ports"]).all(|port| port["host_ip"] == "127.0.0.1"), "{name}");
        if let Some(target) = service["build"]["target"].as_str() {
            assert!(stages.contains(&("runtime", target)) && service["user"].is_null(), "{name}");
            homes.insert(project.path(name, text(&service["environment"]["RELAY_HOME"])?)?);
        }
        for mount in list(&service["volumes"]) {
            assert_eq!(mount["type"], "volume");
            assert!(owned.split(' ').any(|folder| mount["target"] == folder), "{mount}");
        }
    }
    assert_eq!(homes.len(), 3);

    let plain = Project::read("none", &[]).await?;
    let names: Vec<_> = plain.services().map(|(name, _)| name).collect();
    assert_eq!(names, ["carrier-browser", "carrier-native", "coordinator", "jaeger"]);
    Ok(())
}

#[tokio::test]
async fn the_demo_profile_answers_with_no_account_and_keeps_its_receipts() -> Result<()> {
    let mut project = Project::read("demo", &[]).await?;
    let jaeger = Collector::start(project.published(4317)?.parse()?)?;
    project.up().await?;
    let status = relay(&project, &["status"]).await?.ok()?.json()?;
    assert_eq!(list(&status["carriers"]).filter(|it| it["healthy"] == true).count(), 3);
    let command = ["relay", "ask", "demo", "Hello", "--id", "first", "--json"];
    let first = project.exec("coordinator", &command).await?.ok()?.json()?;
    assert_eq!(first["remote_assistant_text"], "You said: Hello");
    project.down().await?;

    let traced = jaeger.spans().into_iter().filter(|span| first["trace_id"] == span.trace_id);
    let services: BTreeSet<_> = traced.map(|span| span.service).collect();
    assert_eq!(Vec::from_iter(services), ["relay-carrier-native", "relay-coordinator"]);

    project.up().await?;
    let kept = relay(&project, &["show", "first"]).await?.ok()?.json()?;
    assert_eq!(kept["receipt_sha256"], first["receipt_sha256"]);
    relay(&project, &["ask", "demo", "Again"]).await?.ok()?;
    assert_eq!(relay(&project, &["verify", "--all"]).await?.ok()?.json()?["checked"], 2);
    project.down().await
}

#[tokio::test]
async fn a_plain_run_of_the_image_says_what_its_port_needs() -> Result<()> {
    let dockerfile = fs::read_to_string(repository().join("Dockerfile"))?;
    let words: Vec<String> = serde_json::from_str(dockerfile.rsplit_once("\nCMD ").unwrap().1)?;
    let project = Project::read("none", &[]).await?;
    let run = Run::of(&mut project.run_with("coordinator", &[], &words)?.into()).await?;
    assert_ne!(run.code, 0);
    says(&run.stderr, "0.0.0.0:7440");
    says(&run.stderr, "RELAY_ALLOW_PLAINTEXT");
    Ok(())
}

#[tokio::test]
async fn it_reaches_the_hosts_codex() -> Result<()> {
    let codex = Codex::start_with(Listen::WebSocketWithToken, &[]).await?;
    let url = codex.server.url.replace("127.0.0.1", "host.docker.internal");
    let variables = [("CODEX_URL", &*url), ("CODEX_TOKEN", codex.server.token.as_ref().unwrap())];
    let mut project = Project::read("none", &variables).await?;
    project.up().await?;
    let asked = ask(&project, &format!("codex:{}", codex.client.thread().await?), "hello").await?;
    assert_eq!(asked["remote_assistant_text"], Model::echo("hello"));
    assert_eq!(codex.model.sends("hello"), 1);
    Ok(())
}

#[tokio::test]
async fn the_postgres_override_runs_two_coordinators_on_one_store() -> Result<()> {
    let codex = Codex::start_with(Listen::WebSocketWithToken, &[]).await?;
    let (url, token) = (
        codex.server.url.replace("127.0.0.1", "host.docker.internal"),
        codex.server.token.as_ref().unwrap(),
    );
    let variables = [("CODEX_URL", &*url), ("CODEX_TOKEN", token), ("POSTGRES_PASSWORD", "secret")];
    let mut project =
        Project::read_with(Some("docker-compose.postgres.yml"), "none", &variables).await?;

    // What PostgreSQL's image does with these variables.
    let server = scratch_postgres::Server::prepare(&["fsync = off"])?;
    server.write("pg_hba.conf", "host all postgres all trust\nhost all all all scram-sha-256")?;
    server.resume()?;
    let variable =
        |service: &str, name: &str| text(&project.config["services"][service]["environment"][name]);
    let (user, password) =
        (variable("postgres", "POSTGRES_USER")?, variable("postgres", "POSTGRES_PASSWORD")?);
    server.administration().sql(&format!("CREATE ROLE {user} LOGIN PASSWORD '{password}'"))?;
    server.administration().sql(&format!("CREATE DATABASE {user} OWNER {user}"))?;
    let url = variable("coordinator", "RELAY_DATABASE_URL")?;
    assert_eq!(variable("coordinator-2", "RELAY_DATABASE_URL")?, url);
    let url = url.replace("@postgres:5432/", &format!("@{}/", server.address()));
    project.extra.push(("RELAY_DATABASE_URL", url));
    project.up().await?;

    let first = ask(&project, &format!("codex:{}", codex.client.thread().await?), "hello").await?;
    let made = relay(&project, &["token", "create", "ci", "--admin", "*"]).await?.ok()?.json()?;
    let id = text(&first["exchange_id"])?;
    let mut second = project.host.command(&["ask", "a", "again", "--json"]);
    second.env("RELAY_TOKEN", text(&made["secret"])?);
    second.env("RELAY_URL", format!("http://{}", project.published(7450)?));
    assert_eq!(
        Run::of(&mut second).await?.ok()?.json()?["remote_assistant_text"],
        Model::echo("again")
    );
    let shown =
        project.exec("coordinator-2", &["relay", "show", id, "--json"]).await?.ok()?.json()?;
    assert_eq!(shown["receipt_sha256"], first["receipt_sha256"]);
    assert_eq!([codex.model.sends("hello"), codex.model.sends("again")], [1, 1]);
    project.down().await
}

async fn up_on_replica(variables: &[(&str, &str)]) -> Result<(Project, Replica)> {
    let (mut project, replica) = (Project::read("none", variables).await?, Replica::start().await?);
    project.extra.push(("RELAY_BROWSER_ORIGIN", replica.origin().to_string()));
    project.up().await?;
    Ok((project, replica))
}

async fn ask_in_a_tab(project: &Project, replica: &Replica, browser: &Browser) -> Result<()> {
    let chat = replica.chat(Page::default());
    chat.earlier("An earlier question", "An earlier answer.");
    let _tab = browser.open(&chat.url()).await?;
    chat.until_loaded(1).await?;
    let asked = ask(project, &chat.target(), "hello").await?;
    assert_eq!(asked["transport_evidence"]["attempts"][0]["carrier"], "browser");
    assert_eq!(chat.log().await?.received, ["hello"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_extension_dials_the_published_port() -> Result<()> {
    let (project, replica) = up_on_replica(&[]).await?;
    let command = ["relay", "browser", "extension", "--json"];
    let written = project.exec("carrier-browser", &command).await?.ok()?.json()?;
    assert_eq!(written["address"], project.published(7444)?);
    let folder = project.path("carrier-browser", "/var/lib/relay/browser/extension/chrome")?;
    assert_eq!(Path::new(text(&written["chrome"])?), folder);

    // The tests' browser reaches only 127.0.0.1, where the port is published under a free number.
    let (listener, inside) = (TcpListener::bind("127.0.0.1:0").await?, project.published(7444)?);
    let pairing = fs::read_to_string(folder.join("pairing.json"))?;
    let published = listener.local_addr()?.to_string();
    fs::write(folder.join("pairing.json"), pairing.replace(&inside, &published))?;
    let browser = Browser::start(Engine::Chromium, Some(&folder)).await?;
    tokio::select! {
        failed = forward(listener, inside, None) => failed,
        asked = ask_in_a_tab(&project, &replica, &browser) => asked,
    }
}

/// Stands for a published port or for `socat`. It fails if a request lacks `header`.
async fn forward(listener: TcpListener, to: String, header: Option<&str>) -> Result<()> {
    let mut connections = Vec::new();
    loop {
        let (mut inner, _) = listener.accept().await?;
        if let Some(header) = header {
            let mut head = [0; 1024];
            inner.peek(&mut head).await?;
            let head = String::from_utf8_lossy(&head).to_lowercase();
            ensure!(head.lines().any(|line| line.starts_with(header)), "{head}");
        }
        let Ok(mut outer) = TcpStream::connect(&to).await else { continue };
        let copy = async move { copy_bidirectional(&mut inner, &mut outer).await };
        connections.push(AbortOnDropHandle::new(tokio::spawn(copy)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_reaches_the_hosts_devtools_under_another_name_and_port() -> Result<()> {
    let browser = Browser::start(Engine::Chromium, None).await?;
    let devtools = browser.cdp_url().context("no DevTools address")?.replace("http://", "");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://host.docker.internal:{}", listener.local_addr()?.port());
    let (project, replica) = up_on_replica(&[("BROWSER_CDP_URL", &url)]).await?;
    tokio::select! {
        // Chromium refuses any other name.
        failed = forward(listener, devtools, Some("host: localhost:")) => failed,
        asked = ask_in_a_tab(&project, &replica, &browser) => asked,
    }
}

/// The images take too long to build here, and a new kind of target can break this step unseen.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_dockerfiles_empty_crates_are_a_workspace() -> Result<()> {
    use tokio::process::Command;

    let dockerfile = fs::read_to_string(repository().join("Dockerfile"))?.replace("\\\n", "");
    let step = dockerfile.lines().find_map(|line| line.strip_prefix("RUN ")).context("no RUN")?;
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("src");
    fs::create_dir(&copy)?;
    let context =
        r#"tar -c -C "$0" --exclude=node_modules --exclude-from="$0/.dockerignore" . | tar -x"#;
    let mut sh = Command::new("sh");
    Run::of(sh.args(["-c", context]).arg(repository()).current_dir(&copy)).await?.ok()?;

    let step = step.replace("/tmp/", "../");
    Run::of(Command::new("sh").args(["-c", &step]).current_dir(&copy)).await?.ok()?;
    let metadata = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    Run::of(Command::new(env!("CARGO")).args(metadata).current_dir(&copy)).await?.ok().map(drop)
}
